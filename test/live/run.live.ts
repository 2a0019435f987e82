import { mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest'
import { textOf } from '../support/runtime.ts'
import { workspace } from '../support/system.ts'
import { CONTEXT_WINDOW, startLlamaServer } from './llama-server.ts'

let llama
beforeAll(async () => void (llama = await startLlamaServer()))
afterAll(() => llama?.stop())

const run = (...args) => ['run', '--model', 'compatible/live', '--base-url', llama.baseUrl, ...args]
const dataOf = (events, type) => events.filter((event) => event.type === type).map(({ data }) => data)
const textDeltas = (events) => dataOf(events, 'assistant/chunk').filter(({ chunk }) => chunk.type === 'text-delta')

/** Always the same short path: a small model miscopies a random one, and the server can cache the prompt that names it. */
function withNotes() {
  const cwd = join(tmpdir(), 'reins-live')
  mkdirSync(cwd)
  onTestFinished(() => rmSync(cwd, { recursive: true }))
  writeFileSync(join(cwd, 'notes.txt'), 'The release is called walrus-42.\n')
  const place = workspace()
  return { ...place, reins: (args) => place.reins(args, { cwd }) }
}

test('a streamed answer', async () => {
  const { reins, events } = workspace()
  const { code, stdout } = await reins(run('Count from 1 to 5'))
  llama.record('answer')
  expect([code, stdout]).toEqual([0, expect.stringMatching(/1\D+2\D+3\D+4\D+5/)])
  expect(textDeltas(events()).length).toBeGreaterThan(3)
  expect(dataOf(events(), 'assistant/message')[0].usage.outputTokens).toBeGreaterThan(3)
})

test('a tool call with its result', async () => {
  const { reins, events } = withNotes()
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

test.each(['llama.cpp', 'anthropic', 'openai'])('a tool call with its result, as the provider %s', async (provider) => {
  const { reins, logged, id } = withNotes()
  const prompt = 'Read the file notes.txt and tell me what the release is called'
  const { code, stdout } = await reins(['run', '-m', `${provider}/live`, '--base-url', llama.baseUrl, prompt])
  expect([code, stdout, logged('tool/call')[0].name]).toEqual([0, expect.stringContaining('walrus-42'), 'read'])
  expect(logged('usage/spent').at(-1).ofSession.promptTokens).toBeGreaterThan(1000)
  expect(logged('request/context')[0].contextWindow).toBe(provider === 'llama.cpp' ? CONTEXT_WINDOW : undefined)
  expect((await reins(['sessions', 'verify', id()])).code).toBe(0)
})

test('a real overflow, and the compaction after it', async () => {
  const { reins, logged } = workspace()
  const minutes = Array.from(
    { length: 240 },
    (_, day) => `On day ${day} the lighthouse keeper counted ${day * 7} gulls.`,
  )
  expect((await reins(run('--profile', 'chat', minutes.join('\n')))).stderr).toContain(
    'exceeds the available context size',
  )

  const { code, stdout } = await reins([
    'run',
    '--profile',
    'chat',
    '--continue',
    'Leave that. What is the capital of France?',
  ])
  expect([code, stdout]).toEqual([0, expect.stringContaining('Paris')])
  expect(logged('history/compacted')).toMatchObject([{ trigger: 'overflow' }])
  expect(textOf(logged('aside/reply').at(-1).message)).toMatch(/\S/)
})
