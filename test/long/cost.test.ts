import { cost, models } from 'reins'
import { expect, onTestFinished, test, vi } from 'vitest'
import { call, startAgent, tool } from '../support/runtime.ts'
import { scratch, serve, workspace } from '../support/system.ts'
import { delta, rawServer, sse } from '../support/wire.ts'

const PRICED = 'models: { providers: { compatible: { price: { input: 10, cacheRead: 1, output: 100 } } } }'

/** Each prompt is 10,000 tokens longer than the last, which is cached if the body starts as the last one did. */
async function countingServer(steps = 1) {
  let [count, last] = [0, '']
  const { baseUrl } = await rawServer((response, _request, body) => {
    const cached_tokens = body.startsWith(last) ? count * 10_000 : 0
    const usage = { prompt_tokens: ++count * 10_000, completion_tokens: 100, prompt_tokens_details: { cached_tokens } }
    last = body.slice(0, -2)
    const tool_calls = [{ index: 0, id: `c${count}`, function: { name: 'glob', arguments: `{"pattern":"${count}"}` } }]
    response.end(sse(delta(count % steps ? { tool_calls } : { content: 'done' }, 'stop'), { usage }, '[DONE]'))
  })
  return ['-m', 'compatible/m', '--base-url', baseUrl]
}

test('tokens and money add up by step, turn and session, across runs, and a miss is explained and priced', async () => {
  const { reins, configure, id } = workspace()
  configure(PRICED)
  expect((await reins(['run', ...(await countingServer(2)), 'one'])).stderr).toContain(
    '2 steps, 30,000 tokens in (10,000 cached), 200 out, $0.23',
  )
  await reins(['run', '-c', '--effort', 'low', 'two'])
  const lines = (await reins(['sessions', 'show', id()])).stdout.split('\n').filter((line) => line.includes('$'))
  expect(lines).toEqual([
    '  10,000 tokens in (0 cached), 100 out, $0.11',
    '  20,000 tokens in (10,000 cached), 100 out, $0.12',
    'This turn, 2 requests: 30,000 tokens in (10,000 cached), 200 out, $0.23',
    '  30,000 tokens in (0 cached), 100 out, $0.31',
    '  Cache miss: the effort changed from the default to low; 20,000 tokens were read afresh, for $0.18 more.',
    '  40,000 tokens in (30,000 cached), 100 out, $0.14',
    'This turn, 2 requests: 70,000 tokens in (30,000 cached), 200 out, $0.45',
    'In all, 4 requests: 100,000 tokens in (40,000 cached), 400 out, $0.68',
  ])
  expect((await reins(['run', '-c', '/cost'])).stdout).toContain('Session, 4 requests: 100,000 tokens')
  await reins(['sessions', 'rewind', id(), '2'])
  expect((await reins(['run', '-c', 'three'])).stderr).toContain('Cache miss: the session was rewound')
})

test('--max-cost stops the run, which can go on', async () => {
  const { reins, configure, logged } = workspace()
  configure(PRICED)
  const stopped = await reins(['run', ...(await countingServer(5)), '--max-cost', '0.3', 'go'])
  expect(stopped).toMatchObject({ code: 4, stderr: expect.stringContaining('$0.36 is spent, and the limit is $0.30') })
  expect(logged('usage/spent')).toHaveLength(3)
  expect(await reins(['run', '-c', '--max-cost', '1'])).toMatchObject({ code: 0, stdout: 'done\n' })
})

test('attempts that break off are counted, and --max-cost stops their retries', async () => {
  const usage = { prompt_tokens: 10_000, completion_tokens: 0 }
  const { baseUrl } = await rawServer((response) => response.end(sse({ usage }, { error: { message: 'overloaded' } })))
  const { reins, configure, logged } = workspace()
  configure(`${PRICED}\nretry: { firstWaitMs: 1 }`)
  const { code, stderr } = await reins(['run', '-m', 'compatible/m', '--base-url', baseUrl, '--max-cost', '0.25', 'go'])
  expect([code, stderr, logged('request/body').length]).toEqual([4, expect.stringContaining('$0.30 is spent'), 3])
})

