import type { Agent } from '../agent/agent.ts'
import type { TurnEndReason } from '../session/events.ts'
import { complain, EXIT, fail } from './exit.ts'

/** How a run went. It succeeded only if every one of its turns ran to its end. */
export class Outcome {
  private readonly id: string
  private setback: TurnEndReason | undefined
  private stopReason = 'a plugin rejected its next step'

  constructor(agent: Agent) {
    this.id = agent.id
    agent.ctx.on('session/event', (_session, event) => {
      if (event.type === 'plugin/notice' && event.data.stopsTurn) this.stopReason = event.data.text
      if (event.type === 'turn/end' && event.data.reason.kind !== 'completed') this.setback = event.data.reason
    })
  }

  /** Says what went wrong, if anything did, and returns the exit code. */
  report(): number {
    const resume = `Carry on with: reins run --resume ${this.id}`
    switch (this.setback?.kind) {
      case undefined:
        return EXIT.done
      case 'error':
        return fail(this.setback.error)
      case 'max-tokens':
        complain(`the model's reply was cut off at its token limit. ${resume}`)
        return EXIT.cutOff
      case 'blocked':
        complain(`stopped, because ${this.stopReason}. ${resume}`)
        return EXIT.blocked
      default:
        complain(`cancelled. ${resume}`)
        return EXIT.cancelled
    }
  }
}
