import { once } from 'node:events'
import { setImmediate as nextTick } from 'node:timers/promises'
import { markOutlivesTurns } from '../../core/agent/family.ts'
import {
  type Agent,
  type AgentHandle,
  rootOf,
  type SessionEvent,
  type SessionStore,
  type SnapshotService,
} from '../../core/index.ts'
import type * as Protocol from '../../protocol/client.ts'
import { ReinsError } from '../../util/errors.ts'
import { redact } from '../../util/secrets.ts'
import { SerialQueue } from '../../util/serial.ts'
import type { Awaitable } from '../../util/values.ts'
import { Asks, redactAnswer } from './asks.ts'
import { carryOn } from './carry-on.ts'
import { UserCommands } from './commands.ts'
import { Feed } from './feed.ts'
import { assertHoldable, describeCommands, type Holder } from './holder.ts'
import { Holds } from './holds.ts'
import * as input from './input.ts'
import { LiveSession } from './live-session.ts'
import { MessageIds } from './message-ids.ts'
import { Rewinder } from './rewinder.ts'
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

/**
 * A session in the process that has its lease. Every action of every client ends here, whichever transport it took.
 * Actions change the agent one at a time, in order, and then wait for the disk together.
 */
export class SessionHost implements Holder {
  readonly id: string
  readonly agent: Agent
  readonly store: SessionStore
  readonly asks = new Asks(() => this.live.publishState())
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
  private readonly handle: AgentHandle
  private readonly options: HostOptions
  private readonly queue = new SerialQueue()
  private readonly messageIds: MessageIds
  private readonly userCommands: UserCommands
  private readonly holds: Holds
  private readonly live: LiveSession
  private readonly rewinder: Rewinder
  private closing: Promise<void> | undefined

  constructor(handle: AgentHandle, options: HostOptions) {
    const { agent } = handle
    this.id = agent.id
    this.agent = agent
    this.handle = handle
    this.options = options
    this.store = agent.ctx.sessions.store
    this.feed = new Feed(this)
    this.messageIds = new MessageIds(this.store, this.id)
    this.userCommands = new UserCommands(agent, options.home, () => this.live.publishState())
    this.holds = new Holds(agent, () => this.live.showHolds())
    this.rewinder = new Rewinder(agent, this.store, options.home, () => this.activity !== 'open')
    this.live = new LiveSession(agent, options, {
      asks: () => this.asks.of(this.id),
      runsCommand: () => this.userCommands.isBusy,
      publish: (update) => this.publish(update),
      publishForSubagent: (id, update) => this.onSubagentUpdate(id, update),
    })
    for (const event of options.opening) this.messageIds.observe(event)
    if (options.canAsk) this.asks.serve(agent)
    if (!options.waitsForSubagents) markOutlivesTurns(agent)
  }

  get state(): Protocol.LiveState {
    return this.live.state
  }

  get opening(): readonly SessionEvent[] {
    return this.live.opening
  }

  get isEmpty(): boolean {
    return this.live.isEmpty
  }

  get activity(): 'asking' | 'running' | 'open' {
    if (this.asks.of(this.id).length > 0) return 'asking'
    return this.live.isBusy || this.live.hasRunningSubagent ? 'running' : 'open'
  }

  /** Whether letting the session go now would stop nothing but background jobs, and disturb no other process. */
  get isUnused(): boolean {
    return this.activity === 'open' && this.queue.isIdle && this.connections.size === 0 && this.holds.isEmpty
  }

  get hasJobs(): boolean {
    return this.live.jobs.length > 0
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
    this.live.warn(text)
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
      // During maintenance, such as a setup or a compaction, the turn begins by itself afterwards.
      const isRunning = agent.status === 'running' || (wakes && agent.isInMaintenance === true)
      return { id: message.id, isRepeat: false, isRunning }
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
      const wasRunning = this.live.isBusy || shell !== undefined
      const unsent = keepInbox ? [] : agent.inbox.withdraw(input.isFromPerson)
      if (agent.status === 'running') this.rewinder.stopping = this.whenStopped(agent.session.lastTurn)
      input.stopKeepingInput(agent, keepInbox === true)
      this.live.checkWatchers()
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
    const { agent } = this
    const isHeldUp = (): boolean => agent.inbox.awaitsRelease && !this.closing
    await this.queue.drained()
    await agent.whenIdle()
    // The caller's own prompt may wait behind a message that someone is editing.
    while (isHeldUp()) {
      await this.live.until(() => !isHeldUp())
      await agent.whenIdle()
    }
  }

  async rewind(options: Protocol.RewindOptions): Promise<Protocol.RewindResult> {
    this.assertOpen()
    return this.queue.run(() => this.rewinder.rewind(options))
  }

  restore(options: Protocol.RewindOptions): Promise<Protocol.RewindResult> {
    return this.rewind(options)
  }

  diff(options: Protocol.DiffOptions): Promise<Protocol.DiffResult> {
    return this.rewinder.diff(options)
  }

  /** Completes a rewind that the last holder was killed in. Call it before any action. */
  finishRewind(): Promise<void> {
    return this.rewinder.finish()
  }

  async rename(title: string): Promise<{ title: string }> {
    this.assertOpen()
    return this.queue.run(async () => {
      await this.flush()
      this.live.setTitle(await this.store.rename(this.id, this.redact(title)))
      return { title: this.live.title }
    })
  }

  snapshots(): Promise<SnapshotService> {
    return this.rewinder.snapshots()
  }

  /** Keeps the agent from taking another step, and resolves once `close` would cut no step short, or `signal` aborts. */
  async pause(signal?: AbortSignal): Promise<void> {
    const { agent, live } = this
    let isPaused = false
    const check = (): void => live.checkWatchers()
    if (!this.closing)
      agent.ctx.on(
        'agent/pre-step',
        async (step, next) => {
          if (step.agent !== agent) return next()
          isPaused = true
          check()
          if (!step.signal.aborted) await once(step.signal, 'abort')
          throw step.signal.reason
        },
        { prepend: true },
      )
    signal?.addEventListener('abort', check)
    await live.until(
      () => isPaused || !live.isBusy || this.activity === 'asking' || this.isClosing || signal?.aborted === true,
    )
    signal?.removeEventListener('abort', check)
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
        this.live.checkWatchers()
        this.feed.publish({ kind: 'end', cause: 'closed', message: 'its holder has let the session go' })
        await Promise.all(Array.from(this.connections, (disconnect) => disconnect()))
      }
    }
    return (this.closing ??= stop())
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
  private whenStopped(turn: number): Promise<void> {
    const { agent, live } = this
    return live.until(() => agent.session.lastTurn !== turn || (agent.status === 'idle' && !live.hasRunningSubagent))
  }

  private async settle(): Promise<void> {
    await this.flush()
    if (this.live.title !== '' || this.isEmpty) return
    // Until a person gives one, the title comes from the first prompt.
    const info = await this.store.info(this.id)
    this.live.setTitle(this.live.title || (info?.title ?? ''))
  }

  private redact(text: string): string {
    return redact(text, this.agent.ctx.llm.secrets())
  }

  private publish(update: Protocol.SessionUpdate): void {
    if (update.kind === 'log') this.messageIds.observe(update.event)
    if (update.kind === 'state') this.onUse()
    this.onUpdate(update)
    this.feed.publish(update)
  }
}
