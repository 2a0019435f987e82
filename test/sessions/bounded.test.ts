import { coding, userMessage } from 'reins'
import { describe, expect, test } from 'vitest'
import { maxSteps } from '../../src/plugins/max-steps/index.ts'
import { call, startAgent, textOf, tool } from '../support/runtime.ts'
import { serve, workspace } from '../support/system.ts'

describe('--max-steps', () => {
  test('stops with code 4, and a resume gets a new allowance', async () => {
    const { reins } = workspace()
    const { flags, requests } = await serve((_request, n) =>
      n < 4 ? { calls: [call('glob', { pattern: `${n}` })] } : { text: 'end' },
    )
    expect(await reins(['run', ...flags, '--max-steps', '3', 'go'])).toMatchObject({
      code: 4,
      stdout: '',
      stderr: expect.stringContaining('the limit of 3 steps'),
    })
    expect(requests).toHaveLength(3)
    expect(await reins(['run', '-c', '--max-steps', '2'])).toMatchObject({ code: 0, stdout: 'end\n' })
  })

  test('parks the input that it turns away', async () => {
    const { ctx, agent, ask } = await startAgent()
    await ctx.plugin(maxSteps, { limit: 1 })
    await ask()
    agent.inject(userMessage('note'))
    await ask('prompt')
    expect([agent.inbox.nextStep.map(textOf), agent.inbox.nextTurn.map(textOf)]).toEqual([['note'], ['prompt']])
  })
})

describe('repeated calls', () => {
  async function run(callFor, resultFor = (_n): string => 'same') {
    const started = await startAgent((_request, n) => (n < 60 ? { calls: [callFor(n)].flat() } : {}), {
      plugins: [coding],
    })
    started.ctx.tools.register(tool('t', () => resultFor(started.requests.length)))
    await started.ask()
    const reminded = started.requests.flatMap(({ messages }, n) =>
      messages.at(-1)!.source.kind === 'plugin' ? [n] : [],
    )
    return { ending: started.endings()[0], requests: started.requests.length, reminded }
  }

  test.each([
    ['the same call', () => call('t'), 3, 8],
    ['the same call in other words', (n) => call('t', n % 2 ? '{"a":1,"b":2}' : '{"b": 2, "a": 1}'), 3, 8],
    ['a cycle of three', (n) => call('t', { n: n % 3 }), 5, 10],
    ['the same batch', () => [call('t', { n: 1 }), call('missing')], 3, 8],
  ])('%s gets one reminder, then the turn stops', async (_what, callFor, remindedAfter, requests) => {
    expect(await run(callFor)).toEqual({ ending: 'blocked', reminded: [remindedAfter], requests })
  })

  test('polling whose result changes gets longer', async () => {
    expect(await run(() => call('t'), String)).toEqual({ ending: 'blocked', reminded: [7], requests: 22 })
  })

  test('running the same test after each new edit is left alone', async () => {
    expect(await run((n) => call('t', n % 2 ? { test: true } : { edit: n }))).toEqual({
      ending: 'completed',
      reminded: [],
      requests: 61,
    })
  })

  test('the command says why it stopped', async () => {
    const { flags } = await serve(() => ({ calls: [call('read', { file_path: 'x' })] }))
    expect(await workspace().reins(['run', ...flags, 'go'])).toMatchObject({
      code: 4,
      stderr: expect.stringContaining('repeating its calls'),
    })
  })
})
