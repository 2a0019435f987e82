import type { Agent, LiveState, SessionClient, SessionUpdate, Subscription } from 'reins'
import type { Claim, OpenOrder } from '../orders/claim.ts'
import { OrderRunner } from './order-runner.ts'
import { StatePublisher } from './state-publisher.ts'

interface HoldOptions {
  readonly claim: Claim
  readonly client: SessionClient
  readonly agent: Agent
  readonly broken: AbortController
  /** Hears an order to let the session go. */
  readonly onRelease: (order: OpenOrder) => void
  readonly saveFiles: () => Promise<void>
}

/** A session that this worker has open, joined to the database: orders come in, and its live state goes out. */
export class HeldSession {
  /** Resolves once there is something to cancel: a turn, or a task's `setup`. */
  readonly running: Promise<void>
  /** Whether any order has reached it. */
  hasHadOrders = false
  private readonly options: HoldOptions
  private readonly orders: OrderRunner
  private readonly publisher: StatePublisher
  private subscription: Subscription | undefined
  private state: LiveState | undefined
  private hasRunningSubagent = false
  private usedAt = performance.now()
  private takesOrders = false
  private onRunning!: () => void

  constructor(options: HoldOptions) {
    const { claim, client, agent, broken, onRelease, saveFiles } = options
    const { session, ctx } = agent
    const { llm } = ctx
    this.options = options
    this.running = new Promise((resolve) => (this.onRunning = resolve))
    this.publisher = new StatePublisher(claim, session, this.fail)
    this.orders = new OrderRunner({
      claim,
      client,
      broken: broken.signal,
      onFailure: this.fail,
      saveFiles,
      secrets: () => llm.secrets(),
      published: () => session.flush().then(() => this.publisher.written()),
      onOrder: (order) => {
        this.usedAt = performance.now()
        this.hasHadOrders = true
        if (order.method === 'release') onRelease(order)
      },
    })
  }

  /** Whether letting go now would cut something short, background jobs aside. */
  get isBusy(): boolean {
    const { isBusy = true, asks = [], inbox = [] } = this.state ?? {}
    return isBusy || asks.length > 0 || inbox.some(({ isHeld }) => isHeld) || this.hasRunningSubagent
  }

  /** Whether a step is under way that will end by itself. */
  get isInStep(): boolean {
    return this.state?.status === 'running' && this.state.asks.length === 0
  }

  get hasJobs(): boolean {
    return Boolean(this.state?.jobs.length)
  }

  get idleMs(): number {
    return this.isBusy || !this.orders.isIdle ? 0 : performance.now() - this.usedAt
  }

  async publish(): Promise<void> {
    this.subscription = await this.options.client.events('now', (update) => this.observe(update))
  }

  takeOrders(): void {
    this.takesOrders = true
    this.orders.look()
  }

  /** Call it when an order may have come. */
  look(): void {
    if (this.takesOrders) this.orders.look()
  }

  stopTakingOrders(): Promise<void> {
    return this.orders.close()
  }

  /** Call it once the session has been let go. After it, nothing more is written. */
  async close(): Promise<void> {
    this.subscription?.close()
    await this.orders.close()
    await this.orders.ended()
    await this.publisher.written()
  }

  private readonly fail = (error: unknown): void => this.options.broken.abort(error)

  private observe(update: SessionUpdate): void {
    if (update.kind === 'log') {
      const { event } = update
      if (event.type === 'turn/start') this.options.claim.setStopped(false).catch(this.fail)
      if (event.type === 'subagent/list')
        this.hasRunningSubagent = event.data.children.some(({ status }) => status === 'running')
    }
    if (update.kind === 'state') {
      // This one is of a session that has been let go. The drive says so itself, once its lease is free.
      if (update.state.holder !== 'here') return
      this.state = update.state
      this.usedAt = performance.now()
      if (update.state.isBusy) this.onRunning()
    }
    this.publisher.take(update)
  }
}
