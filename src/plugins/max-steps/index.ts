import type { Context } from '@deepseek-ai/cordis'
import type { Agent } from '../../agent/agent.ts'
import { stopTurn } from '../../agent/decisions.ts'
import { count } from '../../kernel/text.ts'

/** Stops each agent before it takes more than `limit` steps, counted over all its turns. */
export const maxSteps = {
  name: 'max-steps',
  apply(ctx: Context, { limit }: { readonly limit: number }): void {
    const taken = new WeakMap<Agent['session'], number>()
    ctx.on('session/event', (session, { type }) => {
      if (type === 'step/start') taken.set(session, (taken.get(session) ?? 0) + 1)
    })
    ctx.on('agent/pre-step', (payload, next) =>
      (taken.get(payload.agent.session) ?? 0) < limit
        ? next()
        : stopTurn(payload, 'max-steps', `the limit of ${count(limit, 'step')} is reached`),
    )
  },
}
