import { type Message, toBlocks, toolCallsOf, toolResultMessage, toolResultOf } from '../llm/message.ts'
import { Reply } from '../llm/reply.ts'
import type { InboxTarget, SessionEvent, StepPosition } from './events.ts'
import type { Session } from './session.ts'
import type { SessionState } from './state.ts'

const EXPLANATIONS = {
  TOOL_NOT_STARTED: 'The agent was stopped before this call started. It changed nothing.',
  TOOL_OUTCOME_UNKNOWN:
    'The agent was stopped during this call. It may have had all, some or none of its effects: check before you repeat it.',
}

/** Follows a replay to learn what a crash left open, then closes it. A crash during the repair is repaired alike. */
export class Recovery {
  private turn: number | undefined
  private step: StepPosition | undefined
  private reply: Reply | undefined
  /** Input that left the inbox and has not reached history. */
  private readonly claimed = new Map<string, { target: InboxTarget; message: Message }>()
  private readonly unanswered = new Map<string, keyof typeof EXPLANATIONS>()

  /** Takes each event before `state` does. */
  observe(event: SessionEvent, state: SessionState): void {
    switch (event.type) {
      case 'turn/start':
      case 'turn/end':
        this.turn = event.type === 'turn/start' ? event.data.turn : undefined
        this.claimed.clear()
        break
      case 'step/start':
        this.step = event.data
        break
      case 'step/end':
        this.step = this.reply = undefined
        this.claimed.clear()
        this.unanswered.clear()
        break
      case 'agent/inbox/spliced': {
        const { target, start, removedCount = 0, inserted, outcome } = event.data
        const claimed = outcome ? [] : state.queues[target].slice(start, removedCount)
        for (const message of claimed) this.claimed.set(message.id, { target, message })
        for (const message of inserted) this.claimed.delete(message.id)
        break
      }
      case 'user/message':
        this.claimed.delete(event.data.id)
        break
      case 'assistant/chunk':
        // The request has left, so whatever is still missing was dropped on purpose, in agent/pre-step.
        this.claimed.clear()
        if (state.requestHeader) (this.reply ??= new Reply(state.requestHeader.config)).push(event.data.chunk)
        if (this.reply && 'failure' in this.reply.finish) this.reply = undefined
        break
      case 'assistant/message':
        this.reply = undefined
        this.claimed.clear()
        for (const call of toolCallsOf(event.data.message)) this.unanswered.set(call.id, 'TOOL_NOT_STARTED')
        break
      case 'tool/call':
        this.unanswered.set(event.data.callId, 'TOOL_OUTCOME_UNKNOWN')
        break
      case 'tool/result':
        this.unanswered.delete(toolResultOf(event.data.message)?.toolCallId ?? '')
        break
      default:
    }
  }

  repair(session: Session): void {
    if (this.turn === undefined) return
    for (const { target, message } of [...this.claimed.values()].toReversed()) {
      session.append('agent/inbox/spliced', { target, start: 0, inserted: [message] })
    }
    if (this.step) this.closeStep(session, this.step)
    session.append('turn/end', { turn: this.turn, reason: { kind: 'interrupted' } })
  }

  private closeStep(session: Session, position: StepPosition): void {
    const partial = this.reply?.partialMessage()
    if (partial) session.append('assistant/message', { ...position, message: partial, interrupted: true })
    for (const [toolCallId, code] of this.unanswered) {
      const message = toolResultMessage({ toolCallId, content: toBlocks(EXPLANATIONS[code]), isError: true })
      session.append('tool/result', { ...position, message, error: { name: 'ReinsError', code } })
    }
    session.append('step/end', position)
  }
}
