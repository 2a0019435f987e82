// Gives orders to whichever worker holds a session, and waits for their results.
import { type Client, WorkflowNotFoundError } from '@temporalio/client'
import { ReinsError } from 'reins'
import type { Database } from '../database/database.ts'
import { messageOf } from '../database/errors.ts'
import { liveStateOf } from '../orders/live.ts'
import { type Order, placeOrder, resultOf, withdrawOrder } from '../orders/orders.ts'
import { poke } from '../orders/poke.ts'
import { CHANNELS } from '../database/orders-schema.ts'
import { sessionWorkflowId } from '../orders/session-contract.ts'
import { hasWorkLeft } from './queries.ts'

export interface DispatcherOptions {
  readonly db: Database
  readonly temporal: Client
  readonly taskQueue: string
  /** How long an order waits while no worker has begun to drive its session. */
  readonly patienceMs: number
}

export interface PlacedOrder {
  readonly id: string
  readonly sessionId: string
  readonly order: Order
}

/** A notice can be lost, so a result is also looked for this often. */
const POLL_MS = 1000
const TEMPORAL_TIMEOUT_MS = 5000
/** Values of Temporal's `PendingActivityState` and `TaskQueueType`. */
const ACTIVITY_SCHEDULED = 1
const WORKFLOW_QUEUE = 1

export class Dispatcher {
  private readonly options: DispatcherOptions
  /** Ends the sleep of whoever waits for an order, by its id. */
  private readonly sleepers = new Map<string, () => void>()
  private readonly stopListening: () => void

  constructor(options: DispatcherOptions) {
    this.options = options
    this.stopListening = options.db.listen(CHANNELS.results, (orderId) => {
      if (orderId !== undefined) this.sleepers.get(orderId)?.()
      else for (const wake of this.sleepers.values()) wake()
    })
  }

  /** Resolves once the order is durable. */
  async place(sessionId: string, order: Order): Promise<PlacedOrder> {
    const { db, temporal, taskQueue } = this.options
    const id = await placeOrder(db, sessionId, order)
    // A holder hears of it from the database. If Temporal is away, the workers' sweep finds the order later.
    if (!(await liveStateOf(db, sessionId)))
      await this.withDeadline(() => poke(temporal, taskQueue, sessionId)).catch(() => {})
    return { id, sessionId, order }
  }

  /** The holder's result, or its error with the same code. It rejects with `NO_WORKER` if no worker comes. */
  async result<Result>(placed: PlacedOrder, signal: AbortSignal): Promise<Result> {
    let wake = (): void => {}
    const onAbort = (): void => wake()
    signal.addEventListener('abort', onAbort)
    const checkWorker = this.workerCheck(placed.sessionId)
    try {
      for (let absence: string | undefined; ; absence = await checkWorker()) {
        // The sleep starts before the query, so that a notice in between is not missed.
        const sleep = new Promise<void>((resolve) => {
          const timer = setTimeout(resolve, POLL_MS)
          wake = () => resolve(clearTimeout(timer))
          this.sleepers.set(placed.id, wake)
        })
        signal.throwIfAborted()
        const result = await resultOf(this.options.db, placed.id)
        if (result && 'error' in result) throw new ReinsError(result.error.code, result.error.message)
        if (result) return result.value as Result
        if (absence !== undefined) throw await this.giveUp(placed, absence)
        await sleep
      }
    } finally {
      wake()
      this.sleepers.delete(placed.id)
      signal.removeEventListener('abort', onAbort)
    }
  }

  /** Whether a worker is due to take the session. A workflow alone doesn't tell: it takes a worker to end one. */
  async isDriveDue(sessionId: string): Promise<boolean> {
    if (!(await hasWorkLeft(this.options.db, sessionId))) return false
    return (await this.driveOf(sessionId).catch(() => 'unknown')) !== 'none'
  }

  /** `waiting` means that the session has work that no worker has begun, as between one drive and the next. */
  private async driveOf(sessionId: string): Promise<'none' | 'waiting' | 'running'> {
    const handle = this.options.temporal.workflow.getHandle(sessionWorkflowId(sessionId))
    try {
      const { status, raw } = await this.withDeadline(() => handle.describe())
      if (status.name !== 'RUNNING') return 'none'
      return raw.pendingActivities?.some(({ state }) => Number(state) !== ACTIVITY_SCHEDULED) ? 'running' : 'waiting'
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return 'none'
      throw new ReinsError('NO_WORKER', `Temporal does not answer (${messageOf(error)})`, { cause: error })
    }
  }

  /** Gives a function to call during a wait for a worker. It returns why to wait no longer, once there is a reason. */
  workerCheck(sessionId: string): () => Promise<string | undefined> {
    const { taskQueue, patienceMs } = this.options
    let [lastCheck, lastDriven] = [Date.now(), Date.now()]
    return async () => {
      if (Date.now() - lastCheck < POLL_MS) return undefined
      lastCheck = Date.now()
      const isLate = lastCheck - lastDriven >= patienceMs
      try {
        if ((await this.hasLiveHolder(sessionId)) || (await this.driveOf(sessionId)) === 'running') {
          lastDriven = Date.now()
          return undefined
        }
        // Temporal forgets its pollers when it restarts, and they take a moment to come back.
        if ((isLate || lastCheck - lastDriven >= 3 * POLL_MS) && !(await this.hasPollers()))
          return `no worker is running on the task queue "${taskQueue}". Start one with "reins-fleet worker"`
        return isLate
          ? `no worker took the session in ${Math.ceil(patienceMs / 1000)} s: all are busy, or have stopped. Start another with "reins-fleet worker"`
          : undefined
      } catch (error) {
        return isLate ? messageOf(error) : undefined
      }
    }
  }

  close(): void {
    this.stopListening()
  }

  /** A message and a stop are kept. Anything else would surprise the person if it happened much later. */
  private async giveUp({ id, sessionId, order }: PlacedOrder, absence: string): Promise<ReinsError> {
    const failure = (outcome: string): ReinsError => new ReinsError('NO_WORKER', `${absence}. ${outcome}`)
    const { db } = this.options
    if (order.method === 'send') return failure('Your message is kept, and runs once a worker is there')
    if (!(await withdrawOrder(db, id))) return failure('A worker had begun this, and it may still take effect')
    if (order.method !== 'cancel') return failure('Nothing was changed')
    // Nobody would be there to take the waiting messages back.
    await placeOrder(db, sessionId, { method: 'cancel', args: [{ ...(order.args[0] as object), keepInbox: true }] })
    return failure('The stop is kept, and takes effect once a worker is there')
  }

  /** A holder goes on with its orders while Temporal is away. */
  private async hasLiveHolder(sessionId: string): Promise<boolean> {
    const sql = 'SELECT FROM sessions WHERE id = $1 AND held_until > now()'
    return (await this.options.db.query(sql, [sessionId])).rowCount === 1
  }

  private async hasPollers(): Promise<boolean> {
    const { temporal, taskQueue } = this.options
    const request = {
      namespace: temporal.options.namespace,
      taskQueue: { name: taskQueue },
      taskQueueType: WORKFLOW_QUEUE,
    }
    const { pollers } = await this.withDeadline(() => temporal.workflowService.describeTaskQueue(request))
    return pollers.length > 0
  }

  private withDeadline<T>(call: () => Promise<T>): Promise<T> {
    return this.options.temporal.withDeadline(Date.now() + TEMPORAL_TIMEOUT_MS, call)
  }
}
