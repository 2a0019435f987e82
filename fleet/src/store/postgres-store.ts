import { BaseSessionStore } from 'reins'
import type {
  FollowOptions,
  OpenedLog,
  ReadFilter,
  ReadOptions,
  Replayer,
  SessionEvent,
  SessionHeader,
  SessionInfo,
  SessionWriter,
} from 'reins'
import type { Database } from '../database/database.ts'
import { codeOf, FleetError } from '../database/errors.ts'
import { importSession } from './import.ts'
import { FAMILY, type Lease, Leases } from './leases.ts'
import { INFO_COLUMNS, infoOf, type InfoRow, IS_HELD, readLog, searchable, toJson } from './rows.ts'
import { noSuchSession, sessionExists, sessionInUse } from './rows.ts'
import { LOG_STATE_COLUMNS, type LogState, LogWatcher } from './watcher.ts'
import { type PackRow, WriteQueue } from './write-queue.ts'

const MAX_CANDIDATES_SHOWN = 5
/** The index has only the start of a path, since an entry's size is limited. */
const IS_IN_FOLDER = 'left(cwd, 500) = left($1, 500) AND cwd = $1'

const REMOVE = `
  WITH RECURSIVE ${FAMILY}, locked AS (
    SELECT key, id, cwd, ${IS_HELD} AS is_held FROM sessions WHERE id IN (SELECT id FROM family) FOR UPDATE
  ), removed AS (
    DELETE FROM sessions WHERE key IN (SELECT key FROM locked) AND NOT EXISTS (SELECT FROM locked WHERE is_held) RETURNING id
  ), removed_specs AS (DELETE FROM specs WHERE session_id IN (SELECT id FROM removed))
  SELECT id, cwd, is_held FROM locked`

/** What a writer needs of the lease that it writes under. */
export interface Holding {
  readonly lease: Lease
  readonly queue: WriteQueue
  /** Hears of each event, and gives the pack to store with it. */
  readonly packFor?: (event: SessionEvent) => PackRow | undefined
  readonly release: () => Promise<void>
}

/**
 * Sessions in PostgreSQL. A lease that `create` or `open` takes is renewed while the process lives, and is free 15
 * seconds after it dies. A worker uses a `DriveStore`, which doesn't wait for that.
 *
 * @example
 * const store = new PostgresStore(await Database.connect({ url }))
 * for (const { id, title } of await store.list({ limit: 20 })) console.log(id, title)
 */
export class PostgresStore extends BaseSessionStore {
  readonly database: Database
  protected readonly leases: Leases
  private readonly watcher: LogWatcher

  constructor(database: Database) {
    super()
    this.database = database
    this.leases = Leases.of(database)
    this.watcher = new LogWatcher(database)
  }

  async create(header: SessionHeader): Promise<SessionWriter> {
    return this.writerOf(await this.holdNew(header), 0)
  }

  async open(id: string, replayer: Replayer): Promise<OpenedLog> {
    const holding = await this.holdExisting(id)
    try {
      const [header, end] = await Promise.all([this.header(id), this.stateOf(id)])
      replayer.start()
      for await (const events of readLog(this.database, end)) for (const event of events) replayer.take(event)
      return { header, writer: this.writerOf(holding, end.next_seq) }
    } catch (error) {
      await holding.release().catch(() => {})
      throw error
    }
  }

  import(header: SessionHeader, batches: AsyncIterable<readonly SessionEvent[]>): Promise<void> {
    return importSession(this.database, this, { header, batches, titleIn: (event) => this.titleIn(event) })
  }

  /** `limit` keeps only the most recently written. */
  async list({ cwd, limit }: { readonly cwd?: string; readonly limit?: number } = {}): Promise<SessionInfo[]> {
    const sql = `SELECT ${INFO_COLUMNS} FROM (
      SELECT * FROM sessions WHERE id IS NOT NULL AND ($3 OR ${IS_IN_FOLDER}) ORDER BY updated_at DESC LIMIT $2
    ) newest ORDER BY updated_at DESC`
    const { rows } = await this.database.query<InfoRow>(sql, [searchable(cwd ?? ''), limit, cwd === undefined])
    return rows.map(infoOf)
  }

  async info(id: string): Promise<SessionInfo | undefined> {
    const sql = `SELECT ${INFO_COLUMNS} FROM sessions WHERE id = $1`
    const { rows } = await this.database.query<InfoRow>(sql, [searchable(id)])
    return rows[0] && infoOf(rows[0])
  }

