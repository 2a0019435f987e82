import { once } from 'node:events'
import { compatible, Context, core, retry, userMessage } from 'reins'
import { expect, onTestFinished, test, vi } from 'vitest'
import { waitAfter } from '../../src/plugins/retry/backoff.ts'
import { Throttle } from '../../src/plugins/retry/throttle.ts'
import { eventually, serve, workspace } from '../support/system.ts'
import { openTerminal } from '../support/tmux.ts'
import { delta, rawServer, sse } from '../support/wire.ts'

const ok = (response) => response.end(sse(delta({ content: 'done' }, 'stop'), '[DONE]'))
const status = (code, message, headers?) => (response) =>
  response.writeHead(code, headers).end(JSON.stringify({ error: message }))
const inTurn =
  (...answers) =>
  (response) =>
    (answers.length > 1 ? answers.shift() : answers[0])(response)
const flagsFor = ({ baseUrl }) => ['-m', 'compatible/m', '--base-url', baseUrl]

async function agentOn(baseUrl, config = {}) {
  const ctx = new Context()
  await ctx.plugin(core)
  await ctx.plugin(compatible, { baseUrl })
  await ctx.plugin(retry, config)
  onTestFinished(() => ctx.fiber.dispose())
  const events: any[] = []
  ctx.on('session/event', (_session, event) => void events.push(event))
  const { agent } = await ctx.agents.create({ agentOptions: { provider: 'compatible', model: 'm' } })
  const logged = (type) => events.filter((event) => event.type === type).map(({ data }) => data)
  const ask = async () => (agent.followup(userMessage('go')), await agent.whenIdle(), logged('turn/end').at(-1).reason)
  return { ctx, agent, logged, ask }
}

test.each([
  ['seconds', { 'retry-after': '30' }],
  ['a date', { 'retry-after': () => new Date(Date.now() + 31_000).toUTCString() }],
  ['milliseconds', { 'retry-after-ms': '30000', 'retry-after': '1' }],
])('Retry-After in %s is waited out, until a cancel', async (_name, given) => {
  const headers = () =>
    Object.fromEntries(Object.entries<any>(given).map(([name, value]) => [name, value.call?.() ?? value]))
  const { baseUrl } = await rawServer((response) => status(429, 'slow down', headers())(response))
  const { agent, logged, ask } = await agentOn(baseUrl)
  const ending = ask()
  await eventually(() => expect(logged('request/retry')).toHaveLength(1))
  const [{ waitMs, failure }] = logged('request/retry')
  expect(waitMs).toBeGreaterThanOrEqual(failure.retryAfterMs)
  expect(Math.abs(waitMs - 30_500)).toBeLessThan(1500)
  agent.cancel({ kind: 'user' })
  expect(await ending).toMatchObject({ kind: 'aborted' })
})

test('a 429 holds back other runtimes on that provider until a cancel, and no other provider', async () => {
  let requests = 0
  const limited = await rawServer((response) => (requests++, status(429, 'slow', { 'retry-after': '300' })(response)))
  const [first, second, hasty] = [
    await agentOn(limited.baseUrl),
    await agentOn(limited.baseUrl),
    await agentOn(limited.baseUrl, { patienceSeconds: 5 }),
  ]
  const elsewhere = await agentOn((await rawServer(ok)).baseUrl)
  const endings = [first.ask()]
  await eventually(() => expect(first.logged('request/retry')).toHaveLength(1))
  endings.push(second.ask())
  await eventually(() => expect(second.logged('plugin/notice')[0].text).toMatch(/limiting the rate.* waits \d+ s/))
  expect(await elsewhere.ask()).toEqual({ kind: 'completed' })
  expect(requests).toBe(1)
  // One that would not wait so long finds out for itself.
  expect(await hasty.ask()).toMatchObject({ kind: 'error', error: { code: 'RATE_LIMIT' } })
  for (const { agent } of [first, second]) agent.cancel({ kind: 'user' })
  expect(await Promise.all(endings)).toMatchObject([{ kind: 'aborted' }, { kind: 'aborted' }])
  expect(second.logged('request/retry')).toEqual([])
  expect(requests).toBe(2)
})

