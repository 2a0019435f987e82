import { setImmediate as nextTick, setTimeout as delay } from 'node:timers/promises'
import { markOutlivesTurns } from '../../core/agent/family.ts'
import {
  type Agent,
  type AgentHandle,
  currentModelOf,
  isBusy,
  rootOf,
  type SessionEvent,
  type SessionStore,
  type SnapshotService,
} from '../../core/index.ts'
import type { Listener } from '../../core/scope/dispatcher.ts'
import { eventsOf } from '../../core/scope/scope.ts'
import { TurnOutcomeTracker } from '../../core/session/outcome.ts'
import type * as Protocol from '../../protocol/client.ts'
import { ReinsError } from '../../util/errors.ts'
import { redact } from '../../util/secrets.ts'
import { SerialQueue } from '../../util/serial.ts'
import { type Awaitable, stated } from '../../util/values.ts'
import { Asks, redactAnswer } from './asks.ts'
import { carryOn } from './carry-on.ts'
import { UserCommands } from './commands.ts'
import { Feed } from './feed.ts'
import { assertHoldable, describeCommands, type Holder } from './holder.ts'
import { Holds } from './holds.ts'
import * as input from './input.ts'
import { MessageIds } from './message-ids.ts'
import { applySettings } from './settings.ts'

export interface HostOptions {
  readonly home: string
  /** The events that were logged while the session was being opened. */
  readonly opening: readonly SessionEvent[]
  readonly title: string
  readonly canAsk: boolean
  readonly waitsForSubagents: boolean
  /** False for a host that has no model and no tools, and only edits the log. It never wakes its agent. */
  readonly runsTurns: boolean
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
/** How long a rewind waits for cancelled work to stop, and how often it looks. */
const STOP_PATIENCE_MS = 10_000
const STOP_POLL_MS = 10

/**
 * A session in the process that has its lease. Every action of every client ends here, whichever transport it took.
 * Actions change the agent one at a time, in order, and then wait for the disk together.
 */
export class SessionHost implements Holder {
  readonly id: string
  readonly agent: Agent
  readonly store: SessionStore
  readonly asks = new Asks(() => this.publishState())
  /** The subscribers in other processes. */
  readonly feed: Feed
  /** One for each attached process. Each is called, and awaited, once the session has been let go. */
  readonly connections = new Set<() => Promise<void>>()
  /** Hears every update, for the clients of this process. */
  onUpdate: (update: Protocol.SessionUpdate) => void = () => {}
  /** Hears the events and the live output of subagents, for the clients of this process that watch one. */
  onSubagentUpdate: (sessionId: string, update: Protocol.SessionUpdate) => void = () => {}
  /** Hears of each action and each change of state, which are what keep a session from being idle. */
  onUse: () => void = () => {}
  /** The first events since the session was opened, so that a client that comes at once need not read the store. */
  readonly opening: SessionEvent[]
  private readonly handle: AgentHandle
  private readonly options: HostOptions
  private readonly queue = new SerialQueue()
  private readonly outcomes = new TurnOutcomeTracker()
  private readonly messageIds: MessageIds
  private readonly userCommands: UserCommands
  private readonly holds: Holds
  private title: string
  private warnings: readonly string[] = []
  /** These two are not read from the log, which may tell of work that ended with an earlier process. */
  private jobs: Protocol.LiveState['jobs'] = []
  private hasRunningSubagent = false
  private cancelledTurn: number | undefined
  private closing: Promise<void> | undefined

  constructor(handle: AgentHandle, options: HostOptions) {
    const { agent } = handle
    this.id = agent.id
    this.agent = agent
    this.handle = handle
    this.options = options
    this.store = agent.ctx.sessions.store
    this.feed = new Feed(this)
    this.title = options.title
    this.opening = [...options.opening]
    this.messageIds = new MessageIds(this.store, this.id)
    this.userCommands = new UserCommands(agent, options.home, () => this.publishState())
    this.holds = new Holds(agent, () => this.publishState())
    for (const event of options.opening) this.messageIds.observe(event)
    if (options.canAsk) this.asks.serve(agent)
    if (!options.waitsForSubagents) markOutlivesTurns(agent)
    this.observe()
  }

