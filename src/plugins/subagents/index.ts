import type { Context } from '@deepseek-ai/cordis'
import type { Agent } from '../../agent/agent.ts'
import { parentOf } from '../../agent/family.ts'
import { oneLine } from '../../kernel/text.ts'
import { userMessage } from '../../llm/message.ts'
import type { Brood } from './brood.ts'
import { findKinds, type Kind, STOCK_KINDS } from './kinds.ts'
import { childrenOf, describeChildren, PLUGIN } from './records.ts'
import { subagentTools } from './tools.ts'

export interface SubagentConfig {
  /** How many generations there may be below the agent that a person started. */
  readonly maxDepth?: number
  /** How many may be at work under it at once. */
  readonly maxRunning?: number
  /** Whether a turn may end while children are at work. Their reports then start a new one. */
  readonly outliveTurns?: boolean
  readonly home: string
  readonly cwd: string
}

export const SUBAGENTS_SCHEMA = {
  maxDepth: { type: 'integer', minimum: 1, maximum: 8 },
  maxRunning: { type: 'integer', minimum: 1, maximum: 64 },
  outliveTurns: { type: 'boolean' },
}

function listing(kinds: ReadonlyMap<string, Kind>): string {
  const lines = [...kinds.values()]
    .filter((kind) => !STOCK_KINDS.includes(kind))
    .map(({ name, description }) => `- ${name}: ${oneLine(description, 400)}`)
  return lines.length > 0 ? `More kinds of subagent:\n${lines.join('\n')}` : ''
}

/** Resolves once there is something to take a step for, or nothing left to wait for. */
async function holdTurn(agent: Agent, brood: Brood, signal: AbortSignal): Promise<void> {
  while (brood.reports.length > 0 && agent.inbox.nextStep.length === 0 && !signal.aborted) {
    let wake = (): void => {}
    const woken = new Promise<void>((resolve) => (wake = resolve))
    const stopListening = agent.ctx.on('agent/inbox/inserted', wake)
    signal.addEventListener('abort', wake)
    await Promise.race([woken, ...brood.reports])
    signal.removeEventListener('abort', wake)
    stopListening()
  }
}

/** Children don't outlive the process, so after a crash the model must not go on waiting for their reports. */
function noteLostChildren(agent: Agent): void {
  const children = childrenOf(agent.session)
  const lost = children.filter(({ status }) => status === 'running')
  if (lost.length === 0) return
  const text = `These subagents were stopped before they reported: ${lost.map(({ id }) => id).join(', ')}. A message makes one go on.`
  agent.inject(userMessage(text, { kind: 'plugin', plugin: PLUGIN }))
  agent.session.append('subagent/list', {
    children: children.map((child) => (lost.includes(child) ? { ...child, status: 'stopped' } : child)),
  })
}

export const subagents = {
  name: PLUGIN,
  inject: ['agents', 'tools', 'systemPrompt', 'commands'],
  async apply(
    ctx: Context,
    { maxDepth = 2, maxRunning = 10, outliveTurns = false, home, cwd }: SubagentConfig,
  ): Promise<void> {
    const kinds = await findKinds(home, cwd, (text) => ctx.logger.warn(text))
    const broods = new WeakMap<Agent, Brood>()

    async function broodOf(agent: Agent): Promise<Brood> {
      const { Brood } = await import('./brood.ts')
      const brood = broods.get(agent) ?? new Brood(ctx, agent, { maxDepth, maxRunning })
      broods.set(agent, brood)
      return brood
    }

    for (const tool of subagentTools(broodOf, kinds)) ctx.tools.register(tool)
    ctx.systemPrompt.context({ name: PLUGIN, order: 50, text: listing(kinds) })
    ctx.commands.register({
      name: 'agents',
      description: 'list subagents',
      run: (_text, { session }) => describeChildren(session),
    })

    ctx.on('agent/session-start', ({ agent }) => noteLostChildren(agent))
    ctx.on('session/event', ({ id }, event) => {
      const agent = event.type === 'turn/end' && event.data.reason.kind === 'aborted' ? ctx.agents.get(id) : undefined
      if (agent) void broods.get(agent)?.stopAll()
    })
    ctx.on('agent/disposing', ({ agent }) => broods.get(agent)?.stopAll())
    ctx.on(
      'agent/turn-stopping',
      ({ agent, signal }) => {
        const brood = broods.get(agent)
        return brood && (!outliveTurns || parentOf(agent)) ? holdTurn(agent, brood, signal) : undefined
      },
      // First, so that whatever judges the finished work sees the children's too.
      { prepend: true },
    )
  },
}
