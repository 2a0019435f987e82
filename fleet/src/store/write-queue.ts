import type { SessionEvent } from 'reins'
import type { Database } from '../database/database.ts'
import { codeOf, FleetError, messageOf } from '../database/errors.ts'
import { type Lease, leaseLost, rootHolds } from './leases.ts'
import { LogRow, toJson } from './rows.ts'

/** How long events wait for a flush to take them along. Those who follow a log see them this much later. */
const EVENT_DELAY_MS = 20
const CHUNK_DELAY_MS = 200

/** What changed in the workspace of the session that `owner` is for, by the time that its log had reached `nextSeq`. */
export interface PackRow {
  readonly owner: Lease
  readonly number: number
  readonly nextSeq: number
  readonly data: Buffer
}

interface Write {
  readonly lease: Lease
  readonly row?: LogRow
  pack?: PackRow
  /** Once it has been sent it must not grow, since it may have been stored. */
  isSealed: boolean
}

const append = (withPack: boolean): string => `
  WITH advanced AS (
    UPDATE sessions SET next_seq = $4, bytes = bytes + octet_length($5::text), updated_at = now(),
      is_turn_open = coalesce($6, is_turn_open), prompt_title = coalesce(prompt_title, $7)
    WHERE key = $1 AND epoch = $2 AND next_seq = $3 AND ${rootHolds('$8', '$9')} RETURNING key
  ) ${withPack ? ', packed AS (INSERT INTO packs (session, number, next_seq, data) SELECT $10, $11, $12, $13 FROM advanced)' : ''}
  INSERT INTO log (session, next_seq, lines) SELECT key, $4, $5 FROM advanced`

const STATEMENTS = { append: append(false), appendWithPack: append(true) }
const WAS_APPENDED = 'SELECT FROM sessions WHERE key = $1 AND epoch = $2 AND next_seq = $3'
const ADD_PACK = `
  WITH held AS (SELECT key FROM sessions WHERE key = $1 AND epoch = $2 FOR SHARE), packed AS (
    INSERT INTO packs (session, number, next_seq, data) SELECT key, $3, $4, $5 FROM held ON CONFLICT DO NOTHING
  )
  SELECT FROM held`

/**
 * Writes rows in order, one statement at a time. A session and its subagents share a queue in a drive, because each of
 * their packs builds on the one before.
 */
export class WriteQueue {
  private readonly database: Database
  private readonly lost = new AbortController()
  private readonly writes: Write[] = []
  private writing: Promise<void> | undefined
  private timer: NodeJS.Timeout | undefined
  private dueAt = Infinity

  constructor(database: Database) {
    this.database = database
  }

  /** Aborts, with the code `LEASE_LOST`, once nothing more can be written. */
  get signal(): AbortSignal {
    return this.lost.signal
  }

  fence(id: string): void {
    this.lost.abort(leaseLost(id))
    this.writes.length = 0
  }

  /** `from` is the seq that the log has reached. A `pack` is stored by the same statement as the event. */
  append(lease: Lease, from: number, event: SessionEvent, title: string | undefined, pack?: PackRow): void {
    if (this.signal.aborted) return
    const last = this.writes.at(-1)
    const open = last?.lease === lease && !last.isSealed && !last.row?.isFull && !(last.pack && pack) ? last : undefined
    const row = open?.row ?? new LogRow(from)
    row.add(event, title)
    if (!open) this.writes.push({ lease, row, pack, isSealed: false })
    else open.pack ??= pack
    this.schedule(event.type === 'assistant/chunk' ? CHUNK_DELAY_MS : EVENT_DELAY_MS)
  }

  /** Adds a pack that belongs to no event. */
  addPack(pack: PackRow): void {
    if (!this.signal.aborted) this.writes.push({ lease: pack.owner, pack, isSealed: true })
  }

  /** If it fails because the server is away, nothing is dropped, and the next flush goes on from there. */
  async flush(): Promise<void> {
    clearTimeout(this.timer)
    this.dueAt = Infinity
    const last = this.writes.at(-1)
    while (last && this.writes.includes(last))
      await (this.writing ??= this.writeFirst().finally(() => (this.writing = undefined)))
    this.signal.throwIfAborted()
  }

  private schedule(delayMs: number): void {
    const dueAt = performance.now() + delayMs
    if (dueAt >= this.dueAt) return
    this.dueAt = dueAt
    clearTimeout(this.timer)
    // The next flush tries again, and has a caller to tell.
    this.timer = setTimeout(() => void this.flush().catch(() => {}), delayMs)
  }

  private async writeFirst(): Promise<void> {
    const [write] = this.writes
    if (!write) return
    write.isSealed = true
    try {
      if (await this.store(write)) this.writes.shift()
      else this.fence(write.lease.id)
    } catch (error) {
      if (codeOf(error) === 'LEASE_LOST') throw error
      const message = `cannot write the log of session ${write.lease.id} (${messageOf(error)})`
      throw new FleetError('STORAGE', message, { cause: error })
    }
  }

  /** False if the lease is lost. */
  private async store({ lease: { key, epoch, root }, row, pack }: Write): Promise<boolean> {
    const { database, signal } = this
    const packValues = pack ? [pack.number, pack.nextSeq, pack.data] : []
    if (!row) return (await database.query(ADD_PACK, [key, epoch, ...packValues], { signal })).rowCount === 1
    const name = pack ? 'appendWithPack' : 'append'
    const values: unknown[] = [key, epoch, row.from, row.nextSeq, row.lines, row.isTurnOpen, toJson(row.title)]
    values.push(root?.key, root?.epoch, ...(pack ? [pack.owner.key, ...packValues] : []))
    if ((await database.query(STATEMENTS[name], values, { name, signal })).rowCount === 1) return true
    // An earlier try may have been stored, and only its reply lost.
    return (await database.query(WAS_APPENDED, [key, epoch, row.nextSeq], { signal })).rowCount === 1
  }
}
