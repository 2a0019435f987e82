// Adds a whole session without a transaction: its row has no id, and so can't be seen, until the last statement.
import type { SessionEvent, SessionHeader, SessionStore } from 'reins'
import type { Database } from '../database/database.ts'
import { codeOf } from '../database/errors.ts'
import { headerValues, LogRow, sessionExists, toJson } from './rows.ts'

const UNIQUE_VIOLATION = '23505'

const BEGIN = `
  WITH abandoned AS (DELETE FROM sessions WHERE id IS NULL AND updated_at < now() - interval '1 day')
  INSERT INTO sessions (header, cwd, spawned_by) VALUES ($1, $2, $3) RETURNING key`

const ADD_ROW = `
  WITH advanced AS (
    UPDATE sessions SET next_seq = $3, bytes = bytes + octet_length($4::text), updated_at = now(),
      is_turn_open = coalesce($5, is_turn_open), prompt_title = coalesce(prompt_title, $6)
    WHERE key = $1 AND next_seq = $2 RETURNING key
  )
  INSERT INTO log (session, next_seq, lines) SELECT key, $3, $4 FROM advanced`

/** A fork of session `$3` takes along its repository, and the packs of the first `$4` events. It is no batch's attempt. */
const PUBLISH = `
  WITH source AS (SELECT key, base_commit FROM sessions WHERE id = $3), published AS (
    UPDATE sessions SET id = $2, updated_at = now(), base_commit = (SELECT base_commit FROM source)
    WHERE key = $1 AND id IS NULL RETURNING key
  ), packed AS (
    INSERT INTO packs (session, number, next_seq, data) SELECT published.key, number, next_seq, data
    FROM packs, source, published WHERE session = source.key AND next_seq <= $4
  )
  INSERT INTO specs (session_id, spec) SELECT $2, $5 FROM published WHERE $5::text IS NOT NULL ON CONFLICT DO NOTHING`

export interface Import {
  readonly header: SessionHeader
  readonly batches: AsyncIterable<readonly SessionEvent[]>
  readonly titleIn: (event: SessionEvent) => string | undefined
}

/** A fork may end in events of its own, such as the results of calls that were open. This is the seq of the first. */
async function divergence(store: SessionStore, sourceId: string, tail: readonly SessionEvent[]): Promise<number> {
  const from = tail[0]?.seq ?? 0
  let shared = 0
  await store.scan(
    sourceId,
    (event) => (JSON.stringify(event) === JSON.stringify(tail[shared]) ? void shared++ : 'stop'),
    { from, onDamage() {} },
  )
  return from + shared
}

async function specOfFork(database: Database, sourceId: string): Promise<string | undefined> {
  const { rows } = await database.query<{ spec: string }>('SELECT spec FROM specs WHERE session_id = $1', [sourceId])
  return rows[0] && JSON.stringify({ ...(JSON.parse(rows[0].spec) as object), attempt: undefined })
}

/** Gives the last batch that was not empty. */
async function writeLog(
  database: Database,
  key: string,
  { batches, titleIn }: Import,
): Promise<readonly SessionEvent[]> {
  let row = new LogRow(0)
  let tail: readonly SessionEvent[] = []
  async function write(): Promise<void> {
    await database.query(ADD_ROW, [key, row.from, row.nextSeq, row.lines, row.isTurnOpen, toJson(row.title)])
    row = new LogRow(row.nextSeq)
  }
  for await (const events of batches) {
    if (events.length > 0) tail = events
    for (const event of events) {
      row.add(event, row.title ?? titleIn(event))
      if (row.isFull) await write()
    }
  }
  if (row.lines !== '') await write()
  return tail
}

export async function importSession(database: Database, store: SessionStore, session: Import): Promise<void> {
  const { id, parent, spawnedBy } = session.header
  if (await store.info(id)) throw sessionExists(id)
  const { key } = await database.row<{ key: string }>(BEGIN, headerValues(session.header))
  try {
    const tail = await writeLog(database, key, session)
    const source = parent && !spawnedBy && (await store.info(parent.id)) ? parent.id : undefined
    const fork = source ? [source, await divergence(store, source, tail), await specOfFork(database, source)] : []
    await database.query(PUBLISH, [key, id, fork[0], fork[1], fork[2]])
  } catch (error) {
    // If this fails too, a later import removes the row.
    await database.query('DELETE FROM sessions WHERE key = $1 AND id IS NULL', [key]).catch(() => {})
    throw error instanceof Error && codeOf(error.cause) === UNIQUE_VIOLATION ? sessionExists(id) : error
  }
}
