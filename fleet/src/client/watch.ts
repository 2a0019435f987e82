// Follows one session in the database, for all of this process's subscribers. It never involves a worker.
import {
  type EventOptions,
  Feed,
  type LiveState,
  ReinsError,
  type SessionStore,
  type SessionUpdate,
  type StartPoint,
  type Subscription,
  type UpdateListener,
} from 'reins'
import { codeOf, messageOf } from '../database/errors.ts'
import type { Queryable } from '../database/orders-schema.ts'
import { type SessionStatus, statusOf, subagentEnds } from './queries.ts'

export interface WatchSource {
  readonly db: Queryable
  readonly store: SessionStore
  /** The state as the log alone tells it. */
  storedState(id: string): Promise<LiveState>
}

/** A subscription that can be told why it ends. */
export interface Subscriber extends Subscription {
  push(update: SessionUpdate): void
}

/** An append sends no notice, so the log is polled while it may grow. Any other change has a notice, which can be lost. */
const BUSY_POLL_MS = 100
const QUIET_POLL_MS = 1000
const MAX_WAITING_OUTPUTS = 1000

export class SessionWatch {
  readonly id: string
  private readonly source: WatchSource
  private readonly feed: Feed
  /** What the subscribers have been told. It is undefined while there are none. */
  private told: { nextSeq: number; state: string; hadHolder: boolean } | undefined
  private stored: { readonly version: string; readonly state: LiveState } | undefined
  private outputs: SessionUpdate[] = []
  private subagentWatchers = 0
  private subagentSeqs: Map<string, number> | undefined
  private lastJob: Promise<unknown> = Promise.resolve()
  private isRefreshDue = false
  private timer: NodeJS.Timeout | undefined

  constructor(id: string, source: WatchSource) {
    this.id = id
    this.source = source
    this.feed = new Feed({ id, store: source.store, flush: async () => {} })
  }

  async state(): Promise<LiveState> {
    return this.stateIn(await statusOf(this.source.db, this.id))
  }

  /** `started` resolves once the listener has had the past events and the state. */
  subscribe(
    from: StartPoint,
    listener: UpdateListener,
    options: EventOptions,
    onClose: () => void,
  ): { readonly subscriber: Subscriber; readonly started: Promise<void> } {
    if (options.subagents) this.subagentWatchers++
    const subscriber = this.feed.add(listener, options, () => {
      if (options.subagents && --this.subagentWatchers === 0) this.subagentSeqs = undefined
      if (this.feed.size === 0) this.stop()
      onClose()
    })
    // The catching up happens outside the queue, so that a slow listener holds up no other.
    const begin = async (): Promise<{ catchingUp: Promise<void> }> => {
      const { end, state } = await this.publishNews()
      const first = typeof from === 'number' ? from : end
      if (!Number.isInteger(first) || first < 0) throw new ReinsError('USAGE', `${first} is not the seq of an event`)
      if (first > end) throw new ReinsError('NO_SUCH_EVENT', `the log ends at event ${end - 1}; read it afresh`)
      return { catchingUp: subscriber.start(first, end, state) }
    }
    const started = this.inTurn(begin).then(
      ({ catchingUp }) => catchingUp,
      (error: unknown) => {
        subscriber.close()
        throw error
      },
    )
    return { subscriber, started }
  }

  /** Looks for news soon. Many calls cause one look. */
  refresh(): void {
    if (this.isRefreshDue || this.feed.size === 0) return
    this.isRefreshDue = true
    this.inTurn(async () => {
      this.isRefreshDue = false
      if (this.feed.size > 0) await this.publishNews()
    }).catch((error: unknown) =>
      this.end(codeOf(error) === 'SESSION_NOT_FOUND' ? 'deleted' : 'failed', messageOf(error)),
    )
  }

  /** Live output waits for the next look at the log, which has the call that it belongs to. */
  addOutput(update: SessionUpdate): void {
    if (this.feed.size === 0) return
    if (this.outputs.length < MAX_WAITING_OUTPUTS) this.outputs.push(update)
    this.refresh()
  }

  end(cause: 'deleted' | 'failed', message: string): void {
    this.feed.publish({ kind: 'end', cause, message })
  }

