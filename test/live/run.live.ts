import { afterAll, beforeAll, expect, test, vi } from 'vitest'
import { textOf } from '../support/runtime.ts'
import { workspace } from '../support/system.ts'
import { startLlamaServer } from './llama-server.ts'

let llama
beforeAll(async () => void (llama = await startLlamaServer()))
afterAll(() => llama?.stop())

const run = (...args) => ['run', '--model', 'compatible/live', '--base-url', llama.baseUrl, ...args]
const dataOf = (events, type) => events.filter((event) => event.type === type).map(({ data }) => data)
const textDeltas = (events) => dataOf(events, 'assistant/chunk').filter(({ chunk }) => chunk.type === 'text-delta')

test('a streamed answer', async () => {
  const { reins, events } = workspace()
  const { code, stdout } = await reins(run('Count from 1 to 5'))
  llama.record('answer')
  expect([code, stdout]).toEqual([0, expect.stringMatching(/1\D+2\D+3\D+4\D+5/)])
  expect(textDeltas(events()).length).toBeGreaterThan(3)
  expect(dataOf(events(), 'assistant/message')[0].usage.outputTokens).toBeGreaterThan(3)
})

test('a tool call with its result', async () => {
  const { reins, events } = workspace({ 'notes.txt': 'The release is called walrus-42.\n' })
  const { code, stdout } = await reins(run('Read the file notes.txt and tell me what the release is called'))
  llama.record('tool-call', 2)
  llama.record('after-tool-call')
  expect([code, stdout]).toEqual([0, expect.stringContaining('walrus-42')])
  expect(dataOf(events(), 'tool/call')[0].name).toBe('read')
})

test('a cancel, and a resume that the server finds in its cache', async () => {
  const { reins, events } = workspace()
  const running = reins(run('Count from 1 to 50'))
  await vi.waitFor(() => expect(textDeltas(events()).length).toBeGreaterThan(5), { timeout: 120_000, interval: 100 })
  running.child.kill('SIGINT')
  expect((await running).code).toBe(130)
  llama.record('cancelled')
  const [partial] = dataOf(events(), 'assistant/message')
  expect([partial.interrupted, textOf(partial.message)]).toEqual([true, expect.stringMatching(/\S/)])

  const { code, stdout } = await reins(['run', '--continue', 'What is the capital of France?'])
  llama.record('resumed')
  expect([code, stdout]).toEqual([0, expect.stringContaining('Paris')])
  const { usage } = dataOf(events(), 'assistant/message').at(-1)
  expect(usage.cacheReadTokens).toBeGreaterThan(usage.inputTokens * 5)
})