  override async newest(cwd: string): Promise<string | undefined> {
    const sql = `SELECT id FROM sessions WHERE ${IS_IN_FOLDER} AND id IS NOT NULL AND spawned_by IS NULL
      ORDER BY updated_at DESC LIMIT 1`
    return (await this.database.query<{ id: string }>(sql, [searchable(cwd)])).rows[0]?.id
  }

  override async resolve(prefix: string): Promise<string> {
    const sql = `SELECT id, count(*) OVER () FROM sessions WHERE $1 <> '' AND starts_with(id, $1)
      ORDER BY id LIMIT ${MAX_CANDIDATES_SHOWN}`
    const { rows } = await this.database.query<{ id: string; count: string }>(sql, [searchable(prefix)])
    const [first] = rows
    if (!first) throw noSuchSession(prefix)
    if (first.id === prefix || rows.length === 1) return first.id
    const some = rows.map(({ id }) => id).join(', ')
    throw new FleetError('SESSION_AMBIGUOUS', `${first.count} sessions start with "${prefix}", such as ${some}`)
  }

  async *read(id: string, options?: ReadOptions & ReadFilter): AsyncIterable<readonly SessionEvent[]> {
    yield* readLog(this.database, await this.stateOf(id), options)
  }

  override async *follow(id: string, options: FollowOptions = {}): AsyncIterable<readonly SessionEvent[]> {
    const { signal, whileHeld, onDamage } = options
    let from = options.from ?? 0
    let state: LogState | undefined = await this.stateOf(id)
    for (; state; state = await this.watcher.changeOf(state, signal)) {
      try {
        for await (const events of readLog(this.database, state, { from, onDamage })) {
          if (signal?.aborted) return
          yield events
        }
      } catch (error) {
        if (codeOf(error) === 'SESSION_NOT_FOUND') return
        throw error
      }
      from = Math.max(from, state.next_seq)
      if (whileHeld && !state.is_held) return
    }
  }

  protected async saveTitle(id: string, title: string | undefined): Promise<void> {
    await this.database.query('UPDATE sessions SET given_title = $2 WHERE id = $1', [id, toJson(title)])
  }

  protected async remove(id: string, onRemoved: (session: Pick<SessionInfo, 'id' | 'cwd'>) => void): Promise<void> {
    const { rows } = await this.database.query<{ id: string; cwd: string; is_held: boolean }>(REMOVE, [searchable(id)])
    if (rows.length === 0) throw noSuchSession(id)
    const held = rows.find(({ is_held }) => is_held)
    if (held) throw sessionInUse(held.id)
    for (const row of rows) onRemoved({ id: row.id, cwd: row.cwd })
  }

  protected async holdNew(header: SessionHeader): Promise<Holding> {
    const lease = await this.leases.create(header)
    if (!lease) throw sessionExists(header.id)
    return this.hold(lease, new WriteQueue(this.database))
  }

  protected async holdExisting(id: string): Promise<Holding> {
    const lease = await this.leases.take(id)
    if (!lease) throw (await this.info(id)) ? sessionInUse(id) : noSuchSession(id)
    return this.hold(lease, new WriteQueue(this.database))
  }

  protected hold(lease: Lease, queue: WriteQueue): Holding {
    this.leases.keep(lease, () => queue.fence(lease.id))
    return { lease, queue, release: () => this.leases.release(lease) }
  }

  protected async stateOf(id: string): Promise<LogState> {
    const sql = `SELECT ${LOG_STATE_COLUMNS} FROM sessions WHERE id = $1`
    const { rows } = await this.database.query<LogState>(sql, [searchable(id)])
    if (!rows[0]) throw noSuchSession(id)
    return rows[0]
  }

  private writerOf({ lease, queue, packFor, release }: Holding, firstSeq: number): SessionWriter {
    let nextSeq = firstSeq
    let hasTitle = false
    let closing: Promise<void> | undefined
    return {
      append: (event) => {
        const title = hasTitle ? undefined : this.titleIn(event)
        queue.append(lease, nextSeq, event, title, packFor?.(event))
        hasTitle ||= title !== undefined
        nextSeq = event.seq + 1
      },
      flush: () => queue.flush(),
      close: () => (closing ??= queue.flush().finally(release)),
    }
  }
}
