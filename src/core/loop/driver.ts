import type { Context } from '@deepseek-ai/cordis'
import type { Agent, AgentParts, AgentStatus } from '../agent/agent.ts'
import type { Inbox } from '../agent/inbox.ts'
import { createAbortController, withinGrace } from '../../util/cancel.ts'
import { ReinsError } from '../../util/errors.ts'
import type { Awaitable } from '../../util/values.ts'
import type { Message } from '../llm/message.ts'
import type { CallConfig } from '../llm/request.ts'
import { holdService } from '../scope/hold.ts'
import type { CancelCause, InboxTarget } from '../session/events.ts'
import type { Session } from '../session/session.ts'
import type { Runtime } from './runtime.ts'
import { Turn } from './turn.ts'

/** What keeps an agent busy: a run of turns, or a maintenance job. */
interface Activity {
  readonly kind: 'turns' | 'maintenance'
  controller: AbortController
  /** A wake that comes too late for this activity is `latched`, and repeated at its end, unless disposal has `barred` it. */
  wake: 'none' | 'latched' | 'barred'
  /** Whether a cancel has discarded the inbox during the present turn. Claimed input then goes with it. */
  hasClearedInbox: boolean
}

interface Settings {
  readonly maxParallelToolCalls: number
  readonly keepsClaimedInput: boolean
}

/** Decides when turns run. */
export class Driver implements Agent {
  readonly id: string
  readonly options: CallConfig
  readonly session: Session
  readonly inbox: Inbox
  readonly ctx: Context
  private readonly runtime: Runtime
  private readonly disposal: AbortSignal
  private readonly keepsClaimedInput: boolean
  private activity: Activity | undefined
  private readonly idleWaiters: (() => void)[] = []

  constructor({ id, options, session, inbox, ctx, events, disposal }: AgentParts, settings: Settings) {
    const { maxParallelToolCalls, keepsClaimedInput } = settings
    this.keepsClaimedInput = keepsClaimedInput
    this.id = id
    this.options = options
    this.session = session
    this.inbox = inbox
    this.ctx = ctx
    this.disposal = disposal
    const [llm, tools, prompt] = [holdService(ctx, 'llm'), holdService(ctx, 'tools'), holdService(ctx, 'systemPrompt')]
    this.runtime = { agent: this, events, llm, tools, prompt, maxParallelToolCalls, hasLoggedHeader: false }
  }

  get status(): AgentStatus {
    return this.activity?.kind === 'turns' ? 'running' : 'idle'
  }

  get isInMaintenance(): boolean {
    return this.activity?.kind === 'maintenance'
  }

  send(message: Message, target: InboxTarget, wakeup: boolean): void {
    // A cancelled turn has no next step to steer.
    const isTooLate = wakeup && this.activity?.controller.signal.aborted
    this.inbox.append(isTooLate ? 'next-turn' : target, message)
    if (wakeup) this.wake()
  }

  followup(message: Message): void {
    this.send(message, 'next-turn', true)
  }

  steer(message: Message): void {
    this.send(message, 'next-step', true)
  }

  inject(message: Message): void {
    this.send(message, 'next-step', false)
  }

  wake(): void {
    const { activity } = this
    if (this.disposal.aborted) return
    if (!activity) {
      if (this.inbox.hasPending) this.runTurns().catch((error: unknown) => this.runtime.events.report(error))
      else this.wakeOnRelease()
      return
    }
    // Turns that are running, and not cancelled, find the input by themselves.
    const wouldMissIt = activity.kind === 'maintenance' || activity.controller.signal.aborted
    if (wouldMissIt && activity.wake === 'none') activity.wake = 'latched'
  }

  cancel(cause: CancelCause, { keepInbox = false } = {}): void {
    assertCause(cause)
    this.inbox.onRelease = undefined
    if (!keepInbox && this.activity) this.activity.hasClearedInbox = true
    if (!keepInbox) this.inbox.clear()
    const { activity } = this
    if (!activity) return
    if (cause.kind === 'disposed') activity.wake = 'barred'
    else if (!keepInbox && activity.wake === 'latched') activity.wake = 'none'
    activity.controller.abort(cause)
  }

  runMaintenance<T>(job: (signal: AbortSignal) => Awaitable<T>): Promise<T> {
    if (this.disposal.aborted) throw new ReinsError('SESSION_CLOSED', `agent ${this.id} is disposed of`)
    if (this.activity) throw new ReinsError('AGENT_BUSY', `agent ${this.id} is busy; wait for whenIdle()`)
    const { signal } = this.begin('maintenance').controller
    this.announce('maintenance')
    const run = async (): Promise<T> => withinGrace(job(signal), signal)
    return run().finally(() => this.end())
  }

  async whenIdle(): Promise<void> {
    while (this.activity) await new Promise<void>((resolve) => this.idleWaiters.push(resolve))
  }

  /** No `await` lies between a turn's end and the next turn or idleness, so no wake can fall between them. */
  private async runTurns(): Promise<void> {
    const activity = this.begin('turns')
    this.inbox.onRelease = undefined
    this.announce('turns')
    try {
      for (;;) {
        const turn = new Turn(this.runtime, activity.controller.signal)
        turn.open()
        await turn.run()
        if (turn.wasCutShort && this.mayKeepClaimed(activity)) this.inbox.unclaim()
        turn.close()
        if (!turn.ranToItsEnd) break
        if (!this.inbox.hasPending) return this.wakeOnRelease()
        activity.controller = createAbortController()
      }
    } finally {
      this.end()
    }
  }

  /** Input that would have run but for a hold runs when that ends. Input that was parked stays parked. */
  private wakeOnRelease(): void {
    this.inbox.onRelease = this.inbox.holds.size > 0 ? () => this.wake() : undefined
  }

  private mayKeepClaimed({ hasClearedInbox }: Activity): boolean {
    return !hasClearedInbox && (this.keepsClaimedInput || this.disposal.aborted)
  }

  private begin(kind: Activity['kind']): Activity {
    return (this.activity = { kind, controller: createAbortController(), wake: 'none', hasClearedInbox: false })
  }

  private end(): void {
    const ended = this.activity
    this.activity = undefined
    if (ended) this.announce(ended.kind)
    if (ended?.wake === 'latched') this.wake()
    for (const resolve of this.idleWaiters.splice(0)) resolve()
  }

  /** Tells observers that an activity of this kind has begun or ended. */
  private announce(kind: Activity['kind']): void {
    const { events } = this.runtime
    if (kind === 'turns') events.emit('agent/status', { agent: this, status: this.status })
    else events.emit('agent/maintenance', { agent: this, isRunning: this.isInMaintenance })
  }
}

/** The cause is logged in `turn/end`, which must not fail, so it is checked at once. */
function assertCause(cause: CancelCause): void {
  if (!JSON.stringify(cause)?.includes('"kind"'))
    throw new TypeError("a cancel needs a cause, such as { kind: 'user' }")
}
