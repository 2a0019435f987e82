// The right to append to a session. Each taking gets a new epoch, and every write is conditional on it, so safety never
// depends on a clock. The expiry only says when a holder that has gone silent stops counting as one.
import type { SessionHeader } from 'reins'
import type { Database } from '../database/database.ts'
import { FleetError } from '../database/errors.ts'
import { headerValues, IS_HELD, searchable } from './rows.ts'

const RENEW_MS = 5000
const EXPIRY = `now() + interval '15 seconds'`
/** It carries the id of a session whose lease was taken. */
const TAKEN_CHANNEL = 'reins_leases'

export interface Lease {
  readonly id: string
  readonly key: string
  readonly epoch: string
  /** For a subagent in a drive: its writes count only while this lease does too. */
  readonly root?: Lease | undefined
}

/** Orders the holders of one session: a later drive wins, and then a later attempt. */
export interface DriveRank {
  readonly drive: number
  readonly attempt: number
}

export const leaseLost = (id: string): FleetError =>
  new FleetError('LEASE_LOST', `session ${id} has been taken over, so this process may no longer write to it`)

/** The lock makes a takeover wait for this statement, or this statement see the takeover. */
export const rootHolds = (key: string, epoch: string): string =>
  `(${key}::bigint IS NULL OR EXISTS (SELECT FROM sessions root WHERE root.key = ${key} AND root.epoch = ${epoch} FOR SHARE))`

/** The ids of session `$1` and of its subagents at any depth, for `WITH RECURSIVE`. */
export const FAMILY = `family AS (
  SELECT id FROM sessions WHERE id = $1 UNION SELECT child.id FROM sessions child JOIN family ON child.spawned_by = family.id
)`

// Each of these accepts its own epoch, so that it can be sent again after a lost reply.
const CREATE = `
  INSERT INTO sessions (id, epoch, drive, attempt, base_commit, header, cwd, spawned_by, held_until)
  SELECT $1, $2, $3, $4, $5, $8, $9, $10, ${EXPIRY} WHERE ${rootHolds('$6', '$7')}
  ON CONFLICT (id) DO UPDATE SET held_until = excluded.held_until WHERE sessions.epoch = excluded.epoch
  RETURNING key`

const TAKE = `
  UPDATE sessions SET epoch = $2, held_until = ${EXPIRY}
  WHERE id = $1 AND (epoch = $2 OR $3::bigint IS NOT NULL OR NOT ${IS_HELD}) AND ${rootHolds('$3', '$4')}
  RETURNING key`

const TAKE_OVER = `
  WITH RECURSIVE ${FAMILY}, taken AS (
    UPDATE sessions SET epoch = $2, drive = $3, attempt = $4, held_until = ${EXPIRY}
    WHERE id = $1 AND (epoch = $2 OR (drive, attempt) < ($3, $4)) RETURNING key
  ), freed AS (
    UPDATE sessions SET epoch = 0, held_until = NULL
    WHERE id IN (SELECT id FROM family) AND id <> $1 AND held_until IS NOT NULL AND EXISTS (SELECT FROM taken)
  )
  SELECT key FROM taken`

const RENEW = `
  UPDATE sessions SET held_until = ${EXPIRY} FROM unnest($1::bigint[], $2::bigint[]) AS held (key, epoch)
  WHERE sessions.key = held.key AND sessions.epoch = held.epoch AND held_until IS NOT NULL RETURNING sessions.epoch`

const leasesByDatabase = new WeakMap<Database, Leases>()

/** The leases that this process has in one database. One statement renews them all. */
export class Leases {
  private readonly database: Database
  private readonly held = new Map<Lease, () => void>()
  private stopWatching: (() => void) | undefined

  private constructor(database: Database) {
    this.database = database
  }

  static of(database: Database): Leases {
    const leases = leasesByDatabase.get(database) ?? new Leases(database)
    leasesByDatabase.set(database, leases)
    return leases
  }

  /** Undefined if the id is taken, or if `root` is lost. */
  create(
    header: SessionHeader,
    { root, rank, baseCommit }: { root?: Lease; rank?: DriveRank; baseCommit?: string | undefined } = {},
  ): Promise<Lease | undefined> {
    const values = [rank?.drive ?? -1, rank?.attempt ?? 0, baseCommit, root?.key, root?.epoch, ...headerValues(header)]
    return this.acquire(header.id, CREATE, values, root)
  }

  /** Takes a lease that is free or, for the holder of its `root`, any. */
  take(id: string, root?: Lease): Promise<Lease | undefined> {
    return this.acquire(id, TAKE, [root?.key, root?.epoch], root)
  }

  /** Takes a lease from any holder of a lower rank, and frees those of the subagents. */
  async takeOver(id: string, { drive, attempt }: DriveRank): Promise<Lease | undefined> {
    const lease = await this.acquire(id, TAKE_OVER, [drive, attempt])
    if (lease) await this.database.notify(TAKEN_CHANNEL, id)
    return lease
  }

  /** Renews a lease until it is released, and calls `onLost` as soon as another process has it. */
  keep(lease: Lease, onLost: () => void): void {
    this.held.set(lease, onLost)
    this.stopWatching ??= this.watch()
  }

  async release(lease: Lease): Promise<void> {
    this.forget(lease)
    const sql = 'UPDATE sessions SET held_until = NULL WHERE key = $1 AND epoch = $2'
    await this.database.query(sql, [lease.key, lease.epoch])
  }

  private async acquire(id: string, sql: string, values: unknown[], root?: Lease): Promise<Lease | undefined> {
    const { epoch } = await this.database.row<{ epoch: string }>(`SELECT nextval('epochs') AS epoch`)
    const { rows } = await this.database.query<{ key: string }>(sql, [searchable(id), epoch, ...values])
    return rows[0] && { id, key: rows[0].key, epoch, root }
  }

  private forget(lease: Lease): void {
    this.held.delete(lease)
    if (this.held.size > 0) return
    this.stopWatching?.()
    this.stopWatching = undefined
  }

  private watch(): () => void {
    let renewing: Promise<void> | undefined
    const timer = setInterval(() => {
      renewing ??= this.renew().finally(() => (renewing = undefined))
    }, RENEW_MS).unref()
    const stopListening = this.database.listen(TAKEN_CHANNEL, (id) => void this.renew(id))
    return () => {
      clearInterval(timer)
      stopListening()
    }
  }

  private async renew(onlyId?: string): Promise<void> {
    const leases = [...this.held.keys()].filter(({ id }) => onlyId === undefined || id === onlyId)
    if (leases.length === 0) return
    const values = [leases.map(({ key }) => key), leases.map(({ epoch }) => epoch)]
    // An outage says nothing about who has a lease, and the writers report it themselves.
    const renewed = await this.database.query<{ epoch: string }>(RENEW, values).catch(() => undefined)
    if (!renewed) return
    const kept = new Set(renewed.rows.map(({ epoch }) => epoch))
    for (const lease of leases.filter(({ epoch }) => !kept.has(epoch))) {
      const onLost = this.held.get(lease)
      this.forget(lease)
      onLost?.()
    }
  }
}