test('after a pause, requests go one by one, the refused first, and ever faster until the throttle is gone', async () => {
  vi.useFakeTimers()
  onTestFinished(() => void vi.useRealTimers())
  const [throttle, start, times] = [new Throttle(), Date.now(), {}]
  const cancel = new AbortController()
  const join = (id, wasRefused = false, signal = new AbortController().signal) =>
    throttle.admit(id, wasRefused, signal).then(() => (times[id] = Date.now() - start))
  for (const id of ['a', 'b']) throttle.noteRefusal(id, { code: 'RATE_LIMIT', message: '', retryAfterMs: 2000 })
  const cancelled = join('gone', false, cancel.signal).catch(() => 'cancelled')
  void Promise.all([join('c'), join('d'), join('a', true)])
  cancel.abort()
  await vi.advanceTimersByTimeAsync(3000)
  expect(await cancelled).toBe('cancelled')
  expect(times).toEqual({ a: 2000, c: 2100, d: 2200 })
  expect(throttle.isOver).toBe(false)
  for (let count = 0; count < 60; count++) throttle.noteAccepted()
  expect(throttle.isOver).toBe(true)
})

test('a session does not use up its patience while its neighbours get the quota', async () => {
  const realNow = Date.now
  let skippedMs = 0
  const clock = vi.spyOn(Date, 'now').mockImplementation(() => realNow() + skippedMs)
  onTestFinished(() => clock.mockRestore())
  let isNeighbour = false
  const crowdedOut = async (response) => {
    isNeighbour = true
    await neighbour.ask()
    isNeighbour = false
    skippedMs += 40_000
    status(429, 'slow')(response)
  }
  const own = inTurn(crowdedOut, crowdedOut, crowdedOut, ok)
  const { baseUrl } = await rawServer((response) => (isNeighbour ? ok : own)(response))
  const config = { firstWaitMs: 1, patienceSeconds: 60 }
  const [unlucky, neighbour] = [await agentOn(baseUrl, config), await agentOn(baseUrl, config)]
  expect(await unlucky.ask()).toEqual({ kind: 'completed' })
  expect(unlucky.logged('request/retry')).toHaveLength(3)
})

test('waits double up to 30 s with jitter, so an outage of minutes costs few requests', () => {
  const waits = Array.from({ length: 20 }, (_, index) => waitAfter({ code: 'SERVER', message: '' }, index + 1))
  expect(waits[0]).toBeLessThanOrEqual(500)
  expect(waits.slice(6).every((wait) => wait >= 15_000 && wait <= 30_000)).toBe(true)
  expect(new Set(waits.slice(6)).size).toBeGreaterThan(3)
})

test('it keeps trying for 15 minutes, and no longer', async () => {
  let now = Date.now()
  const clock = vi.spyOn(Date, 'now').mockImplementation(() => now)
  onTestFinished(() => clock.mockRestore())
  const down = (response) => ((now += 200_000), status(503, 'down')(response))
  const { baseUrl } = await rawServer(inTurn(down, down, down, down, down, ok, down))
  const { logged, ask } = await agentOn(baseUrl, { firstWaitMs: 1 })
  expect(await ask()).toEqual({ kind: 'completed' })
  expect(await ask()).toMatchObject({ kind: 'error', error: { code: 'SERVER' } })
  expect(logged('request/retry').map(({ failures }) => failures)).toEqual([1, 2, 3, 4, 5, 1, 2, 3, 4, 5])
})

test.each([
  [400, 'bad request', 'BAD_REQUEST'],
  [401, 'bad key', 'AUTH'],
  [402, 'pay', 'BALANCE'],
  [429, { message: 'You exceeded your current quota', code: 'insufficient_quota' }, 'BALANCE'],
  [500, 'tools param requires --jinja flag', 'BAD_REQUEST'],
  [501, 'not implemented', 'BAD_REQUEST'],
  [200, undefined, 'BAD_RESPONSE'],
])('%i with %j is never retried', async (code, message, named) => {
  const { logged, ask } = await agentOn((await rawServer(status(code, message))).baseUrl)
  expect([await ask(), logged('request/retry')]).toMatchObject([{ error: { code: named } }, []])
})

test('a wait beyond all patience fails at once, and says how long it was', async () => {
  const { logged, ask } = await agentOn(
    (await rawServer(status(429, 'daily limit', { 'retry-after': '7200' }))).baseUrl,
  )
  expect(await ask()).toMatchObject({ error: { code: 'RATE_LIMIT' } })
  expect(logged('plugin/notice')[0].text).toMatch(/in 720\d s/)
})

