// A client's side of an order: one `SessionClient` call, which waits in the database for the session's holder.
import { randomUUID } from 'node:crypto'
import type { OutgoingMessage } from 'reins'
import { CHANNELS, type Queryable } from '../database/orders-schema.ts'
import type { Failure } from './specs.ts'

/** `open` only makes a worker hold the session. `release` makes it let go, and stops a turn. The rest are the client's. */
export type OrderMethod =
  | 'open'
  | 'release'
  | 'state'
  | 'send'
  | 'editInbox'
  | 'hold'
  | 'cancel'
  | 'answer'
  | 'commands'
  | 'runCommand'
  | 'runShell'
  | 'configure'
  | 'carryOn'
  | 'whenIdle'
  | 'rewind'
  | 'history'
  | 'diff'
  | 'fork'
  | 'rename'

export interface Order {
  readonly method: OrderMethod
  /** A null stands for an argument that is left out. */
  readonly args: readonly unknown[]
}

export type OrderResult = { readonly value?: unknown } | { readonly error: Failure }

const MAX_ORDER_BYTES = 64 * 1024 * 1024

/** Gives a message its id and a fork its key, so that a holder that takes over can safely repeat the call. */
function repeatable({ method, args }: Order): Order {
  if (method === 'fork') return { method, args: [args[0], args[1] ?? randomUUID()] }
  if (method !== 'send') return { method, args }
  const message = args[0] as OutgoingMessage
  return { method, args: [{ ...message, id: message.id ?? randomUUID() }] }
}

/**
 * Stores an order and tells the holder, if there is one. Call `poke` next, in case there is none. It gives the order's
 * id, which is the same for a repeat with the same `key`.
 */
export async function placeOrder(
  db: Queryable,
  sessionId: string,
  order: Order,
  key: string = randomUUID(),
): Promise<string> {
  const call = JSON.stringify(repeatable(order))
  if (Buffer.byteLength(call) > MAX_ORDER_BYTES)
    throw Object.assign(new Error('a message can be up to 64 MiB'), { code: 'TOO_LARGE' })
  const { rows } = await db.query<{ id: string }>(
    `INSERT INTO orders (session_id, key, call) SELECT session_id, $2, $3 FROM specs WHERE session_id = $1
     ON CONFLICT (session_id, key) DO UPDATE SET key = excluded.key
     RETURNING id, pg_notify($4, session_id)`,
    [sessionId, key, call, CHANNELS.orders],
  )
  if (!rows[0]) throw Object.assign(new Error(`there is no session "${sessionId}"`), { code: 'SESSION_NOT_FOUND' })
  return rows[0].id
}

/** Undefined while the order waits or runs. A result is kept for an hour. */
export async function resultOf(db: Queryable, orderId: string): Promise<OrderResult | undefined> {
  const { rows } = await db.query<{ result: string | null }>('SELECT result FROM orders WHERE id = $1', [orderId])
  if (!rows[0]) return { error: { code: 'SESSION_NOT_FOUND', message: 'the session was deleted' } }
  return rows[0].result === null ? undefined : (JSON.parse(rows[0].result) as OrderResult)
}

/** Takes an order back, unless a holder has begun it. It returns whether it did. */
export async function withdrawOrder(db: Queryable, orderId: string): Promise<boolean> {
  const sql = 'DELETE FROM orders WHERE id = $1 AND NOT is_begun AND done_at IS NULL'
  return (await db.query(sql, [orderId])).rowCount === 1
}
