// Fans a session's updates out to its subscribers, without ever waiting for one.
import type { SessionEvent } from '../../core/session/events.ts'
import type { SessionStore } from '../../core/session/store.ts'
import type { EventOptions, LiveState, SessionUpdate, Subscription, UpdateListener } from '../../protocol/client.ts'
import { codeOf, messageOf } from '../../util/errors.ts'

/** Where a subscriber reads the events that it was not there for, or not ready for. */
export interface LogSource {
  readonly id: string
  readonly store: SessionStore
  /** Resolves once the store has every event that was published. */
  flush(): Promise<void>
}

/** Stands in a queue for all events before the seq `until`, which are to be read from the store. */
interface CatchUp {
  readonly kind: 'catch-up'
  readonly until: number
}

/** Past either of these, a subscriber's queue is dropped. It then reads the events from the store. */
const MAX_QUEUED_UPDATES = 2000
const MAX_QUEUED_TEXT = 2 ** 20

/** The events, without the chunks that a message later in the batch repeats. */
function withoutRepeatedChunks(events: readonly SessionEvent[]): SessionEvent[] {
  let isRepeated = false
  const isKept = (event: SessionEvent): boolean => {
    if (event.type === 'assistant/message' || event.type === 'step/start') isRepeated = event.type !== 'step/start'
    // Only the last chunk says why a reply ended.
    return event.type !== 'assistant/chunk' || !isRepeated || event.data.chunk.type === 'finish'
  }
  return events.toReversed().filter(isKept).toReversed()
}

/** One listener, and its place in the log. While it keeps up, an update costs one call and no copy. */
export class Subscriber implements Subscription {
  private readonly source: LogSource
  private readonly listener: UpdateListener
  private readonly options: EventOptions
  private readonly onClose: () => void
  /** The seq of the next event that the listener is due. */
  private next = 0
  /** The events before this seq were already past when it subscribed. */
  private firstLiveSeq = 0
  private queue: (SessionUpdate | CatchUp)[] = []
  private queuedText = 0
  /** Set until `start`, and then whenever the listener is at work or behind. */
  private isWaiting = true
  private isClosed = false
  private onFirstState: (() => void) | undefined

  constructor(source: LogSource, listener: UpdateListener, options: EventOptions, onClose: () => void) {
    this.source = source
    this.listener = listener
    this.options = options
    this.onClose = onClose
  }

  /** Delivers the events from `from` up to `end`, and then `state`. `known` spares reading the first of them. */
  start(from: number, end: number, state: LiveState, known: readonly SessionEvent[] = []): Promise<void> {
    if (this.isClosed) return Promise.resolve()
    this.next = from
    this.firstLiveSeq = end
    const meanwhile = this.queue.filter(({ kind }) => kind !== 'state')
    const past = known.map((event): SessionUpdate => ({ kind: 'log', event }))
    this.queue = [...past, { kind: 'catch-up', until: end }, ...meanwhile, { kind: 'state', state }]
    return new Promise((resolve) => {
      this.onFirstState = resolve
      void this.drain()
    })
  }

  push(update: SessionUpdate): void {
    if (update.kind === 'subagent' && !this.options.subagents) return
    if (this.isWaiting) return this.enqueue(update)
    this.isWaiting = true
    const work = this.handle(update)
    if (work || this.queue.length > 0) void this.drain(work)
    else this.isWaiting = false
  }

  close(): void {
    if (this.isClosed) return
    this.isClosed = true
    this.queue = []
    this.onFirstState?.()
    this.onClose()
  }

