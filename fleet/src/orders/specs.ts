// What a worker needs to know of a session beside its log, and how a session's work ended.
import type { ConfigFlags, Mode, ModelChoice } from 'reins'
import type { AttemptProgress, BatchTask } from 'reins/batch'
import type { Queryable } from '../database/orders-schema.ts'

export interface SessionSpec {
  /** A git URL, or a path that every worker can read. */
  readonly repo: string
  readonly ref?: string
  /** A shell command that runs in each new checkout. */
  readonly setup?: string
  readonly choice?: ModelChoice
  /** The mode that it starts in. By default the worker's configuration decides. */
  readonly mode?: Mode
  /** Makes the session an attempt at a batch's task. */
  readonly attempt?: AttemptSpec
}

export interface AttemptSpec {
  readonly task: BatchTask
  readonly flags?: ConfigFlags
  /** Refuses approvals, where they would wait for a person. */
  readonly unattended?: boolean
  /** Refuses a model whose price is unknown, for a batch with a budget. */
  readonly needsPrice?: boolean
  /** The attempts of one batch share what a worker has fetched. */
  readonly batchId?: string
}

export interface Failure {
  readonly code: string
  readonly message: string
}

/** Makes a session known to the fleet. A repeat changes nothing. The first drive makes the checkout and the log. */
export async function addSpec(db: Queryable, sessionId: string, spec: SessionSpec): Promise<void> {
  await db.query('INSERT INTO specs (session_id, spec) VALUES ($1, $2) ON CONFLICT DO NOTHING', [
    sessionId,
    JSON.stringify(spec),
  ])
}

export async function specOf(db: Queryable, sessionId: string): Promise<SessionSpec | undefined> {
  const { rows } = await db.query<{ spec: string }>('SELECT spec FROM specs WHERE session_id = $1', [sessionId])
  return rows[0] && (JSON.parse(rows[0].spec) as SessionSpec)
}

/** Removes its orders too. */
export async function removeSpec(db: Queryable, sessionId: string): Promise<void> {
  await db.query('DELETE FROM specs WHERE session_id = $1', [sessionId])
}

/** Why the last drive gave up, if it did. The next drive that has work clears it. */
export async function failureOf(db: Queryable, sessionId: string): Promise<Failure | undefined> {
  const sql = 'SELECT failure FROM specs WHERE session_id = $1 AND failure IS NOT NULL'
  const { rows } = await db.query<{ failure: string }>(sql, [sessionId])
  return rows[0] && (JSON.parse(rows[0].failure) as Failure)
}

/** The result and the patch of an attempt that has been judged. */
export async function outcomeOf<Result>(
  db: Queryable,
  sessionId: string,
): Promise<{ readonly result: Result; readonly patch: Buffer } | undefined> {
  const sql = 'SELECT outcome, patch FROM specs WHERE session_id = $1 AND outcome IS NOT NULL'
  const { rows } = await db.query<{ outcome: string; patch: Buffer }>(sql, [sessionId])
  return rows[0] && { result: JSON.parse(rows[0].outcome) as Result, patch: rows[0].patch }
}

/** How far each of these attempts is, by session id. One that has not begun is left out. */
export async function progressOf(db: Queryable, sessionIds: readonly string[]): Promise<Map<string, AttemptProgress>> {
  const sql = 'SELECT session_id, progress FROM specs WHERE session_id = ANY($1) AND progress IS NOT NULL'
  const { rows } = await db.query<{ session_id: string; progress: string }>(sql, [sessionIds])
  return new Map(rows.map((row) => [row.session_id, JSON.parse(row.progress) as AttemptProgress]))
}