  get state(): Protocol.LiveState {
    const { agent } = this
    const { session, inbox, ctx } = agent
    return {
      holder: 'here',
      holderPid: process.pid,
      status: agent.status,
      isBusy: this.isBusy,
      cwd: session.cwd,
      title: this.title,
      mode: session.latest('permissions/state')?.mode ?? 'workspace',
      model: currentModelOf(agent),
      inbox: (['next-step', 'next-turn'] as const).flatMap((target) =>
        session
          .queue(target)
          .list()
          .map((message) => ({
            ...input.asWaiting(target, message),
            ...(inbox.holds.has(message.id) && { isHeld: true }),
          })),
      ),
      isUnfinished: session.isUnfinished,
      isEmpty: this.isEmpty,
      jobs: this.jobs,
      asks: this.asks.of(this.id),
      warnings: this.warnings,
      ...stated({
        standsInFor: session.latest('model/selected')?.standsInFor,
        contextWindow: session.requestContext?.contextWindow,
        stallSeconds: ctx.get('models')?.stallSeconds,
        outcome: this.outcomes.last,
      }),
    }
  }

  get isEmpty(): boolean {
    const { session, inbox } = this.agent
    return session.lastTurn === 0 && inbox.all.length === 0 && !session.latest('subagent/list')
  }

  get activity(): 'asking' | 'running' | 'open' {
    if (this.asks.of(this.id).length > 0) return 'asking'
    return this.isBusy || this.hasRunningSubagent ? 'running' : 'open'
  }

  /** Whether letting the session go now would stop nothing but background jobs, and disturb no other process. */
  get isUnused(): boolean {
    return this.activity === 'open' && this.queue.isIdle && this.connections.size === 0 && this.holds.isEmpty
  }

  get hasJobs(): boolean {
    return this.jobs.length > 0
  }

  get isClosing(): boolean {
    return this.closing !== undefined
  }

  hasSubagent(id: string): boolean {
    const child = this.agent.ctx.get('agents')?.get(id)
    return child !== undefined && child !== this.agent && rootOf(child) === this.agent
  }

  flush(): Promise<void> {
    return this.agent.session.flush()
  }

  drained(): Promise<void> {
    return this.queue.drained()
  }

  warn(text: string): void {
    if (this.warnings.includes(text)) return
    this.warnings = [...this.warnings, text].slice(-MAX_WARNINGS)
    this.publishState()
  }

  async send(outgoing: Protocol.OutgoingMessage): Promise<Protocol.SendResult> {
    const { agent } = this
    const { id, as } = outgoing
    // A prompt is often about the `!command` before it.
    if (this.userCommands.shell) await this.userCommands.shell.ended
    return this.change(async () => {
      if (id !== undefined && (await this.messageIds.has(id)))
        return { id, isRepeat: true, isRunning: agent.status === 'running' }
      input.assertNotEmpty(outgoing)
      const images = await input.acceptImages(agent, outgoing.images, this.options.runsTurns)
      const message = input.toMessage({ ...outgoing, text: this.redact(outgoing.text) }, images)
      const wakes = this.canWake && as !== 'inject'
      if (as === 'first') agent.inbox.prepend('next-turn', message)
      else agent.send(message, input.targetOf(as, agent.status === 'running'), wakes)
      if (as === 'first' && wakes) agent.wake()
      return { id: message.id, isRepeat: false, isRunning: agent.status === 'running' }
    })
  }

  editInbox(edit: Protocol.InboxChange): Promise<Protocol.InboxChangeResult> {
    const clean = edit.action === 'edit' ? { ...edit, text: this.redact(edit.text) } : edit
    return this.change(() => input.changeInbox(this.agent, clean, this.canWake))
  }

  async hold(hold: Protocol.MessageHold): Promise<void> {
    assertHoldable(hold)
    this.assertOpen()
    await this.queue.run(() => this.holds.set(hold))
  }

  async cancel({ keepInbox, shellOnly }: Protocol.CancelOptions = {}): Promise<Protocol.CancelResult> {
    const { agent } = this
    const { shell } = this.userCommands
    shell?.controller.abort()
    if (shell) await shell.ended
    if (shellOnly) return { wasRunning: shell !== undefined, unsent: [] }
    return this.change(() => {
      const wasRunning = this.isBusy || shell !== undefined
      const unsent = keepInbox ? [] : agent.inbox.withdraw(input.isFromPerson)
      if (agent.status === 'running') this.cancelledTurn = agent.session.lastTurn
      input.stopKeepingInput(agent, keepInbox === true)
      return { wasRunning: this.asks.refuseHosts() || wasRunning, unsent: unsent.map(input.asUnsent) }
    })
  }

