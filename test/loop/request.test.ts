import { userMessage } from 'reins'
import { scriptedAdapter } from 'reins/testing'
import { describe, expect, test } from 'vitest'
import { call, startAgent, textOf, tool } from '../support/runtime.ts'

describe('prepareCall', () => {
  async function withModels() {
    const started = await startAgent()
    const models = {
      small: { contextWindow: 8, defaults: { maxTokens: 1, reasoningEffort: 'low' } },
      large: { contextWindow: 64, defaults: { maxTokens: 2 } },
    }
    started.ctx.llm.registerAdapter(['sized'], {
      ...scriptedAdapter(() => ({})),
      describe: async ({ model }) => models[model],
    })
    const switchTo = async (change) => {
      const undo = started.agent.ctx.on('agent/request', async (_payload, next) => ({ ...(await next()), ...change }))
      await started.ask()
      undo()
    }
    return { ...started, switchTo, configs: () => started.logged('request/header').map(({ header }) => header.config) }
  }

  test("resolves an adapter's defaults afresh when the model changes", async () => {
    const { switchTo, configs, logged } = await withModels()
    await switchTo({ provider: 'sized', model: 'small' })
    await switchTo({})
    await switchTo({ model: 'large' })
    expect(configs()).toEqual([
      { provider: 'sized', model: 'small', maxTokens: 1, reasoningEffort: 'low' },
      { provider: 'sized', model: 'large', maxTokens: 2 },
    ])
    expect(logged('request/context').map(({ contextWindow }) => contextWindow)).toEqual([8, 64])
  })

  test('carries a chosen value over, even one that equals a default', async () => {
    const { switchTo, configs } = await withModels()
    await switchTo({ provider: 'sized', model: 'small', maxTokens: 1 })
    await switchTo({ model: 'large' })
    expect(configs().at(-1)).toEqual({ provider: 'sized', model: 'large', maxTokens: 1 })
  })

  test('fails the turn, without a retry, for an unknown provider', async () => {
    const { ctx, switchTo, logged } = await withModels()
    ctx.on('agent/request-error', () => ({ kind: 'retry' }))
    await switchTo({ provider: 'nope' })
    expect(logged('turn/end')[0].reason.error).toEqual({
      code: 'UNKNOWN_PROVIDER',
      message: 'unknown provider "nope" (known: mock, sized)',
    })
  })

  test('lets nothing but the call config through agent/request', async () => {
    const { switchTo, requests } = await withModels()
    await switchTo({ messages: [], system: 'smuggled' })
    expect(requests[0].system).toBeUndefined()
    expect(requests[0].messages).toHaveLength(1)
  })
})

describe('a request', () => {
  test('is frozen, and does not grow with the history', async () => {
    const { ask, requests } = await startAgent()
    await ask()
    await ask()
    const [{ messages }] = requests
    expect(messages).toHaveLength(1)
    expect([requests[0], messages, messages[0], messages[0].content[0]].every(Object.isFrozen)).toBe(true)
    expect(requests[1].messages[0]).toBe(messages[0])
  })

  test('gets a new header only when the tools or the system prompt change', async () => {
    const { ctx, ask, logged } = await startAgent()
    await ask()
    ctx.tools.register(tool('b', () => ''))
    ctx.tools.register(tool('a', () => ''))
    await ask()
    ctx.tools.register(tool('fleeting', () => ''))()
    await ask()
    ctx.systemPrompt.section({ name: 'new', text: 'new' })
    await ask()
    const headers = logged('request/header').map(({ reason, header }) => [
      reason,
      header.system,
      header.tools?.map(({ name }) => name),
    ])
    expect(headers).toEqual([
      ['initial', undefined, undefined],
      ['change', undefined, ['a', 'b']],
      ['change', 'new', ['a', 'b']],
    ])
  })

  test('waits for session/flush, and does not leave if that fails', async () => {
    const { ctx, ask, requests, logged } = await startAgent()
    const undo = ctx.on('session/flush', () => Promise.reject(new Error('disk full')))
    await ask()
    undo()
    expect(requests).toEqual([])
    expect(logged('turn/end')[0].reason.error.message).toBe('disk full')
  })

  test("hands an adapter's throw to agent/request-error, and chooses the model again for the retry", async () => {
    const { ctx, ask, requests, endings } = await startAgent([
      { error: { status: 503, message: 'busy' } },
      { text: 'ok' },
    ])
    const failures: unknown[] = []
    ctx.on('agent/request-error', ({ failure }) => (failures.push(failure), { kind: 'retry' }))
    ctx.on('agent/request', async (_payload, next) => ({ ...(await next()), model: `try-${failures.length}` }))
    await ask()
    expect(failures).toEqual([{ message: 'busy', code: 'SERVER', status: 503 }])
    expect(requests.map(({ model }) => model)).toEqual(['try-0', 'try-1'])
    expect(endings()).toEqual(['completed'])
  })

  test('can be sent twice by one llm/stream listener, through all the listeners inside it', async () => {
    const { ctx, ask, requests } = await startAgent()
    let innerCalls = 0
    ctx.on('llm/stream', async function* (_request, next) {
      for await (const chunk of next()) if (chunk.type === 'finish') yield* next()
    })
    ctx.on('llm/stream', (_request, next) => (innerCalls++, next()))
    await ask()
    expect([innerCalls, requests.length]).toEqual([2, 2])
  })
})

