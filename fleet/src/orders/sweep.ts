import type { Client } from '@temporalio/client'
import { poke } from './poke.ts'
import type { Queryable } from '../database/orders-schema.ts'

/** The most sessions that one sweep pokes. It picks them at random, so that none waits behind the same others. */
const MAX_POKES = 200

/**
 * Pokes the sessions whose orders have waited `ageMs` for a holder, as when a client died before its poke. An order
 * is swept again only when it has waited twice as long, or a minute more, so a full fleet is not flooded.
 * It also drops old results.
 */
export async function sweep(db: Queryable, temporal: Client, taskQueue: string, ageMs: number): Promise<void> {
  const { rows } = await db.query<{ session_id: string }>(
    `UPDATE orders SET swept_at = now() WHERE id IN (
       SELECT id FROM orders
       WHERE done_at IS NULL AND NOT is_begun AND placed_at < now() - $1 * interval '1 millisecond'
         AND (swept_at IS NULL OR now() - swept_at > least(swept_at - placed_at, interval '1 minute'))
       ORDER BY random() LIMIT $2 FOR UPDATE SKIP LOCKED)
     RETURNING session_id`,
    [ageMs, MAX_POKES],
  )
  for (const sessionId of new Set(rows.map((row) => row.session_id))) await poke(temporal, taskQueue, sessionId)
  await db.query(`DELETE FROM orders WHERE done_at < now() - interval '1 hour'`)
}
