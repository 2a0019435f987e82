import { stripVTControlCharacters } from 'node:util'
import { expect, test } from 'vitest'
import { renderItem } from '../../src/frontends/tui/items.ts'
import { call } from '../support/runtime.ts'
import { openTui, tuiIn } from '../support/tui.ts'

test('a refused call, a stopped reply and a reply whose holder died each say so', async (context) => {
  const script = [
    { calls: [call('bash', { command: 'touch a' })] },
    { text: 'half a reply', finish: 'never' },
    { text: 'another half', finish: 'never' },
  ]
  const holder = await openTui(context, script, { args: `--deny 'bash(touch)'` })
  await holder.say('go')
  await holder.shows(/✗ bash touch a {2}refused[^]*half a reply/)
  holder.press('Escape')
  await holder.shows(/half a reply\n {2}⋯ this reply was stopped/)
  await holder.idle()
  await holder.say('again')
  const other = tuiIn(context, holder)
  other.type(`reins attach ${holder.id()}`)
  await other.shows(/another half[^]*attached/)
  process.kill(holder.pid(), 'SIGKILL')
  await other.shows(/another half\n {2}⋯ this reply broke off when its process died/)
})

test('the state of a call stays in view however long and wide its subject is', () => {
  const result = { kind: 'result', callId: 'a', text: 'no', isError: false, state: 'sent-back' } as const
  const item = { kind: 'call', callId: 'a', name: 'plan', subject: '计划'.repeat(30), arguments: '{}', result } as const
  const lines = renderItem(item, { width: 30, isExpanded: false, markdown: () => [] }).map(stripVTControlCharacters)
  expect(lines[1]).toMatch(/^↩ plan 计划.*… {2}sent back$/)
})
