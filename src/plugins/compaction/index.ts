import type { Context } from '@deepseek-ai/cordis'
import type { Agent } from '../../agent/agent.ts'
import { ReinsError } from '../../kernel/errors.ts'
import type { Session } from '../../session/session.ts'
import { DEFAULT_THRESHOLD, PLUGIN } from './budget.ts'
import { clipResult } from './clip.ts'
import { Keeper } from './keeper.ts'

export interface CompactionConfig {
  /** The share of the window at which history is compacted. */
  readonly threshold?: number
}

/** @internal */
export const COMPACTION_SCHEMA = { threshold: { type: 'number', minimum: 0.5, maximum: 0.95 } }

/** The most that one result may take of the window. */
const RESULT_SHARE = 0.25

/** Keeps requests inside the window, by replacing old history with a summary. The log keeps all of it. */
export const compaction = {
  name: PLUGIN,
  inject: ['commands'],
  apply(ctx: Context, { threshold = DEFAULT_THRESHOLD }: CompactionConfig = {}): void {
    const keepers = new WeakMap<Session, Keeper>()
    const keeperOf = (agent: Agent): Keeper => {
      const keeper = keepers.get(agent.session) ?? new Keeper(agent, threshold)
      keepers.set(agent.session, keeper)
      return keeper
    }
    ctx.on('session/event', (session, event) => keepers.get(session)?.observe(event))

    ctx.on('agent/pre-step', async ({ messages, ...site }, next) => {
      const decision = await next()
      // A cancel here would drop claimed input. Such a step is seen to below, once its input is in the log.
      if (decision.kind === 'enter' && messages.length === 0) await keeperOf(site.agent).relievePressure(site)
      return decision
    })

    ctx.on('agent/request', async (site, next) => {
      const keeper = keeperOf(site.agent)
      // Round again after a compaction: the model may have changed while it ran.
      for (let isFirst = true; ; isFirst = false) {
        const config = keeper.unsqueezed(await next())
        await keeper.expect(config)
        if (!isFirst || !(await keeper.relievePressure(site))) return keeper.squeezed(config)
      }
    })

    ctx.on('agent/request-error', async ({ failure, ...site }, next) =>
      failure.code === 'CONTEXT_OVERFLOW' && (await keeperOf(site.agent).recoverFrom(failure, site))
        ? { kind: 'retry' }
        : next(),
    )

    ctx.on('tools/post-execute', async ({ agent }, result, next) => {
      const decision = await next()
      const { window, gauge } = keeperOf(agent)
      if (!window || decision.kind === 'block' || decision.content !== undefined) return decision
      const content = clipResult(result.content, (window * RESULT_SHARE) / gauge.scale)
      return content === result.content ? decision : { ...decision, content }
    })

    ctx.commands.register({
      name: 'compact',
      description: 'replace old history with a summary',
      hint: '[what to dwell on]',
      async run(focus, agent) {
        if (agent.status !== 'idle')
          throw new ReinsError('AGENT_BUSY', 'the agent is at work; compact once its turn is over')
        const isDone = await agent.runMaintenance((signal) => keeperOf(agent).compactByHand(focus, signal))
        return isDone ? undefined : 'There is too little history to compact.'
      },
    })
    ctx.commands.register({
      name: 'context',
      description: 'show what fills the window',
      async run(_text, agent) {
        const keeper = keeperOf(agent)
        if (!keeper.window) await keeper.expect()
        return (await import('./report.ts')).describeContext(agent.session, keeper.gauge, keeper.window)
      },
    })
  },
}
