import { expect, test } from 'vitest'
import { eventually, isAlive } from '../support/system.ts'
import { withTools } from '../support/tools.ts'

const bash = async (command, more = {}) => (await withTools()).use('bash', { command, ...more })

test('runs in the workspace with no input, and keeps both streams in order', async () => {
  const { use, cwd } = await withTools()
  const { text } = await use('bash', { command: `pwd; cat; echo "二 '$#'" >&2; echo three; wait` })
  expect(text).toBe(`${cwd}\n二 '0'\nthree`)
})

test.each([
  ['echo oops; exit 3', 'exited with code 3.\noops'],
  ['if then', 'syntax error'],
  ['kill -KILL $$', 'was killed by SIGKILL'],
  [`echo ${'x'.repeat(200_000)}`, 'over 120 KiB'],
])('reports failure %#', async (command, words) => {
  expect(await bash(command)).toMatchObject({ isError: true, text: expect.stringContaining(words) })
})

test('keeps the start and the end of a flood, cut between characters', async () => {
  const { text } = await bash('echo first; yes 🙂🙂 | head -n 2000000; echo last')
  expect(text).toMatch(/^first\n[🙂\n]+\[\d+ bytes in all[^\n]+[🙂\n]+last$/u)
  expect(Buffer.byteLength(text)).toBeLessThan(50_000)
})

test('ends with the shell, and stops what that left running', async () => {
  const { text } = await bash('sleep 300 & echo $!')
  await eventually(() => expect(isAlive(text)).toBe(false))
})

test('a timeout ends a pipeline that ignores SIGTERM, and keeps its output', async () => {
  const { text, code } = await bash(`trap '' TERM; sh -c 'echo $$; exec sleep 300' | cat`, { timeout: 1000 })
  expect([code, text]).toEqual(['TIMEOUT', expect.stringMatching(/1000 ms\.\n\d+$/)])
  await eventually(() => expect(isAlive(text.split('\n')[1])).toBe(false))
})

test('a cancel ends the command, and keeps its output', async () => {
  const { use, agent, read } = await withTools()
  const result = use('bash', { command: 'echo so far; echo $$ > pid; sleep 300' })
  await eventually(() => expect(read('pid')).toMatch(/\n/))
  agent.cancel({ kind: 'user' })
  expect(await result).toMatchObject({ code: 'ABORTED', text: expect.stringContaining('so far') })
  expect(isAlive(read('pid'))).toBe(false)
})

test('a command can open its own output by name', async () => {
  expect((await bash('echo one > /dev/stderr; echo two | tee /dev/stdout')).text).toBe('one\ntwo\ntwo')
})

test('binary output is capped too', async () => {
  expect(Buffer.byteLength((await bash('head -c 40000 /dev/urandom')).text)).toBeLessThan(50_000)
})

test("a key is blanked even where the cap cuts it, and even if it is one agent's own", async () => {
  const { use, agent } = await withTools()
  const key = 'sk-0123456789abcdefghijklmnopqrstuv'
  agent.ctx.llm.registerAdapter(['own'], { secrets: [key] } as any)
  const { text } = await use('bash', { command: `printf '%12258s' ''; echo ${key}; seq 20000; echo ${key}` })
  expect(text.match(/\[redacted\]|sk-/g)).toEqual(['[redacted]', '[redacted]'])
})
