// What a holder shows its clients beside the log.
import type { LiveState, SessionUpdate } from 'reins'
import type { Queryable } from '../database/orders-schema.ts'

export interface PublishedState {
  readonly state: LiveState
  /** The seq after the last event that the state results from. All events before it are durable. */
  readonly nextSeq: number
}

/** Live output goes by `NOTIFY` alone, and is stored nowhere. */
export interface LiveOutput {
  readonly sessionId: string
  /** Counts up within a drive. PostgreSQL would fold equal notices of one statement into one. */
  readonly index: number
  readonly update: Extract<SessionUpdate, { kind: 'output' | 'shell' }>
}

/** Undefined if no worker holds the session. The state of a worker that died stays until another takes over. */
export async function liveStateOf(db: Queryable, sessionId: string): Promise<PublishedState | undefined> {
  const sql = 'SELECT state FROM specs WHERE session_id = $1 AND state IS NOT NULL'
  const { rows } = await db.query<{ state: string }>(sql, [sessionId])
  return rows[0] && (JSON.parse(rows[0].state) as PublishedState)
}
