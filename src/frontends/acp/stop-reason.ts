import type { StopReason } from '@agentclientprotocol/sdk'
import type { TurnOutcome } from '../../core/session/outcome.ts'
import { ReinsError } from '../../util/errors.ts'

const LIMITS = new Set(['max-steps', 'max-cost'])
const REASONS: Readonly<Record<string, StopReason>> = { CONTENT_FILTER: 'refusal', COST_LIMIT: 'max_turn_requests' }

/** The stop reason for a failure that has one. It may be that of a turn, or of a command that asks the model. */
export const stopReasonOfError = (code: string): StopReason | undefined => REASONS[code]

/** A prompt that the editor awaits an answer to, with the outcomes of the turns that have ended since it came. */
export class OpenPrompt {
  /** Resolves when a turn ends after the prompt was cancelled. The next prompt may keep the agent busy by then. */
  readonly cancelledTurnEnded: Promise<void>
  private onCancelledTurnEnd!: () => void
  private readonly cancelled: AbortSignal
  private outcome: TurnOutcome | undefined
  private hasReachedModel: boolean

  /** `isSteering` is true if the prompt joins a turn that is under way. */
  constructor(cancelled: AbortSignal, isSteering: boolean) {
    this.cancelled = cancelled
    this.hasReachedModel = isSteering
    this.cancelledTurnEnded = new Promise((resolve) => (this.onCancelledTurnEnd = resolve))
  }

  get hasTurnEnded(): boolean {
    return this.outcome !== undefined
  }

  /** Whether the provider withheld the reply, or the model refused to give one. */
  get wasFiltered(): boolean {
    return this.outcome?.kind === 'error' && this.outcome.error.code === 'CONTENT_FILTER'
  }

  turnEnded(outcome: TurnOutcome): void {
    this.outcome = outcome
    this.hasReachedModel ||= outcome.kind !== 'blocked' || outcome.hasStep
    if (this.cancelled.aborted) this.onCancelledTurnEnd()
  }

  /** The protocol has no stop reason for most failures, so those are thrown. */
  stopReason(): StopReason {
    const { outcome } = this
    switch (outcome?.kind) {
      case 'error': {
        const reason = stopReasonOfError(outcome.error.code)
        if (reason) return reason
        throw new ReinsError(outcome.error.code, outcome.error.message)
      }
      case 'cancelled':
      case 'interrupted':
        return 'cancelled'
      case 'cut-off':
        return 'max_tokens'
      case 'blocked':
        if (LIMITS.has(outcome.plugin ?? '')) return 'max_turn_requests'
        // A refusal tells the editor that the prompt is not part of the conversation.
        return this.hasReachedModel ? 'end_turn' : 'refusal'
      default:
        return 'end_turn'
    }
  }
}