  async answer(askId: string, answer: Protocol.AskAnswer): Promise<void> {
    this.asks.answer(
      askId,
      redactAnswer(answer, (text) => this.redact(text)),
    )
    // The call that asked logs the answer once it wakes.
    await nextTick()
    await this.flush()
  }

  async commands(): Promise<Protocol.CommandInfo[]> {
    return describeCommands(this.agent.ctx.commands.list())
  }

  /** A command starts in its turn among the actions but ends outside them, so that a cancel can reach it. */
  async runCommand(
    line: string,
    options: { images?: readonly Protocol.ImageInput[] } = {},
  ): Promise<Protocol.SlashCommandResult> {
    this.assertOpen()
    const { running } = await this.queue.run(async () => {
      const images = await input.acceptImages(this.agent, options.images, this.options.runsTurns)
      return { running: this.userCommands.runSlash(this.redact(line), images) }
    })
    const result = await running
    await this.settle()
    return result
  }

  async runShell(script: string): Promise<Protocol.ShellResult> {
    this.assertOpen()
    const show = (text: string): void => this.publish({ kind: 'shell', text })
    const result = await this.userCommands.runShell(script, this.queue.drained(), show)
    await this.flush()
    return result
  }

  configure(settings: Protocol.SessionSettings): Promise<void> {
    return this.change(() => applySettings(this.agent, settings))
  }

  carryOn(): Promise<{ isRunning: boolean }> {
    return this.change(() => {
      if (!this.canWake)
        throw new ReinsError('USAGE', `nothing is running ${this.id}. Try: reins run --resume ${this.id}`)
      return { isRunning: this.agent.status === 'running' || carryOn(this.agent) }
    })
  }

  async whenIdle(): Promise<void> {
    await this.queue.drained()
    await this.agent.whenIdle()
  }

  /** The session stays open, so its background jobs and its servers live on. */
  async rewind(options: Protocol.RewindOptions): Promise<Protocol.RewindResult> {
    const { agent } = this
    this.assertOpen()
    return this.queue.run(async () => {
      const [{ applyRewind, planRewind }, snapshots] = await Promise.all([import('./rewind.ts'), this.snapshots()])
      const source = { id: this.id, store: this.store, snapshots }
      if (options.dryRun) return this.flush().then(() => planRewind(source, options))
      await this.cancelledWorkStopped()
      if (this.activity !== 'open') throw new ReinsError('AGENT_BUSY', 'the agent is at work; stop it first')
      // As maintenance, so that nothing that wakes the agent meanwhile starts a turn on files that are half restored.
      return agent.runMaintenance(() => this.flush().then(() => applyRewind(source, agent.session, options)))
    })
  }

  restore(options: Protocol.RewindOptions): Promise<Protocol.RewindResult> {
    return this.rewind(options)
  }

  async diff(options: Protocol.DiffOptions): Promise<Protocol.DiffResult> {
    const [{ diffBetween }, snapshots] = await Promise.all([import('./turn-tree.ts'), this.snapshots(), this.flush()])
    return diffBetween({ id: this.id, store: this.store, snapshots }, options)
  }

  /** Completes a rewind that the last holder was killed in. Call it before any action. */
  async finishRewind(): Promise<void> {
    const { agent } = this
    if (agent.session.latest('rewind/progress')?.isDone !== false) return
    await agent.whenIdle()
    await agent.runMaintenance(async () => {
      const [{ finishRewind }, snapshots] = await Promise.all([import('./rewind.ts'), this.snapshots(), this.flush()])
      await finishRewind({ id: this.id, store: this.store, snapshots }, agent.session)
    })
  }

  async rename(title: string): Promise<{ title: string }> {
    this.assertOpen()
    return this.queue.run(async () => {
      await this.flush()
      this.title = await this.store.rename(this.id, this.redact(title))
      this.publishState()
      return { title: this.title }
    })
  }

