import { Context, core, defineTool, userMessage } from 'reins'
import { scriptedAdapter } from 'reins/testing'
import { onTestFinished } from 'vitest'

export const MOCK = { provider: 'mock', model: 'a' }

export const textOf = (message) =>
  message.content.map((block) => (block.type === 'tool-result' ? textOf(block) : (block.text ?? ''))).join('')

export const call = (name, args?) => ({ name, arguments: args })

export const tool = (name, execute, more = {}) =>
  defineTool({ name, description: name, parameters: { type: 'object' }, execute, ...more })

export const parallel = { isConcurrencySafe: () => true }

/** Resolves once every chain of promises has run as far as it can. */
export const settle = () => new Promise((resolve) => setImmediate(resolve))

export function gate() {
  let open
  const opened = new Promise((resolve) => (open = resolve))
  return { open, opened }
}

/** `core` in memory with a scripted model and one agent. `events` collects the log and `reported` the logger. */
export async function startAgent(
  script: any = () => ({ text: 'done' }),
  { config = {}, plugins = [] as any[], cwd = '.', describe = undefined as any } = {},
) {
  const ctx = new Context()
  await ctx.plugin(core, config)
  for (const plugin of plugins) await ctx.plugin(plugin)
  const adapter = scriptedAdapter(script)
  ctx.llm.registerAdapter(['mock'], { ...adapter, describe })
  const events: any[] = []
  const reported: any[] = []
  ctx.logger.exporter({ export: ({ args }) => void reported.push(args[0]) })
  ctx.on('session/event', (_session, event) => void events.push(event))
  const { agent, dispose } = await ctx.agents.create({ agentOptions: MOCK, cwd })
  onTestFinished(() => ctx.fiber.dispose())
  const logged = (type) => events.filter((event) => event.type === type).map((event) => event.data)
  return {
    ctx,
    agent,
    dispose,
    events,
    reported,
    logged,
    requests: adapter.requests,
    endings: () => logged('turn/end').map(({ reason }) => reason.kind),
    results: () =>
      logged('tool/result').map(({ message, error }) => ({
        text: textOf(message),
        isError: message.content[0].isError,
        code: error?.code,
      })),
    ask: async (text = 'go') => {
      agent.followup(userMessage(text))
      await agent.whenIdle()
    },
  }
}
