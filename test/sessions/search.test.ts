import { createSessionManager } from 'reins'
import { expect, onTestFinished, test } from 'vitest'
import { searchSession } from '../../src/storage/search.ts'
import { repositoryIn } from '../support/review.ts'
import { eventually, serve, workspace } from '../support/system.ts'

const call = (name, args) => ({ calls: [{ name, arguments: args }] })

test('search finds what people, models and programs wrote, and none of the words that reins adds', async () => {
  const { home, cwd } = workspace({ 'a.txt': '[INFO] haystack [done.]\n' })
  repositoryIn(cwd)
  const { baseUrl } = await serve([
    call('write', { file_path: 'b.txt', content: 'one\n' }),
    call('edit', { file_path: 'b.txt', old_string: 'one', new_string: 'two' }),
    call('bash', { command: 'cat a.txt; touch e.txt; exit 1' }),
    call('no_such_tool', {}),
    call('write', { file_path: 'c.txt', content: 'three\n' }),
    call('write', { file_path: 'd.txt', content: 'four\n' }),
    { text: 'I may not.' },
  ])
  const manager = createSessionManager({ home })
  onTestFinished(async () => void (await manager.close()))
  const client = await manager.create({ cwd, choice: { model: 'compatible/test', baseUrl } })
  await client.configure({ mode: 'ask' })
  await client.runShell('echo nee""dle')
  await client.send({ as: 'followup', text: 'go' })
  const once = { kind: 'once' } as const
  for (const approval of [once, once, once, { kind: 'no', reason: 'too risky' } as const]) {
    const [ask] = await eventually(async () => {
      const { asks } = await client.state()
      expect(asks).toHaveLength(1)
      return asks
    })
    if (approval.kind === 'no') await client.configure({ mode: 'plan' })
    await client.answer(ask.id, { approval })
  }
  await client.whenIdle()
  await client.close()

  async function authorsOf(wanted: string) {
    const authors: string[] = []
    for await (const { from } of searchSession(manager.store, client.id, wanted)) authors.push(from)
    return authors
  }
  for (const ours of ['date', 'git', 'created', 'replacement', 'error', 'workspace', 'themselves'])
    expect([ours, await authorsOf(ours)]).toEqual([ours, []])
  expect(await authorsOf('haystack')).toEqual(['result'])
  expect(await authorsOf('needle')).toEqual(['user'])
  expect(await authorsOf('too risky')).toEqual(['user'])
  expect(await authorsOf('b.txt')).toEqual(['call', 'call'])
})
