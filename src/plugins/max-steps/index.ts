import type { Context } from '@deepseek-ai/cordis'
import { type Agent, defineState, rootOf, stopTurn } from '../../core/index.ts'
import { count } from '../../util/text.ts'

interface MaxStepsConfig {
  readonly limit: number
  /** Also counts the steps that a session had taken before it was resumed. */
  readonly countsPast?: boolean
}

/** A subagent's step shows in its ancestors' logs as the cost of its request. */
const loggedSteps = defineState({
  name: 'max-steps',
  events: ['step/start', 'usage/spent'],
  initial: 0,
  followsRewind: false,
  reduce: (steps, event) =>
    event.type === 'step/start' || (event.data.child && !event.data.plugin) ? steps + 1 : steps,
})

/** Stops each agent before it takes more than `limit` steps, counted over all its turns and with its children's. */
export const maxSteps = {
  name: 'max-steps',
  inject: ['sessions'],
  async apply(ctx: Context, { limit, countsPast }: MaxStepsConfig): Promise<void> {
    if (countsPast) await ctx.sessions.addState(loggedSteps)
    const taken = new WeakMap<Agent, number>()
    ctx.on('agent/pre-step', async (payload, next) => {
      const root = rootOf(payload.agent)
      const steps = taken.get(root) ?? (countsPast ? root.session.state(loggedSteps) : 0)
      if (steps >= limit) return stopTurn(payload, 'max-steps', `the limit of ${count(limit, 'step')} is reached`)
      // At once, so that children at work side by side can't all take the last step.
      taken.set(root, steps + 1)
      return next()
    })
  },
}
