// What clients read of a fleet beside its logs.
import type { SessionInfo } from 'reins'
import type { PublishedState } from '../orders/live.ts'
import type { Queryable } from '../database/orders-schema.ts'
import { INFO_COLUMNS, infoOf, type InfoRow, noSuchSession } from '../store/rows.ts'

/** Where a session stands, all read at one moment. */
export interface SessionStatus {
  readonly nextSeq: number
  /** Changes with its title. */
  readonly titles: string
  /** The session whose holder runs this one: itself, unless it is a subagent. */
  readonly rootId: string
  /** Whether a worker has the root's lease. */
  readonly isHeld: boolean
  /** Whether the root's lease ran out, where a holder that ends gives it up. */
  readonly isAbandoned: boolean
  /** The root's. It is there before the holder takes any order, and outlasts one that dies. */
  readonly published: PublishedState | undefined
}

export async function statusOf(db: Queryable, id: string): Promise<SessionStatus> {
  const { rows } = await db.query<Omit<SessionStatus, 'published'> & { state: string | null }>(
    `WITH RECURSIVE line AS (
       SELECT id, spawned_by, held_until, 0 AS depth FROM sessions WHERE id = $1
       UNION ALL
       SELECT s.id, s.spawned_by, s.held_until, depth + 1 FROM sessions s JOIN line ON s.id = line.spawned_by
       WHERE depth < 100
     ), root AS (SELECT * FROM line ORDER BY depth DESC LIMIT 1)
     SELECT own.next_seq AS "nextSeq", concat(own.prompt_title, own.given_title) AS titles, root.id AS "rootId",
       coalesce(root.held_until > now(), false) AS "isHeld",
       coalesce(root.held_until <= now(), false) AS "isAbandoned", specs.state
     FROM sessions own, root LEFT JOIN specs ON specs.session_id = root.id WHERE own.id = $1`,
    [id],
  )
  if (!rows[0]) throw noSuchSession(id)
  const { state, ...status } = rows[0]
  return { ...status, published: state === null ? undefined : (JSON.parse(state) as PublishedState) }
}

/** The seq after the last event of each subagent, at any depth. */
export async function subagentEnds(db: Queryable, id: string): Promise<Map<string, number>> {
  const { rows } = await db.query<{ id: string; next_seq: number }>(
    `WITH RECURSIVE family AS (
       SELECT id, next_seq FROM sessions WHERE spawned_by = $1
       UNION
       SELECT s.id, s.next_seq FROM sessions s JOIN family ON s.spawned_by = family.id
     ) SELECT * FROM family WHERE id IS NOT NULL`,
    [id],
  )
  return new Map(rows.map((row) => [row.id, row.next_seq]))
}

/**
 * The `limit` newest sessions of one repository or of all, and every one that is held: it may have waited long for an
 * answer. A subagent belongs to its parent's repository.
 */
export async function listedSessions(db: Queryable, repo: string | undefined, limit: number): Promise<SessionInfo[]> {
  // A spec can't be read as JSON here, since it may hold a NUL. Quotes in its strings are escaped, so only a key matches.
  const { rows } = await db.query<InfoRow>(
    `WITH wanted AS NOT MATERIALIZED (
       SELECT key, updated_at, held_until FROM sessions WHERE id IS NOT NULL AND (
         $1::text IS NULL OR coalesce(spawned_by, id) IN (SELECT session_id FROM specs WHERE strpos(spec, $1) > 0))
     )
     SELECT ${INFO_COLUMNS} FROM sessions WHERE key IN (
       (SELECT key FROM wanted ORDER BY updated_at DESC LIMIT $2) UNION (SELECT key FROM wanted WHERE held_until > now())
     ) ORDER BY updated_at DESC`,
    [repo === undefined ? null : `"repo":${JSON.stringify(repo)}`, limit],
  )
  return rows.map(infoOf)
}

/** The published state of each of these sessions that has one. */
export async function publishedStates(db: Queryable, ids: readonly string[]): Promise<Map<string, PublishedState>> {
  const { rows } = await db.query<{ session_id: string; state: string }>(
    'SELECT session_id, state FROM specs WHERE session_id = ANY($1) AND state IS NOT NULL',
    [ids],
  )
  return new Map(rows.map((row) => [row.session_id, JSON.parse(row.state) as PublishedState]))
}

/** The repository of each of these sessions that has one. */
export async function repositoriesOf(db: Queryable, ids: readonly string[]): Promise<Map<string, string>> {
  const { rows } = await db.query<{ session_id: string; spec: string }>(
    'SELECT session_id, spec FROM specs WHERE session_id = ANY($1)',
    [ids],
  )
  return new Map(rows.map((row) => [row.session_id, (JSON.parse(row.spec) as { repo: string }).repo]))
}

/** Whether a drive would find something to do: an order, work that was cut short, or an attempt with no verdict yet. */
export async function hasWorkLeft(db: Queryable, id: string): Promise<boolean> {
  const { rowCount } = await db.query(
    `SELECT FROM specs WHERE session_id = $1 AND failure IS NULL AND (
       is_stopped IS FALSE OR (is_stopped IS NULL AND outcome IS NULL)
       OR EXISTS (SELECT FROM orders WHERE session_id = $1 AND done_at IS NULL))`,
    [id],
  )
  return rowCount === 1
}
