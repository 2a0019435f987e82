import type { Database } from '../database/database.ts'
import { IS_HELD, type LogEnd } from './rows.ts'

/** The polls slow down from the first to the second while nothing happens. */
const MIN_POLL_MS = 50
const MAX_POLL_MS = 250

export interface LogState extends LogEnd {
  readonly is_held: boolean
}

interface Waiter {
  readonly seen: LogState
  readonly resolve: (state: LogState | undefined) => void
  readonly reject: (error: unknown) => void
}

export const LOG_STATE_COLUMNS = `id, key, next_seq, ${IS_HELD} AS is_held`

/**
 * Waits for logs to change, with one query for all of them. It polls because a `NOTIFY` in each append would take a
 * lock across the whole database.
 */
export class LogWatcher {
  private readonly database: Database
  private readonly waiters = new Set<Waiter>()
  private pollMs = MIN_POLL_MS
  private isPolling = false

  constructor(database: Database) {
    this.database = database
  }

  /** The log's state once it differs from `seen`. Undefined if it is deleted, or if `signal` aborts. */
  async changeOf(seen: LogState, signal?: AbortSignal): Promise<LogState | undefined> {
    if (signal?.aborted) return undefined
    let waiter!: Waiter
    const changed = new Promise<LogState | undefined>((resolve, reject) => (waiter = { seen, resolve, reject }))
    const abort = (): void => waiter.resolve(undefined)
    signal?.addEventListener('abort', abort)
    this.waiters.add(waiter)
    this.schedule()
    try {
      return await changed
    } finally {
      signal?.removeEventListener('abort', abort)
      this.waiters.delete(waiter)
    }
  }

  private schedule(): void {
    if (!this.isPolling) setTimeout(() => void this.poll(), this.pollMs)
    this.isPolling = true
  }

  private async poll(): Promise<void> {
    const waiters = [...this.waiters]
    this.pollMs = waiters.length === 0 ? MIN_POLL_MS : Math.min(1.5 * this.pollMs, MAX_POLL_MS)
    try {
      if (waiters.length > 0) await this.wake(waiters)
    } catch (error) {
      for (const { reject } of waiters) reject(error)
    }
    this.isPolling = false
    if (this.waiters.size > 0) this.schedule()
  }

  private async wake(waiters: readonly Waiter[]): Promise<void> {
    const sql = `SELECT ${LOG_STATE_COLUMNS} FROM sessions WHERE key = ANY ($1)`
    const { rows } = await this.database.query<LogState>(sql, [waiters.map(({ seen }) => seen.key)])
    const states = new Map(rows.map((row) => [row.key, row]))
    for (const { seen, resolve } of waiters) {
      const state = states.get(seen.key)
      if (state?.next_seq === seen.next_seq && state.is_held === seen.is_held) continue
      this.pollMs = MIN_POLL_MS
      resolve(state)
    }
  }
}
