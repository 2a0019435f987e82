// What the submitter and the workers both read of a batch.
import { createHash } from 'node:crypto'
import type { ConfigFlags } from 'reins'
import type { Queryable } from '../database/orders-schema.ts'

export interface BatchSettings {
  readonly attempts: number
  /** What the batch's sessions on this fleet may cost together, in US dollars. */
  readonly budget?: number
  readonly flags: ConfigFlags
  readonly unattended?: boolean
}

export interface BatchRecord {
  readonly run: number
  readonly settings: BatchSettings
  readonly stopped: 'cancelled' | 'budget' | null
}

export async function batchOf(db: Queryable, batchId: string): Promise<BatchRecord | undefined> {
  type Row = Omit<BatchRecord, 'settings'> & { settings: string }
  const { rows } = await db.query<Row>('SELECT run, settings, stopped FROM batches WHERE id = $1', [batchId])
  return rows[0] && { ...rows[0], settings: JSON.parse(rows[0].settings) as BatchSettings }
}

/** It follows from the task's key, so that two workers that start the same attempt name the same session. */
export function attemptSessionId(key: string, attempt: number): string {
  return createHash('sha256').update(`fleet ${key} ${attempt}`).digest('hex').slice(0, 12)
}

/** In US dollars, by all of the batch's attempts, ended or not. */
export async function spentBy(db: Queryable, batchId: string): Promise<number> {
  const { rows } = await db.query<{ spent: number | null }>(
    `SELECT sum(t.cost + coalesce((s.progress::json #>> '{spend,cost}')::float8, 0)) AS spent
     FROM batch_tasks t LEFT JOIN specs s ON s.session_id = t.session_id AND NOT t.is_done WHERE t.batch = $1`,
    [batchId],
  )
  return Math.round((rows[0]?.spent ?? 0) * 1e9) / 1e9
}

/** The workers see this within seconds. It returns false for a batch that the fleet doesn't know. */
export async function cancelBatch(db: Queryable, batchId: string): Promise<boolean> {
  return (await db.query(`UPDATE batches SET stopped = 'cancelled' WHERE id = $1`, [batchId])).rowCount === 1
}
