import type { Message } from '../llm/message.ts'
import type { InboxTarget, RequestContext, RequestHeader, SessionEvent } from './events.ts'
import { History } from './history.ts'

/** What the log amounts to so far: a fold, fed one event at a time, live and on replay alike. */
export class SessionState {
  nextSeq = 0
  lastTurn = 0
  requestHeader: RequestHeader | undefined
  requestContext: RequestContext | undefined
  readonly history = new History()
  readonly queues: Record<InboxTarget, readonly Message[]> = { 'next-turn': [], 'next-step': [] }

  apply(event: SessionEvent): void {
    this.nextSeq = event.seq + 1
    switch (event.type) {
      case 'turn/start':
        this.lastTurn = event.data.turn
        break
      case 'request/header':
        this.requestHeader = event.data.header
        break
      case 'request/context':
        this.requestContext = event.data
        break
      case 'user/message':
        this.history.add(event.data)
        break
      case 'assistant/message':
      case 'tool/result':
        this.history.add(event.data.message)
        break
      case 'history/spliced':
        this.history.splice(event.data)
        break
      case 'agent/inbox/spliced': {
        const { target, start, removedCount = 0, inserted } = event.data
        this.queues[target] = Object.freeze(this.queues[target].toSpliced(start, removedCount, ...inserted))
        break
      }
      default:
    }
  }
}