describe('history/spliced', () => {
  const summary = () => userMessage('summary', { kind: 'plugin', plugin: 'compaction' })

  test('replaces a range, and the runtime context that it removed is sent again', async () => {
    const { ctx, agent, ask, requests } = await startAgent()
    ctx.systemPrompt.context({ name: 'branch', text: 'on main' })
    await ask('one')
    await agent.runMaintenance(() =>
      agent.session.append('history/spliced', { start: 0, removedCount: 2, inserted: [summary()] }),
    )
    await ask('two')
    expect(requests[1].messages.map(textOf)).toEqual(['summary', 'done', 'two', expect.stringContaining('on main')])
  })

  test.each([
    ['the call', 1, ['user', 'plugin', 'model']],
    ['the result', 2, ['user', 'model', 'tool', 'plugin', 'model']],
  ])('leaves calls paired when it removes only %s', async (_what, start, kinds) => {
    const { agent, ask } = await startAgent([{ calls: [call('any')] }, { text: 'done' }])
    await ask()
    agent.session.append('history/spliced', { start, removedCount: 1, inserted: [summary()] })
    expect(agent.session.deriveMessages().map(({ source }) => source.kind)).toEqual(kinds)
  })

  test('refuses a range outside the history', async () => {
    const { agent } = await startAgent()
    expect(() => agent.session.append('history/spliced', { start: 0, removedCount: 1, inserted: [] })).toThrow(
      'history of 0',
    )
  })
})

test('observers that throw or reject are reported, and disturb nobody', async () => {
  const { ctx, ask, endings, reported } = await startAgent()
  let heard = 0
  ctx.on('agent/status', () => {
    throw new Error('threw')
  })
  ctx.on('agent/status', (() => Promise.reject(new Error('rejected'))) as any)
  ctx.on('agent/status', () => void heard++)
  await ask()
  expect([endings(), heard]).toEqual([['completed'], 2])
  expect(new Set(reported.map(({ message }) => message))).toEqual(new Set(['threw', 'rejected']))
})

test('what an agent/turn-stopping listener returns does not silence the next', async () => {
  const { ctx, ask } = await startAgent()
  let heard = 0
  ctx.on('agent/turn-stopping', () => ++heard)
  ctx.on('agent/turn-stopping', () => ++heard)
  await ask()
  expect(heard).toBe(2)
})

test('steps after a cut-off reply still get their tool results answered', async () => {
  const { ctx, agent, ask, requests, endings } = await startAgent([
    { text: 'cut', finish: 'max-tokens' },
    { calls: [call('t')] },
    { text: 'end' },
  ])
  ctx.tools.register(tool('t', () => 'result'))
  ctx.once('agent/turn-stopping', () => agent.steer(userMessage('go on')))
  await ask()
  expect(textOf(requests[2].messages.at(-1))).toBe('result')
  expect(endings()).toEqual(['max-tokens'])
})

test('a malformed chunk or splice is refused before it is logged, so the session still resumes', async () => {
  const { ctx, agent, ask, dispose, logged } = await startAgent()
  ctx.once('llm/stream', async function* (): any {
    yield { type: 'finish', reason: 'stop' }
  })
  await ask()
  expect(logged('turn/end')[0].reason.error.message).toContain('malformed chunk')
  expect(() =>
    agent.session.append('history/spliced', { start: 0, removedCount: 1, inserted: ['text' as any] }),
  ).toThrow('expected a message')
  await dispose()
  expect((await ctx.agents.resume({ resumeSessionId: agent.id })).agent.session.deriveMessages().map(textOf)).toEqual([
    'go',
  ])
})

test('observers hear events in the order in which they happened, whatever other observers do', async () => {
  const { ctx, agent, ask } = await startAgent()
  const heard: string[] = []
  let wakes = 1
  ctx.on('agent/status', ({ status }) => void (status === 'idle' && wakes-- > 0 && agent.followup(userMessage('more'))))
  ctx.on('agent/status', ({ status }) => void heard.push(status))
  await ask()
  expect(heard).toEqual(['running', 'idle', 'running', 'idle'])
})

test('a message is frozen all the way down, below what was frozen already and around a cycle', () => {
  const leaf = {}
  const nested = Array.from({ length: 20 }).reduce((inner) => Object.freeze({ inner }), leaf)
  const parent: any = { nested }
  parent.children = Array.from({ length: 400 }, () => ({ parent }))
  userMessage('hi', { kind: 'plugin', plugin: 'test', parent } as any)
  expect([leaf, ...parent.children].every(Object.isFrozen)).toBe(true)
})