test('an address that never answered fails fast, and one that did is waited for', async () => {
  const { server, close, baseUrl } = await rawServer(ok)
  const { logged, ask } = await agentOn(baseUrl, { firstWaitMs: 5 })
  const reopen = () => once(server.listen(Number(new URL(baseUrl).port), '127.0.0.1'), 'listening')
  close()
  expect([await ask(), logged('request/retry')]).toMatchObject([{ error: { code: 'UNREACHABLE' } }, []])
  await reopen()
  expect(await ask()).toEqual({ kind: 'completed' })
  close()
  const ending = ask()
  await eventually(() => expect(logged('request/retry').length).toBeGreaterThan(3))
  await reopen()
  expect(await ending).toEqual({ kind: 'completed' })
})

test('keep-alives are no progress, and slow text is', async () => {
  const drip = (piece, times) => (response) => {
    const timer = setInterval(() => (times-- > 0 ? response.write(piece) : ok(response)), 100)
    response.on('close', () => clearInterval(timer))
  }
  const server = await rawServer(
    inTurn(drip(`: keep-alive\n\n${sse(delta({ content: '' }))}`, Infinity), drip(sse(delta({ content: '.' })), 15)),
  )
  const { reins, configure } = workspace()
  configure('models: { stallSeconds: 1 }')
  const { code, stdout, stderr } = await reins(['run', ...flagsFor(server), 'go'])
  expect([code, stdout]).toEqual([0, `${'.'.repeat(15)}done\n`])
  expect(stderr.match(/made no progress for 1 s. Trying again/g)).toHaveLength(1)
})

test('a terminal shows the limit on a wait, then the countdown, and Ctrl-C ends it', async (context) => {
  const server = await rawServer(inTurn(() => {}, status(429, 'slow down', { 'retry-after': '30' })))
  const place = workspace()
  place.configure('models: { stallSeconds: 3 }')
  const terminal = openTerminal(context, place)
  terminal.type(`reins run ${flagsFor(server).join(' ')} go`)
  await eventually(() => expect(terminal.screen()).toMatch(/waiting for the model… \ds of at most 3s/))
  await eventually(() => expect(terminal.screen()).toMatch(/429: slow down. Trying again in 31 s.\ntry 3 in \d\ds/))
  terminal.press('C-c')
  await eventually(() => expect(terminal.screen()).toMatch(/\[130\]$/))
})

test('the fallback finishes the turn, and the next turn goes back', async () => {
  const main = await rawServer(inTurn(...Array(3).fill(status(529, 'overloaded')), ok))
  const spare = await serve([{ calls: [{ name: 'glob', arguments: { pattern: '*' } }] }, { text: 'from the spare' }])
  const { reins, configure } = workspace()
  configure(
    `retry: { firstWaitMs: 1, fallback: spare/s }\nmodels: { providers: { spare: { baseUrl: "${spare.baseUrl}" } } }`,
  )
  const first = await reins(['run', ...flagsFor(main), 'go'])
  expect(first).toMatchObject({
    code: 0,
    stdout: 'from the spare\n',
    stderr: expect.stringContaining('goes on with spare/s'),
  })
  const second = await reins(['run', '-c', 'again'])
  expect(second).toMatchObject({
    code: 0,
    stdout: 'done\n',
    stderr: expect.stringContaining('from spare/s to compatible/m'),
  })
})

test("a fallback that can't work leaves the outage to be waited out, and one that doesn't exist is named at the start", async () => {
  const main = await rawServer(
    inTurn(...Array(6).fill(status(503, 'model backend not found', { location: '/status' })), ok),
  )
  const spare = await rawServer(status(401, 'bad key'))
  const { reins, configure } = workspace()
  configure(
    `retry: { firstWaitMs: 1, fallback: spare/s }\nmodels: { providers: { spare: { baseUrl: "${spare.baseUrl}" } } }`,
  )
  expect(await reins(['run', ...flagsFor(main), 'go'])).toMatchObject({ code: 0, stdout: 'done\n' })
  configure('retry: { fallback: nobody/x }')
  expect((await reins(['run', '-c', 'again'])).stderr).toContain('there is no provider "nobody"')
})
