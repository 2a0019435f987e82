import type { InboxTarget, RequestContext, RequestHeader, SessionEvent } from './events.ts'
import { History } from './history.ts'
import { Queue } from './queue.ts'

/** What the log amounts to so far: a fold, fed one event at a time, live and on replay alike. */
export class SessionState {
  nextSeq = 0
  lastTurn = 0
  requestHeader: RequestHeader | undefined
  requestContext: RequestContext | undefined
  readonly history = new History()
  readonly queues: Record<InboxTarget, Queue> = { 'next-turn': new Queue(), 'next-step': new Queue() }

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
      case 'agent/inbox/spliced':
        this.queues[event.data.target].splice(event.data)
        break
      default:
    }
  }
}
