// A holder's side of the orders and the live state. Each statement is safe to send twice.
import type { AttemptProgress, AttemptResult } from 'reins/batch'
import { FleetError } from '../database/errors.ts'
import type { LiveOutput, PublishedState } from './live.ts'
import type { Order, OrderResult } from './orders.ts'
import { CHANNELS, type Queryable } from '../database/orders-schema.ts'
import type { Failure, SessionSpec } from './specs.ts'

export interface Claimant {
  readonly sessionId: string
  readonly drive: number
  readonly attempt: number
}

export interface OpenOrder extends Order {
  readonly id: string
  /** Whether an earlier holder began it, and may have applied it. */
  readonly isBegun: boolean
}

const MINE = 'session_id = $1 AND drive = $2 AND attempt = $3'
/** The lock makes a takeover wait for the statement, or the statement see the takeover. */
const HELD = `EXISTS (SELECT FROM specs WHERE ${MINE} FOR SHARE)`
const MAX_ORDERS_READ = 64

const lost = (): FleetError => new FleetError('LEASE_LOST', 'another worker has taken the session over')

/** One attempt's right to a session's orders. Once a later attempt has taken it, every method rejects with `LEASE_LOST`. */
export class Claim {
  readonly sessionId: string
  readonly spec: SessionSpec
  /** Whether the last holder was told to stop, which the log may not show if it died just then. Null before any work. */
  isStopped: boolean | null
  /** Whether the session's attempt at a task has its result. */
  readonly isJudged: boolean
  private readonly hasFailed: boolean
  private readonly db: Queryable
  private readonly key: readonly unknown[]
  private marking: Promise<void> = Promise.resolve()

  private constructor(db: Queryable, { sessionId, drive, attempt }: Claimant, row: ClaimedRow) {
    this.db = db
    this.sessionId = sessionId
    this.key = [sessionId, drive, attempt]
    this.spec = JSON.parse(row.spec) as SessionSpec
    this.isStopped = row.is_stopped
    this.isJudged = row.is_judged
    this.hasFailed = row.has_failed
  }

  /** It gives undefined if the session has been deleted. */
  static async take(db: Queryable, claimant: Claimant): Promise<Claim | undefined> {
    const { sessionId, drive, attempt } = claimant
    const { rows } = await db.query<ClaimedRow>(
      `UPDATE specs SET drive = $2, attempt = $3, state = NULL
       WHERE session_id = $1 AND (drive, attempt) <= ($2, $3)
       RETURNING spec, is_stopped, outcome IS NOT NULL AS is_judged, failure IS NOT NULL AS has_failed,
         pg_notify($4, session_id)`,
      [sessionId, drive, attempt, CHANNELS.state],
    )
    if (rows[0]) return new Claim(db, claimant, rows[0])
    if ((await db.query('SELECT FROM specs WHERE session_id = $1', [sessionId])).rowCount === 0) return undefined
    throw lost()
  }

  /** The first orders that have no result, oldest first, but for those in `except`. */
  async openOrders(except: readonly string[] = []): Promise<OpenOrder[]> {
    const { rows } = await this.db.query<{ id: string | null; call: string; is_begun: boolean }>(
      `SELECT id, call, is_begun FROM (SELECT FROM specs WHERE ${MINE}) mine
       LEFT JOIN orders ON session_id = $1 AND done_at IS NULL AND id <> ALL($4) ORDER BY id LIMIT $5`,
      [...this.key, except, MAX_ORDERS_READ],
    )
    if (rows.length === 0) throw lost()
    return rows.flatMap(({ id, call, is_begun: isBegun }) =>
      id === null ? [] : [{ ...(JSON.parse(call) as Order), id, isBegun }],
    )
  }

  /** Notes that an order may take effect from now on. It returns false if its client has taken it back. */
  async begin(orderId: string): Promise<boolean> {
    const sql = `UPDATE orders SET is_begun = true WHERE id = $4 AND ${HELD}`
    if ((await this.db.query(sql, [...this.key, orderId])).rowCount === 1) return true
    await this.check()
    return false
  }

  /** Stores an order's result. Its arguments go, since they may hold a key that only a worker can recognise. */
  async finish(orderId: string, result: OrderResult): Promise<void> {
    const { rowCount } = await this.db.query(
      `UPDATE orders SET result = $5, call = NULL, done_at = now() WHERE id = $4 AND ${HELD}
       RETURNING pg_notify($6, id::text)`,
      [...this.key, orderId, JSON.stringify(result), CHANNELS.results],
    )
    if (rowCount === 0) await this.check()
  }

  /** Records why the session can't go on, and gives that as the result of every order that waits. */
  async fail(failure: Failure): Promise<void> {
    await this.update('failure = $4, state = NULL', [JSON.stringify(failure)])
    await this.db.query(
      `UPDATE orders SET result = $4, call = NULL, done_at = now() WHERE session_id = $1 AND done_at IS NULL AND ${HELD}
       RETURNING pg_notify($5, id::text)`,
      [...this.key, JSON.stringify({ error: failure }), CHANNELS.results],
    )
  }

  /** Call it when the session is tried again. A drive that finds nothing to do leaves the last failure on record. */
  async clearFailure(): Promise<void> {
    if (this.hasFailed) await this.update('failure = NULL', [])
  }

  /** Calls take effect in their order. */
  setStopped(isStopped: boolean): Promise<void> {
    if (this.isStopped === isStopped) return this.marking
    this.isStopped = isStopped
    return (this.marking = this.marking.then(() => this.update('is_stopped = $4', [isStopped])))
  }

  /** Undefined says that nobody holds the session. */
  async publishState(published: PublishedState | undefined): Promise<void> {
    const sql = `UPDATE specs SET state = $4 WHERE ${MINE} RETURNING pg_notify($5, session_id)`
    const state = published ? JSON.stringify(published) : null
    if ((await this.db.query(sql, [...this.key, state, CHANNELS.state])).rowCount === 0) throw lost()
  }

  async publishOutput(pieces: readonly LiveOutput[]): Promise<void> {
    await this.db.query(
      `SELECT pg_notify($4, piece) FROM unnest($5::text[]) piece WHERE EXISTS (SELECT FROM specs WHERE ${MINE})`,
      [...this.key, CHANNELS.output, pieces.map((piece) => JSON.stringify(piece))],
    )
  }

  saveProgress(progress: AttemptProgress): Promise<void> {
    return this.update('progress = $4', [JSON.stringify(progress)])
  }

  saveOutcome(result: AttemptResult, patch: Buffer): Promise<void> {
    return this.update('outcome = $4, patch = $5', [JSON.stringify(result), patch])
  }

  async check(): Promise<void> {
    if ((await this.db.query(`SELECT FROM specs WHERE ${MINE}`, [...this.key])).rowCount === 0) throw lost()
  }

  private async update(assignments: string, values: readonly unknown[]): Promise<void> {
    const { rowCount } = await this.db.query(`UPDATE specs SET ${assignments} WHERE ${MINE}`, [...this.key, ...values])
    if (rowCount === 0) throw lost()
  }
}

interface ClaimedRow {
  readonly spec: string
  readonly is_stopped: boolean | null
  readonly is_judged: boolean
  readonly has_failed: boolean
}
