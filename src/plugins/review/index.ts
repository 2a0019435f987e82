import {
  type Agent,
  type Context,
  lastEventState,
  opensStep,
  prependInput,
  type PreStepDecision,
} from '../../core/index.ts'

export const PLUGIN = 'review'
export const lastReview = lastEventState('review/finished', { followsRewind: true })

/** The turn after a review is told its findings, so that a person can say "fix the second one". */
async function withFindings(agent: Agent, deciding: Promise<PreStepDecision>): Promise<PreStepDecision> {
  const [decision, { findingsNote }] = await Promise.all([deciding, import('./fix.ts')])
  if (decision.kind !== 'enter' || !opensStep(decision, agent, 1)) return decision
  return prependInput(decision, findingsNote(agent, decision.messages))
}

/** `/review`: has a reviewer with a fresh context, which can only read, look at a change. */
export const review = {
  name: PLUGIN,
  inject: ['agents', 'sessions', 'commands'],
  async apply(ctx: Context): Promise<void> {
    await ctx.sessions.addState(lastReview)
    ctx.commands.register({
      name: 'review',
      namespace: 'reins',
      description: 'review uncommitted changes, a commit or this branch; or fix the findings',
      hint: '[commit [REF]|branch [BASE]|fix [N...]] [focus]',
      async run(text, agent) {
        const signal = ctx.commands.signalOf(agent)
        return (await import('./command.ts')).runReviewCommand(ctx, agent, text, signal)
      },
    })
    ctx.on('agent/pre-step', ({ agent, turn, step }, next) =>
      step === 1 && agent.session.state(lastReview)?.afterTurn === turn - 1 ? withFindings(agent, next()) : next(),
    )
  },
}
