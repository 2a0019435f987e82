import { withinGrace } from '../../util/cancel.ts'
import type { Dispatcher } from '../scope/dispatcher.ts'
import { ReinsError } from '../../util/errors.ts'
import { deepFreeze } from '../../util/values.ts'
import type { Message } from '../llm/message.ts'
import type {
  ClaimedMessage,
  InboxTarget,
  RequestContext,
  RequestHeader,
  SessionEvent,
  SessionEvents,
} from './events.ts'
import { Fold, type StateDefinition } from './plugin-state.ts'
import type { Queue } from './queue.ts'
import { assertApplicable } from './shapes.ts'
import type { SessionState } from './state.ts'
import type { SessionHeader, SessionStore, SessionWriter } from './store.ts'

/** An open, append-only log. It keeps the state that its events add up to, and sends the events to the store. */
export class Session {
  readonly id: string
  /** The workspace: the absolute path that tools work in. */
  readonly cwd: string
  private readonly current: SessionState
  private readonly writer: SessionWriter
  private readonly events: Dispatcher
  private readonly onClose: () => void
  /** One list for each state that is being read from the store, of the events that were appended meanwhile. */
  private readonly backlogs = new Set<SessionEvent[]>()
  private closing: Promise<void> | undefined

  /** @internal */
  constructor(
    header: SessionHeader,
    state: SessionState,
    writer: SessionWriter,
    events: Dispatcher,
    onClose: () => void,
  ) {
    this.id = header.id
    this.cwd = (state.marks.latest['session/moved'] as SessionEvents['session/moved'] | undefined)?.to ?? header.cwd
    this.current = state
    this.writer = writer
    this.events = events
    this.onClose = onClose
  }

  /** The seq that the next event will get. */
  get nextSeq(): number {
    return this.current.marks.nextSeq
  }

  /** The number of the last turn that started, or 0. */
  get lastTurn(): number {
    return this.current.marks.lastTurn
  }

  /** The last one logged. With `deriveMessages()` it makes up a request. */
  get requestHeader(): RequestHeader | undefined {
    return this.current.marks.requestHeader
  }

  /** The last one logged. */
  get requestContext(): RequestContext | undefined {
    return this.current.marks.requestContext
  }

  /** The history that a model sees, with every tool call paired with a result. */
  deriveMessages(): readonly Message[] {
    return this.current.history.list()
  }

  /** A plugin's newest message that is still in history. It tells the plugin when compaction has removed it. */
  latestMessageFrom(plugin: string): Message | undefined {
    return this.current.history.latestFrom(plugin)
  }

  /** The data of the newest event of a plugin's own type, however long ago. A rewind doesn't change it. */
  latest<Type extends keyof SessionEvents>(type: Type): SessionEvents[Type] | undefined {
    return this.current.marks.latest[type] as SessionEvents[Type] | undefined
  }

  /** Whether the last turn that took a step ended in any way but `completed`. */
  get isUnfinished(): boolean {
    return this.current.marks.isUnfinished
  }

  /** The last time that history was changed and not just added to, as by a compaction or a rewind. */
  get lastRewrite(): { readonly seq: number; readonly plugin?: string } | undefined {
    return this.current.marks.lastRewrite
  }

  /** @internal */
  queue(target: InboxTarget): Queue {
    return this.current.queues[target]
  }

  /** @internal Others read `agent.inbox.claimed`. */
  get claimed(): ReadonlyMap<string, ClaimedMessage> {
    return this.current.claimed
  }

  /** The present value of a plugin's state, which `ctx.sessions.addState()` must have been given. */
  state<Value>({ name }: StateDefinition<Value>): Value {
    const fold = this.current.folds.get(name)
    if (!fold) throw new ReinsError('UNKNOWN_STATE', `the state "${name}" needs: await ctx.sessions.addState()`)
    return fold.value as Value
  }

  /** @internal Starts to keep a state that this session lacks. Earlier events that bear on it are read from `store`. */
  async addState(definition: StateDefinition, store: SessionStore): Promise<void> {
    const { folds, marks } = this.current
    const known = folds.get(definition.name)
    if (known?.definition === definition) return
    // The plugin was loaded again, so the value stays and its new code takes over.
    if (known) return folds.add(Object.assign(known, { definition }))
    if (!this.current.mayHaveSeen(definition.events)) return folds.add(new Fold(definition, marks.lastTurn))

    const fold = new Fold(definition)
    const [end, meanwhile] = [marks.nextSeq, new Array<SessionEvent>()]
    this.backlogs.add(meanwhile)
    try {
      await this.writer.flush()
      for await (const events of store.read(this.id, { types: fold.types })) {
        for (const event of events) if (event.seq < end) fold.apply(event)
      }
    } finally {
      this.backlogs.delete(meanwhile)
    }
    for (const event of meanwhile) fold.apply(event)
    folds.add(fold)
    this.current.outdateCheckpoint()
  }

  /**
   * Logs an event, freezing its data, and publishes it as `session/event`.
   *
   * @example
   * agent.session.append('plugin/notice', { plugin: 'lint', text: 'three files need formatting' })
   */
  append<Type extends keyof SessionEvents>(type: Type, data: SessionEvents[Type]): void {
    if (this.closing) throw new ReinsError('SESSION_CLOSED', `session ${this.id} is closed`)
    const event = deepFreeze({ type, seq: this.current.marks.nextSeq, time: Date.now(), data }) as SessionEvent
    assertApplicable(event, this.current)
    this.writer.append(event)
    this.current.apply(event)
    for (const backlog of this.backlogs) backlog.push(event)
    if (type === 'step/end' || type === 'turn/end') this.checkpoint('working')
    this.events.emit('session/event', this, event)
  }

  /** @internal Call it before the session has an agent, since plugins keep the folder that they first see. */
  moveTo(cwd: string): void {
    if (cwd === this.cwd) return
    this.append('session/moved', { from: this.cwd, to: cwd })
    Object.assign(this, { cwd })
  }

  /** The durability barrier: resolves once the store and every `session/flush` listener have all events so far. */
  async flush(): Promise<void> {
    await this.writer.flush()
    await this.events.serial('session/flush', this)
  }

  /** @internal */
  close(): Promise<void> {
    this.onClose()
    if (!this.closing && !this.current.marks.isTurnOpen) this.checkpoint('closing')
    // Listeners get their last flush, but one that hangs must not keep the session locked.
    this.closing ??= withinGrace(this.events.serial('session/flush', this), AbortSignal.abort()).finally(() =>
      this.writer.close(),
    )
    return this.closing
  }

  private checkpoint(when: 'working' | 'closing'): void {
    if (this.current.isWorthSaving(when)) this.writer.checkpoint?.(this.current.save())
  }
}
