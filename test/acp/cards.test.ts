import { expect, test } from 'vitest'
import { eventually } from '../support/system.ts'
import { call, editor, never, start, write } from './support.ts'

const endings = (zed) =>
  zed.cards().map(({ status, content }) => [status, /\((.+?)\)/.exec(JSON.stringify(content))?.[1]])

test('cards show what became of a call, even when its process dies', async () => {
  const script = [call('present_plan', { plan: 'Do it.' }), write('a'), { text: 'done' }, write('b')]
  const { place, model, zed } = await start(script, { flags: ['--mode', 'plan'] })
  zed.answers.push('no', 'no', never)
  await zed.prompt('plan it')
  await zed.request('set_mode', { modeId: 'ask' })
  await zed.prompt('write a')
  const ended = [
    ['failed', 'sent back'],
    ['failed', 'refused'],
  ]
  expect(endings(zed)).toEqual(ended)

  const other = await editor(place, model.flags)
  other.answers.push(never)
  await other.open('load', { sessionId: zed.sessionId })
  zed.prompt('write b').catch(() => {})
  await eventually(() => expect(other.cards()[2]?.status).toBe('pending'))
  zed.child.kill('SIGKILL')
  await eventually(() => expect(endings(other)).toEqual([...ended, ['failed', 'stopped']]))
})