  private stop(): void {
    clearTimeout(this.timer)
    this.told = undefined
    this.outputs = []
  }

  private inTurn<T>(job: () => Promise<T>): Promise<T> {
    const result = this.lastJob.then(job)
    this.lastJob = result.catch(() => {})
    return result
  }

  /** Publishes the events, the output and then the state, as far as they are new. */
  private async publishNews(): Promise<{ end: number; state: LiveState }> {
    const outputs = this.outputs.splice(0)
    const status = await statusOf(this.source.db, this.id)
    const state = await this.stateIn(status)
    const hasHolder = status.isHeld && status.published !== undefined
    const told = this.told ?? { nextSeq: status.nextSeq, state: '', hadHolder: hasHolder }
    if (this.feed.size > 0) this.told = told
    if (told.nextSeq > status.nextSeq && told.nextSeq > (await statusOf(this.source.db, this.id)).nextSeq)
      throw new ReinsError('SESSION_REPLACED', 'the log has been replaced; read the session afresh')

    const stateSeq = hasHolder && status.rootId === this.id ? status.published.nextSeq : status.nextSeq
    const text = JSON.stringify(state)
    if (told.nextSeq < status.nextSeq || text !== told.state)
      await this.publishEvents(told, state.isBusy ? Infinity : stateSeq)
    if (this.subagentWatchers > 0) await this.publishSubagentEvents()
    for (const output of outputs) this.feed.publish(output)
    if (told.hadHolder && !hasHolder)
      this.feed.publish({ kind: 'released', cause: status.isAbandoned ? 'crashed' : 'closed' })
    if (text !== told.state) this.feed.publish({ kind: 'state', state })
    Object.assign(told, { state: text, hadHolder: hasHolder })

    clearTimeout(this.timer)
    const mayGrow = state.isBusy || told.nextSeq < status.nextSeq || (hasHolder && this.subagentWatchers > 0)
    if (this.feed.size > 0) this.timer = setTimeout(() => this.refresh(), mayGrow ? BUSY_POLL_MS : QUIET_POLL_MS)
    return { end: Math.max(told.nextSeq, status.nextSeq), state }
  }

  /** A turn that starts at `idleAt` or later waits for the state that tells of it, or it would seem to be over. */
  private async publishEvents(told: { nextSeq: number }, idleAt: number): Promise<void> {
    const onDamage = (damage: Error): void =>
      this.feed.publish({ kind: 'problem', code: 'SESSION_DAMAGED', message: damage.message })
    for await (const events of this.source.store.read(this.id, { from: told.nextSeq, onDamage })) {
      for (const event of events) {
        if (event.type === 'turn/start' && event.seq >= idleAt) return
        told.nextSeq = event.seq + 1
        this.feed.publish({ kind: 'log', event })
      }
    }
  }

  private async publishSubagentEvents(): Promise<void> {
    const ends = await subagentEnds(this.source.db, this.id)
    const seqs = (this.subagentSeqs ??= ends)
    for (const [sessionId, end] of ends) {
      const from = seqs.get(sessionId) ?? 0
      if (from >= end) continue
      for await (const events of this.source.store.read(sessionId, { from, onDamage() {} })) {
        for (const event of events) {
          seqs.set(sessionId, event.seq + 1)
          this.feed.publish({ kind: 'subagent', sessionId, event })
        }
      }
    }
  }

  private async stateIn({ nextSeq, titles, rootId, isHeld, published }: SessionStatus): Promise<LiveState> {
    const live = isHeld ? published?.state : undefined
    if (live && rootId === this.id) {
      // A process id and a forwarded port mean nothing on another machine.
      const { holderPid: _pid, jobs, ...state } = live
      return { ...state, holder: 'elsewhere', jobs: jobs.map(({ id, command }) => ({ id, command })) }
    }
    const version = `${nextSeq} ${isHeld} ${titles}`
    if (this.stored?.version !== version) this.stored = { version, state: await this.source.storedState(this.id) }
    const { isLimited: _isLimited, ...state } = this.stored.state
    return { ...state, asks: live?.asks.filter(({ sessionId }) => sessionId === this.id) ?? [] }
  }
}
