import type { Context } from '@deepseek-ai/cordis'
import type { Agent } from '../../agent/agent.ts'
import { count } from '../../kernel/text.ts'

/** Stops each agent before it takes more than `limit` steps, counted over all its turns. */
export const maxSteps = {
  name: 'max-steps',
  apply(ctx: Context, { limit }: { readonly limit: number }): void {
    const taken = new WeakMap<Agent['session'], number>()
    ctx.on('session/event', (session, { type }) => {
      if (type === 'step/start') taken.set(session, (taken.get(session) ?? 0) + 1)
    })
    ctx.on('agent/pre-step', ({ agent, messages, step }, next) => {
      if ((taken.get(agent.session) ?? 0) < limit) return next()
      // A rejection drops the claimed input, and this input did nothing wrong. A first step's last is its prompt.
      for (const [index, message] of messages.toReversed().entries()) {
        agent.inbox.prepend(step === 1 && index === 0 ? 'next-turn' : 'next-step', message)
      }
      agent.session.append('plugin/notice', {
        plugin: 'max-steps',
        text: `the limit of ${count(limit, 'step')} is reached`,
        stopsTurn: true,
      })
      return { kind: 'reject' }
    })
  },
}
