import type { InboxTarget, Message, SessionEvents } from '../../core/index.ts'
import type { WaitingMessage } from '../../protocol/client.ts'
import { asWaiting } from './input.ts'

function withHold(message: WaitingMessage, held: ReadonlySet<string>): WaitingMessage {
  const { isHeld = false, ...rest } = message
  if (isHeld === held.has(message.id)) return message
  return isHeld ? rest : { ...rest, isHeld: true }
}

/** The inbox as clients see it. A message is described once, as it enters, and states share the list until it changes. */
export class WaitingList {
  /** It is replaced and never changed, since clients keep earlier states. */
  messages: readonly WaitingMessage[]
  /** How many of the first messages are for the next step. */
  private stepCount: number

  constructor(queueOf: (target: InboxTarget) => readonly Message[]) {
    this.stepCount = queueOf('next-step').length
    this.messages = (['next-step', 'next-turn'] as const).flatMap((target) =>
      queueOf(target).map((message) => asWaiting(target, message)),
    )
  }

  splice(change: SessionEvents['agent/inbox/spliced'], held: ReadonlySet<string>): void {
    const { target, start, removedCount = 0, inserted } = change
    const added = inserted.map((message) => withHold(asWaiting(target, message), held))
    this.messages = this.messages.toSpliced(
      start + (target === 'next-turn' ? this.stepCount : 0),
      removedCount,
      ...added,
    )
    if (target === 'next-step') this.stepCount += added.length - removedCount
  }

  markHeld(held: ReadonlySet<string>): void {
    this.messages = this.messages.map((message) => withHold(message, held))
  }
}