  private enqueue(update: SessionUpdate): void {
    if ('text' in update) this.queuedText += update.text.length
    if (this.queue.push(update) <= MAX_QUEUED_UPDATES && this.queuedText <= MAX_QUEUED_TEXT) return
    const until = this.queue.reduce(
      (most, item) =>
        Math.max(most, item.kind === 'log' ? item.event.seq + 1 : item.kind === 'catch-up' ? item.until : 0),
      0,
    )
    const lastOf = (kind: SessionUpdate['kind']): (SessionUpdate | CatchUp)[] =>
      this.queue.filter((item) => item.kind === kind).slice(-1)
    this.queue = [{ kind: 'catch-up', until }, ...lastOf('released'), ...lastOf('state'), ...lastOf('end')]
    this.queuedText = 0
  }

  private async drain(work?: Promise<unknown>): Promise<void> {
    try {
      if (work) await work
      for (let item; (item = this.queue.shift());) {
        if ('text' in item) this.queuedText -= item.text.length
        const more = this.handle(item)
        if (more) await more
      }
      this.isWaiting = false
    } catch (error) {
      const cause = codeOf(error) === 'SESSION_NOT_FOUND' ? 'deleted' : 'failed'
      this.handle({ kind: 'end', cause, message: messageOf(error) })?.catch(() => {})
    }
  }

  /** It returns a promise only if there is something to wait for. */
  private handle(item: SessionUpdate | CatchUp): Promise<unknown> | undefined {
    if (item.kind === 'catch-up') return item.until > this.next ? this.catchUp(item.until) : undefined
    if (item.kind === 'log') {
      const { seq } = item.event
      if (seq < this.next) return undefined
      if (seq > this.next) return this.catchUp(seq).then(() => this.handle(item))
      this.next++
    }
    const work = this.deliver(item)
    if (item.kind === 'state') this.onFirstState?.()
    if (item.kind === 'end') this.close()
    return work
  }

  private deliver(update: SessionUpdate): Promise<unknown> | undefined {
    if (this.isClosed) return undefined
    try {
      const result = this.listener(update)
      return result instanceof Promise ? result : undefined
    } catch (error) {
      return Promise.reject(error)
    }
  }

  private async catchUp(until: number): Promise<void> {
    const { source } = this
    await source.flush()
    const onDamage = (error: unknown): void => this.report(codeOf(error), messageOf(error))
    for await (const batch of source.store.read(source.id, { from: this.next, onDamage })) {
      const due = batch.filter(({ seq }) => seq < until)
      const isPast = this.options.skipPastChunks && until <= this.firstLiveSeq
      for (const event of isPast ? withoutRepeatedChunks(due) : due) {
        const work = this.deliver({ kind: 'log', event })
        // A stored event may be one that no reader can make sense of, which must not hide the rest.
        if (work)
          await work.catch((error: unknown) => this.report('BAD_EVENT', `event ${event.seq}: ${messageOf(error)}`))
      }
      if (this.isClosed || due.length < batch.length || due.at(-1)?.seq === until - 1) break
    }
    this.next = until
  }

  private report(code: string, message: string): void {
    this.deliver({ kind: 'problem', code, message })?.catch(() => {})
  }
}

/**
 * The subscribers of one session, for a `SessionClient` of your own. Each gets the log in order, with no gaps or repeats,
 * and one that is slow catches up from the store.
 *
 * @example
 * const feed = new Feed({ id, store, flush: async () => {} })
 * await feed.add(listener, {}).start(from, (await store.page(id, 1)).lastSeq + 1, state)
 * feed.publish({ kind: 'log', event })
 */
export class Feed {
  private readonly source: LogSource
  private readonly subscribers = new Set<Subscriber>()

  constructor(source: LogSource) {
    this.source = source
  }

  get size(): number {
    return this.subscribers.size
  }

  /** The subscriber queues what is published until its `start` is called. */
  add(listener: UpdateListener, options: EventOptions, onClose?: () => void): Subscriber {
    const subscriber: Subscriber = new Subscriber(this.source, listener, options, () => {
      this.subscribers.delete(subscriber)
      onClose?.()
    })
    this.subscribers.add(subscriber)
    return subscriber
  }

  publish(update: SessionUpdate): void {
    for (const subscriber of this.subscribers) subscriber.push(update)
  }
}
