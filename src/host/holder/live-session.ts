import { type Agent, currentModelOf, isBusy, rootOf, type SessionEvent } from '../../core/index.ts'
import type { Listener } from '../../core/scope/dispatcher.ts'
import { eventsOf } from '../../core/scope/scope.ts'
import { TurnOutcomeTracker } from '../../core/session/outcome.ts'
import type { LiveState, OpenAsk, SessionUpdate } from '../../protocol/client.ts'
import { stated } from '../../util/values.ts'
import { WaitingList } from './waiting-list.ts'

/** What the live state needs of its host. */
interface LiveHost {
  asks(): readonly OpenAsk[]
  /** Whether a slash command or a `!command` is running. */
  runsCommand(): boolean
  publish(update: SessionUpdate): void
  publishForSubagent(sessionId: string, update: SessionUpdate): void
}

/** The events that can change a `LiveState`. All others are passed on and no more. */
const STATE_EVENTS = new Set<SessionEvent['type']>([
  'agent/inbox/spliced',
  'turn/start',
  'turn/end',
  'model/selected',
  'request/context',
  'permissions/state',
  'jobs/running',
  'subagent/list',
  'session/rewound',
])
const MAX_OPENING_EVENTS = 256
const MAX_WARNINGS = 20

/** Listens to an agent, keeps its `LiveState`, and turns all that happens into updates for clients. */
export class LiveSession {
  /** The first events since the session was opened, so that a client that comes at once need not read the store. */
  readonly opening: SessionEvent[]
  /** These two are not read from the log, which may tell of work that ended with an earlier process. */
  jobs: LiveState['jobs'] = []
  hasRunningSubagent = false
  title: string
  private readonly agent: Agent
  private readonly host: LiveHost
  private readonly outcomes = new TurnOutcomeTracker()
  private readonly waiting: WaitingList
  private readonly watchers = new Set<() => void>()
  private warnings: readonly string[] = []

  constructor(agent: Agent, start: { title: string; opening: readonly SessionEvent[] }, host: LiveHost) {
    this.agent = agent
    this.host = host
    this.title = start.title
    this.opening = [...start.opening]
    this.waiting = new WaitingList((target) => agent.session.queue(target).list())
    this.listen()
  }

  get state(): LiveState {
    const { agent } = this
    const { session, ctx } = agent
    return {
      holder: 'here',
      holderPid: process.pid,
      status: agent.status,
      isBusy: this.isBusy,
      cwd: session.cwd,
      title: this.title,
      mode: session.latest('permissions/state')?.mode ?? 'workspace',
      model: currentModelOf(agent),
      inbox: this.waiting.messages,
      isUnfinished: session.isUnfinished,
      isEmpty: this.isEmpty,
      jobs: this.jobs,
      asks: this.host.asks(),
      warnings: this.warnings,
      ...stated({
        standsInFor: session.latest('model/selected')?.standsInFor,
        contextWindow: session.requestContext?.contextWindow,
        stallSeconds: ctx.get('models')?.stallSeconds,
        outcome: this.outcomes.last,
      }),
    }
  }

  get isBusy(): boolean {
    return isBusy(this.agent) || this.host.runsCommand()
  }

  get isEmpty(): boolean {
    const { session } = this.agent
    return session.lastTurn === 0 && this.waiting.messages.length === 0 && !session.latest('subagent/list')
  }

  warn(text: string): void {
    if (this.warnings.includes(text)) return
    this.warnings = [...this.warnings, text].slice(-MAX_WARNINGS)
    this.publishState()
  }

  setTitle(title: string): void {
    this.title = title
    this.publishState()
  }

  /** Call it when a message has been held or let go. */
  showHolds(): void {
    this.waiting.markHeld(this.agent.inbox.holds)
    this.publishState()
  }

  /** Resolves once `isReached` holds, which is tried now and at each change of state. */
  until(isReached: () => boolean): Promise<void> {
    return new Promise((resolve) => {
      const watcher = (): void => {
        if (!isReached()) return
        this.watchers.delete(watcher)
        resolve()
      }
      this.watchers.add(watcher)
      watcher()
    })
  }

  publishState(): void {
    this.host.publish({ kind: 'state', state: this.state })
    this.checkWatchers()
  }

  /** Call it after a change that `until` may wait for, and that the state doesn't show. */
  checkWatchers(): void {
    for (const watcher of this.watchers) watcher()
  }

  private listen(): void {
    const { agent, host } = this
    const { ctx } = agent
    const onEvent = (_session: unknown, event: SessionEvent): void => {
      if (this.opening.length < MAX_OPENING_EVENTS) this.opening.push(event)
      if (event.type === 'agent/inbox/spliced') this.waiting.splice(event.data, agent.inbox.holds)
      if (event.type === 'jobs/running') this.jobs = event.data.jobs
      if (event.type === 'subagent/list')
        this.hasRunningSubagent = event.data.children.some(({ status }) => status === 'running')
      this.outcomes.observe(event)
      host.publish({ kind: 'log', event })
      if (STATE_EVENTS.has(event.type)) this.publishState()
    }
    // Unlike `ctx.on()`, this puts no proxy around a listener that every chunk of every reply calls.
    ctx.effect(() => eventsOf(ctx).add('session/event', onEvent as Listener, false))
    ctx.on('agent/status', () => this.publishState())
    ctx.on('agent/maintenance', () => this.publishState())
    ctx.on('tools/output', ({ callId }, text) => host.publish({ kind: 'output', callId, text }))
    ctx.on('agent/created', ({ agent: child }) => this.listenToSubagent(child), { global: true })
  }

  private listenToSubagent(child: Agent): void {
    const { agent, host } = this
    if (child === agent || rootOf(child) !== agent) return
    child.ctx.on('session/event', (_session, event) => {
      host.publish({ kind: 'subagent', sessionId: child.id, event })
      host.publishForSubagent(child.id, { kind: 'log', event })
    })
    child.ctx.on('tools/output', ({ callId }, text) =>
      host.publishForSubagent(child.id, { kind: 'output', callId, text }),
    )
  }
}
