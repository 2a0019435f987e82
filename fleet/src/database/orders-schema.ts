import type { QueryResult, QueryResultRow } from 'pg'

/** Runs one statement. Nothing here opens a transaction, whose locks a frozen worker would keep. */
export interface Queryable {
  query<Row extends QueryResultRow>(text: string, values?: unknown[]): Promise<QueryResult<Row>>
}

/** What each `NOTIFY` channel carries. A notice can be lost, so a listener also reads the tables now and then. */
export const CHANNELS = {
  /** The id of a session that has a new order. */
  orders: 'reins_orders',
  /** The id of an order that has its result. */
  results: 'reins_results',
  /** The id of a session whose live state has changed. */
  state: 'reins_state',
  /** The id of a session whose attempt must stop after its step, in such a way that it can go on. */
  pause: 'reins_pause',
  /** A `LiveOutput`, as JSON. */
  output: 'reins_output',
} as const

// JSON is kept as `text`, since `jsonb` refuses \u0000.
export const ORDERS_SCHEMA = `
CREATE TABLE specs (
  session_id text PRIMARY KEY,
  spec text NOT NULL,
  drive bigint NOT NULL DEFAULT 0,
  attempt integer NOT NULL DEFAULT 0,
  -- False while a turn may be under way, and true after a cancel or an idle drive. It is null before any work.
  is_stopped boolean,
  state text,
  progress text,
  failure text,
  outcome text,
  patch bytea
);
CREATE TABLE orders (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  session_id text NOT NULL REFERENCES specs ON DELETE CASCADE,
  key text NOT NULL,
  call text,
  is_begun boolean NOT NULL DEFAULT false,
  result text,
  placed_at timestamptz NOT NULL DEFAULT now(),
  swept_at timestamptz,
  done_at timestamptz,
  UNIQUE (session_id, key)
);
CREATE INDEX orders_open ON orders (session_id, id) WHERE done_at IS NULL;
CREATE INDEX orders_done ON orders (done_at) WHERE done_at IS NOT NULL;
`
