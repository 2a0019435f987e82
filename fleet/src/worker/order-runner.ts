import { setImmediate as nextTick } from 'node:timers/promises'
import { callClient, type ClientCall, type SessionClient } from 'reins'
import { codeOf, messageOf } from '../database/errors.ts'
import type { Claim, OpenOrder } from '../orders/claim.ts'
import type { Order, OrderMethod, OrderResult } from '../orders/orders.ts'

/** These take their place in the order, but may last long, so the next order doesn't wait for their end. */
const LONG_METHODS = new Set<OrderMethod>(['runCommand', 'runShell', 'whenIdle'])
/** A second run of these could have a second effect. The others are safe to repeat, `send` because of its id. */
const UNREPEATABLE = new Set<OrderMethod>(['editInbox', 'answer', 'runCommand', 'runShell', 'rewind'])

/** These can change files with no tool call, after which they would be packed. */
const CHANGES_FILES = new Set<OrderMethod>(['runCommand', 'runShell'])

/** A shorter key is a placeholder, such as "none". */
const MIN_KEY_LENGTH = 8

const HOLDER_GONE = {
  code: 'HOLDER_GONE',
  message: 'the worker went away during this action, so it may or may not have taken effect',
}

const optionOf = ({ args }: Order, name: string): unknown => (args[0] as Record<string, unknown> | null)?.[name]

export const stopsWork = (order: Order): boolean =>
  order.method === 'release' || (order.method === 'cancel' && optionOf(order, 'shellOnly') !== true)

const startsWork = (order: Order): boolean =>
  order.method === 'carryOn' || (order.method === 'send' && optionOf(order, 'as') !== 'inject')

interface RunnerOptions {
  readonly claim: Claim
  readonly client: SessionClient
  /** Resolves once clients can see the state that the last action led to. */
  readonly published: () => Promise<void>
  readonly saveFiles: () => Promise<void>
  /** The model keys, which an error must not quote back. */
  readonly secrets: () => readonly string[]
  /** Hears each order that begins. */
  readonly onOrder: (order: OpenOrder) => void
  /** Once this aborts, no more results are written. */
  readonly broken: AbortSignal
  readonly onFailure: (error: unknown) => void
}

/** Runs a session's orders on its local client, oldest first, and writes their results back. */
export class OrderRunner {
  private readonly options: RunnerOptions
  /** The orders that have begun and not ended, by id. */
  private readonly running = new Map<string, { readonly order: Order; readonly ended: Promise<void> }>()
  private reading: Promise<void> = Promise.resolve()
  private isQueued = false
  /** Whether the last look found no order. */
  private isCaughtUp = false
  private isClosed = false

  constructor(options: RunnerOptions) {
    this.options = options
  }

  get isIdle(): boolean {
    return this.isCaughtUp && this.running.size === 0
  }

  /** Reads the orders that wait, and runs them. */
  look(): void {
    if (this.isQueued || this.isClosed) return
    this.isQueued = true
    this.reading = this.reading.then(() => this.runWaiting()).catch(this.options.onFailure)
  }

  /** Begins no more orders, and waits for the short one that is under way. The rest are the next holder's. */
  close(): Promise<void> {
    this.isClosed = true
    return this.reading
  }

  /** Waits for the long orders too, which end when the session is let go. */
  async ended(): Promise<void> {
    await Promise.all([...this.running.values()].map(({ ended }) => ended))
  }

  private async runWaiting(): Promise<void> {
    this.isQueued = false
    const orders = await this.options.claim.openOrders([...this.running.keys()])
    // An order counts from now on, or the session could be let go as idle just as a command begins.
    this.isCaughtUp = orders.length === 0
    for (const order of orders) {
      if (this.isClosed) return
      await this.begin(order)
    }
    if (orders.length > 0) this.look()
  }

  private async begin(order: OpenOrder): Promise<void> {
    const { claim, onOrder, onFailure } = this.options
    if (order.isBegun && UNREPEATABLE.has(order.method)) return claim.finish(order.id, { error: HOLDER_GONE })
    if (!(await claim.begin(order.id))) return
    // First, since a cancel is answered before the end of its turn is in the log.
    if (stopsWork(order) || startsWork(order)) await claim.setStopped(stopsWork(order))
    onOrder(order)
    // The drive answers this one itself, once it has let go.
    if (order.method === 'release') return void this.close()
    const { client } = this.options
    // The holder keeps a prompt waiting for a `!command`, and a cancel must be able to pass both.
    const isLong = LONG_METHODS.has(order.method) || (order.method === 'send' && this.runsShell)
    const ended = this.run(client, order)
      .catch(onFailure)
      .finally(() => this.running.delete(order.id))
    this.running.set(order.id, { order, ended })
    await (isLong ? nextTick() : ended)
  }

  private get runsShell(): boolean {
    return [...this.running.values()].some(({ order }) => order.method === 'runShell')
  }

  private async run(client: SessionClient, { id, method, args }: OpenOrder): Promise<void> {
    const { claim, published, saveFiles, broken, secrets } = this.options
    let result: OrderResult
    try {
      result = { value: method === 'open' ? undefined : await callClient(client, { method, args } as ClientCall) }
    } catch (error) {
      const keys = secrets().filter((key) => key.length >= MIN_KEY_LENGTH)
      const message = keys.reduce((text, key) => text.replaceAll(key, '[redacted]'), messageOf(error))
      result = { error: { code: codeOf(error) ?? 'INTERNAL', message } }
    }
    // An attempt closes its client by itself when it ends.
    if ('error' in result && result.error.code === 'CLIENT_CLOSED') this.isClosed = true
    // A call that was only cut short by a handover is left for the next holder.
    if (this.isClosed && !UNREPEATABLE.has(method) && (method === 'whenIdle' || 'error' in result)) return
    if (CHANGES_FILES.has(method)) await saveFiles()
    // If the log can't be written, this breaks the drive, and the next holder runs the order.
    await published()
    if (!broken.aborted) await claim.finish(id, result)
  }
}
