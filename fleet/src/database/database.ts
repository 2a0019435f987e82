import { setTimeout as delay } from 'node:timers/promises'
import pg from 'pg'
import { codeOf, FleetError, messageOf } from './errors.ts'
import { Listener, type NotificationHandler } from './listener.ts'
import { migrationQuery, MIGRATIONS } from './schema.ts'

export interface DatabaseOptions {
  /** `postgres://USER:PASSWORD@HOST:PORT/NAME`, with `sslmode`, `sslrootcert`, `sslcert` and `sslkey` for TLS. */
  readonly url: string
  /** The most connections for queries, 10 by default. One more listens for notifications. */
  readonly maxConnections?: number
  /** How long a query is tried again while the server is away: a minute by default. */
  readonly patienceMs?: number
}

const CONNECT_TIMEOUT_MS = 10_000
const QUERY_TIMEOUT_MS = 60_000
const MAX_RETRY_DELAY_MS = 500
/** Lost connections, shutdowns and starts, too many clients, deadlocks, and a standby that is not yet promoted. */
const TRANSIENT_STATES = /^(08|57P0[123]|53300|40001|40P01|25006)/
const UNDEFINED_TABLE = '42P01'

/** What the server did not refuse itself is trouble with the connection. */
const isTransient = (error: unknown): boolean =>
  error instanceof pg.DatabaseError ? TRANSIENT_STATES.test(error.code ?? '') : !(error instanceof TypeError)

/** The host and the name, without the credentials that the rest of the URL may have. */
function addressOf(url: string): string {
  const parsed = /^postgres(ql)?:\/\//.test(url) ? URL.parse(url.replace('@/', '@localhost/')) : null
  // An @ after the host means that a password has an unescaped character, and that a part of it was taken for the host.
  if (!parsed || (parsed.pathname + parsed.hash).includes('@'))
    throw new FleetError(
      'USAGE',
      'the database URL must look like postgres://USER:PASSWORD@HOST:PORT/NAME, with special characters percent-encoded',
    )
  return parsed.host + parsed.pathname
}

/** The fleet's PostgreSQL. It offers single statements only, because a frozen worker would keep a transaction's locks. */
export class Database {
  /** For messages. It has no credentials. */
  readonly address: string
  private readonly pool: pg.Pool
  private readonly listener: Listener
  private readonly patienceMs: number
  private closing: Promise<void> | undefined

  private constructor({ url, maxConnections = 10, patienceMs = 60_000 }: DatabaseOptions) {
    this.address = addressOf(url)
    const config: pg.ClientConfig = {
      connectionString: url,
      fallback_application_name: 'reins-fleet',
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      query_timeout: QUERY_TIMEOUT_MS,
      keepAlive: true,
      keepAliveInitialDelayMillis: CONNECT_TIMEOUT_MS,
    }
    this.pool = new pg.Pool({ ...config, max: maxConnections })
    // The pool drops an idle connection that breaks, and the next query opens another.
    this.pool.on('error', () => {})
    this.listener = new Listener(config)
    this.patienceMs = patienceMs
  }

  /** Connects, and brings the schema up to date. It rejects with `DATABASE` or `SCHEMA_TOO_NEW`. */
  static async connect(options: DatabaseOptions): Promise<Database> {
    const database = new Database(options)
    try {
      await database.migrate()
      return database
    } catch (error) {
      await database.close()
      throw error instanceof FleetError ? error : database.failure(error)
    }
  }

  /**
   * Runs one statement. It is sent again if the connection breaks, when it may have run already,
   * so running it twice must do no harm. A `bigint` comes back as a string. A statement with a `name` is planned once.
   */
  async query<Row extends pg.QueryResultRow = Record<string, unknown>>(
    text: string,
    values: readonly unknown[] = [],
    { name, signal }: { readonly name?: string; readonly signal?: AbortSignal } = {},
  ): Promise<pg.QueryResult<Row>> {
    let deadline: number | undefined
    for (let wait = 10; ; wait = Math.min(2 * wait, MAX_RETRY_DELAY_MS)) {
      signal?.throwIfAborted()
      try {
        return await this.pool.query<Row>({ text, values: [...values], name })
      } catch (error) {
        deadline ??= Date.now() + this.patienceMs
        if (this.closing || !isTransient(error) || Date.now() >= deadline) throw this.failure(error)
      }
      await delay(wait * (0.5 + Math.random()))
    }
  }

  /** For a statement that always gives a row. */
  async row<Row extends pg.QueryResultRow>(text: string, values?: readonly unknown[]): Promise<Row> {
    const [row] = (await this.query<Row>(text, values)).rows
    if (!row) throw this.failure('a statement gave no row')
    return row
  }

  /**
   * Hears a channel until the returned function is called. Each time that the subscription starts, as after a restart
   * of the server, its handlers are called with no payload. A handler must not throw.
   */
  listen(channel: string, handler: NotificationHandler): () => void {
    return this.listener.add(channel, handler)
  }

  async notify(channel: string, payload: string): Promise<void> {
    await this.query('SELECT pg_notify($1, $2)', [channel, payload])
  }

  close(): Promise<void> {
    this.listener.close()
    return (this.closing ??= this.pool.end())
  }

  private failure(cause: unknown): FleetError {
    return new FleetError('DATABASE', `PostgreSQL at ${this.address}: ${messageOf(cause)}`, { cause })
  }

  private async migrate(): Promise<void> {
    const { rows } = await this.pool.query<{ server_encoding: string }>('SHOW server_encoding')
    const encoding = rows[0]?.server_encoding
    if (encoding !== 'UTF8' && encoding !== 'SQL_ASCII')
      throw new Error(`the database has the encoding ${encoding}. Create one with ENCODING 'UTF8'`)
    const current = await this.version()
    if (current > MIGRATIONS.length)
      throw new FleetError(
        'SCHEMA_TOO_NEW',
        `the database at ${this.address} has schema version ${current}, and this reins-fleet knows up to version ${MIGRATIONS.length}. Upgrade reins-fleet`,
      )
    for (const [index, statements] of MIGRATIONS.entries())
      if (index >= current) await this.query(migrationQuery(index + 1, statements))
  }

  private async version(): Promise<number> {
    try {
      const { rows } = await this.pool.query<{ max: number | null }>('SELECT max(version) FROM reins_migrations')
      return rows[0]?.max ?? 0
    } catch (error) {
      if (codeOf(error) === UNDEFINED_TABLE) return 0
      throw error
    }
  }
}