  /** Earlier snapshots can still be restored while the row `snapshots` is off. */
  async snapshots(): Promise<SnapshotService> {
    return (
      this.agent.ctx.get('snapshots') ??
      (await import('../../plugins/snapshots/service.ts')).snapshotService(this.options)
    )
  }

  /** Stops the agent and gives up the lease. Input that was accepted stays in the log. */
  close(): Promise<void> {
    const stop = async (): Promise<void> => {
      const { shell } = this.userCommands
      shell?.controller.abort()
      this.holds.close()
      this.agent.ctx.commands.cancel(this.agent)
      try {
        if (shell) await shell.ended
        if (!this.queue.isIdle) await this.queue.drained()
        await this.handle.dispose({ keepInbox: true })
      } finally {
        this.feed.publish({ kind: 'end', cause: 'closed', message: 'its holder has let the session go' })
        await Promise.all(Array.from(this.connections, (disconnect) => disconnect()))
      }
    }
    return (this.closing ??= stop())
  }

  private get isBusy(): boolean {
    return isBusy(this.agent) || this.userCommands.isBusy
  }

  private get canWake(): boolean {
    return this.options.runsTurns && !this.closing
  }

  private assertOpen(): void {
    this.onUse()
    if (this.closing) throw new ReinsError('SESSION_CLOSED', `session ${this.id} is closed`)
  }

  /** Runs `job` after the actions before it, and then waits until its effect is durable. */
  private async change<T>(job: () => Awaitable<T>): Promise<T> {
    this.assertOpen()
    const result = await this.queue.run(job)
    await this.settle()
    return result
  }

  /** A cancelled turn takes a moment to stop its calls, and its subagents stop only after its `turn/end`. */
  private async cancelledWorkStopped(): Promise<void> {
    const { session } = this.agent
    const isStopping = (): boolean =>
      this.cancelledTurn === session.lastTurn && (this.agent.status === 'running' || this.hasRunningSubagent)
    for (const deadline = Date.now() + STOP_PATIENCE_MS; isStopping() && Date.now() < deadline;)
      await delay(STOP_POLL_MS)
  }

  private async settle(): Promise<void> {
    await this.flush()
    if (this.title !== '' || this.isEmpty) return
    // Until a person gives one, the title comes from the first prompt.
    const info = await this.store.info(this.id)
    this.title ||= info?.title ?? ''
    this.publishState()
  }

  private redact(text: string): string {
    return redact(text, this.agent.ctx.llm.secrets())
  }

  private observe(): void {
    const { agent } = this
    const { ctx } = agent
    const onEvent = (_session: unknown, event: SessionEvent): void => {
      if (this.opening.length < MAX_OPENING_EVENTS) this.opening.push(event)
      if (event.type === 'jobs/running') this.jobs = event.data.jobs
      if (event.type === 'subagent/list')
        this.hasRunningSubagent = event.data.children.some(({ status }) => status === 'running')
      this.messageIds.observe(event)
      this.outcomes.observe(event)
      this.publish({ kind: 'log', event })
      if (STATE_EVENTS.has(event.type)) this.publishState()
    }
    // Unlike `ctx.on()`, this puts no proxy around a listener that every chunk of every reply calls.
    ctx.effect(() => eventsOf(ctx).add('session/event', onEvent as Listener, false))
    ctx.on('agent/status', () => this.publishState())
    ctx.on('agent/maintenance', () => this.publishState())
    ctx.on('tools/output', ({ callId }, text) => this.publish({ kind: 'output', callId, text }))
    const observeSubagent = ({ agent: child }: { readonly agent: Agent }): void => {
      if (child === agent || rootOf(child) !== agent) return
      child.ctx.on('session/event', (_session, event) => {
        this.publish({ kind: 'subagent', sessionId: child.id, event })
        this.onSubagentUpdate(child.id, { kind: 'log', event })
      })
      child.ctx.on('tools/output', ({ callId }, text) =>
        this.onSubagentUpdate(child.id, { kind: 'output', callId, text }),
      )
    }
    ctx.on('agent/created', observeSubagent, { global: true })
  }

  private publishState(): void {
    this.onUse()
    this.publish({ kind: 'state', state: this.state })
  }

  private publish(update: Protocol.SessionUpdate): void {
    this.onUpdate(update)
    this.feed.publish(update)
  }
}