test('an unknown cost shows as unknown, and no limit pretends to hold', async () => {
  const { reins, configure, logged } = workspace()
  const flags = await countingServer()
  expect(await reins(['run', ...flags, '--max-cost', '1', 'go'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('price of compatible/m is unknown'),
  })
  expect(logged('request/body')).toEqual([])
  expect((await reins(['run', '-c'])).stderr).toContain('100 out, cost unknown')
  configure(PRICED)
  const uncounted = await serve(() => ({ calls: [call('glob', { pattern: '*' })] }))
  expect(await reins(['run', ...uncounted.flags, '--max-cost', '1', 'go'])).toMatchObject({
    code: 4,
    stderr: expect.stringContaining('counts no tokens'),
  })
})

test('a miss names the plugin behind it', async () => {
  const { ctx, ask, logged } = await startAgent(undefined, { plugins: [cost] })
  const causesOfNextTurn = async () => (await ask(), logged('usage/spent').at(-1).miss?.causes)
  let hour = 1
  await ctx.plugin({
    name: 'clock',
    inject: ['systemPrompt'],
    apply: (own) => void own.systemPrompt.section({ name: 'time', text: () => `${hour}h` }),
  })
  expect([await causesOfNextTurn(), await causesOfNextTurn()]).toEqual([undefined, undefined])
  hour++
  expect(await causesOfNextTurn()).toEqual([
    { kind: 'system', plugin: 'clock', text: 'the section "time" of the system prompt was changed' },
  ])
  const extra = await ctx.plugin({
    name: 'extra',
    inject: ['tools'],
    apply: (own) => void own.tools.register(tool('t', () => '')),
  })
  expect(await causesOfNextTurn()).toEqual([{ kind: 'tools', plugin: 'extra', text: 'the tool t was added' }])
  await extra.dispose()
  expect(await causesOfNextTurn()).toEqual([{ kind: 'tools', plugin: 'extra', text: 'the tool t was removed' }])
})

test('a cache that the provider has dropped is named as that', async () => {
  const reads = [0, 9000, 0]
  const { ctx, ask, logged } = await startAgent(undefined, { plugins: [cost] })
  ctx.on('llm/stream', async function* (_request, next) {
    const cacheReadTokens = reads.shift()!
    yield { type: 'usage', usage: { inputTokens: 10_000 - cacheReadTokens, cacheReadTokens, outputTokens: 1 } }
    yield* next()
  })
  for (const _ of [1, 2, 3]) await ask()
  expect(logged('usage/spent').map(({ miss }) => miss)).toMatchObject([
    undefined,
    undefined,
    { causes: [{ kind: 'provider' }], tokens: 10_000 },
  ])
})

test.each([
  ['deepseek', 'deepseek-flash', '2026-12-23T02:00Z', 0.03 + 0.0006 + 0.012],
  ['deepseek', 'deepseek-flash', '2026-12-23T05:00Z', (0.03 + 0.0006 + 0.012) / 2],
  ['deepseek', 'deepseek-v4-pro', '2026-12-26T02:00Z', (0.132 + 0.0044 + 0.0396) / 2],
  ['anthropic', 'claude-haiku-4-5', '2026-12-23T02:00Z', 0.05 + 0.0625 + 0.01 + 0.05],
  ['openai', 'no-such-model', '2026-12-23T02:00Z', undefined],
])('the price of %s/%s at %s', async (provider, model, time, dollars) => {
  const providers = { [provider]: { baseUrl: (await serve([])).baseUrl } }
  const { ctx } = await startAgent(undefined, {
    plugins: [async (own) => void (await own.plugin(models, { home: scratch(), providers }))],
  })
  await ctx.llm.prepareCall({ provider, model })
  vi.setSystemTime(time)
  onTestFinished(() => void vi.useRealTimers())
  const usage = { inputTokens: 100_000, cacheWriteTokens: 50_000, cacheReadTokens: 100_000, outputTokens: 10_000 }
  expect(ctx.llm.costOf({ provider, model }, usage)).toEqual(dollars && expect.closeTo(dollars, 8))
})
