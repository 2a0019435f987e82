import { userMessage } from 'reins'
import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import { call, gate, parallel, settle, startAgent, textOf, tool } from '../support/runtime.ts'

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] }))
afterEach(() => void vi.useRealTimers())

async function cancelOnceStuck({ agent, ask }) {
  const asked = ask()
  await settle()
  agent.cancel({ kind: 'user' })
  await vi.runAllTimersAsync()
  await asked
}

test('a body that finishes after the cancel keeps its real result', async () => {
  const { ctx, agent, ask, results, endings } = await startAgent([{ calls: [call('t')] }])
  ctx.tools.register(tool('t', () => (agent.cancel({ kind: 'user' }), 'written')))
  await ask()
  expect([results(), endings()]).toEqual([[{ text: 'written', isError: false }], ['aborted']])
})

test('a body that ignores its signal is given up, and its late result is not logged', async () => {
  const started = await startAgent([{ calls: [call('deaf'), call('polite'), call('last')] }])
  const stuck = gate()
  started.ctx.tools.register(tool('deaf', () => stuck.opened, parallel))
  const obey = (_args, { signal }) =>
    new Promise((_resolve, reject) => signal.addEventListener('abort', () => reject(signal.reason)))
  started.ctx.tools.register(tool('polite', obey, parallel))
  await cancelOnceStuck(started)
  stuck.open('late')
  await settle()
  expect(started.results().map(({ code }) => code)).toEqual([
    'TOOL_OUTCOME_UNKNOWN',
    'ABORTED',
    'ABORTED_BEFORE_DISPATCH',
  ])
  expect(started.events.at(-1).data.reason.kind).toBe('aborted')
})

test.each([
  'agent/pre-step',
  'agent/request',
  'session/flush',
  'tools/pre-execute',
  'tools/execute',
  'tools/post-execute',
  'agent/turn-stopping',
])('a cancel ends a turn that hangs in %s', async (name: any) => {
  const started = await startAgent([{ calls: [call('t')] }, { text: 'done' }])
  const undo = started.ctx.on(name, () => gate().opened)
  await cancelOnceStuck(started)
  undo()
  expect(started.endings()).toEqual(['aborted'])
  expect(started.logged('tool/result')).toHaveLength(started.logged('tool/call').length)
})

test('a cancel ends a stream that ignores it, and drops what that yields later', async () => {
  const started = await startAgent()
  const stuck = gate()
  started.ctx.on('llm/stream', async function* () {
    yield { type: 'text-delta', index: 0, text: 'seen' }
    await stuck.opened
    yield { type: 'text-delta', index: 0, text: ' unseen' }
  })
  await cancelOnceStuck(started)
  stuck.open()
  await settle()
  expect(started.agent.session.deriveMessages().map(textOf)).toEqual(['go', 'seen'])
  expect(started.events.at(-1).type).toBe('turn/end')
})

test("maintenance returns its job's value or failure, and whenIdle waits for the wake that it held back", async () => {
  const { agent, endings } = await startAgent()
  expect(await agent.runMaintenance(() => 7)).toBe(7)
  const failing = agent.runMaintenance(() => Promise.reject(new Error('no luck')))
  expect(() => agent.runMaintenance(() => 0)).toThrow('busy')
  agent.steer(userMessage('meanwhile'))
  expect(agent.inbox.nextStep).toHaveLength(1)
  await Promise.all([expect(failing).rejects.toThrow('no luck'), agent.whenIdle()])
  expect(endings()).toEqual(['completed'])
})

test.each([
  ['tools/pre-execute', { code: 'ABORTED_BEFORE_DISPATCH' }],
  ['tools/execute', { code: 'ABORTED' }],
  ['tools/post-execute', { text: 'real', isError: false }],
])('a %s listener that obeys the signal gives %j', async (name: any, expected) => {
  const { ctx, agent, ask, results } = await startAgent([{ calls: [call('t')] }])
  ctx.tools.register(tool('t', () => 'real'))
  ctx.on(name, ({ signal }) => (agent.cancel({ kind: 'user' }), signal.throwIfAborted()))
  await ask()
  expect(results()).toMatchObject([expected])
})

test('a session/flush listener that hangs does not keep a session open', async () => {
  const { ctx, agent, dispose } = await startAgent()
  agent.ctx.on('session/flush', () => gate().opened as any)
  await Promise.all([expect(dispose()).rejects.toThrow('did not stop'), settle().then(() => vi.runAllTimersAsync())])
  expect((await ctx.agents.resume({ resumeSessionId: agent.id })).agent.id).toBe(agent.id)
})
