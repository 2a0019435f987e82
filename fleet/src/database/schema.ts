// The tables, and how a database is brought up to date. A released migration never changes: add another.
import { BATCH_SCHEMA } from './batch-schema.ts'
import { ORDERS_SCHEMA } from './orders-schema.ts'

export const MIGRATIONS: readonly string[] = [
  `
  CREATE SEQUENCE epochs;

  -- No column that an append changes is indexed, so that an append rewrites no index entry of this table.
  CREATE TABLE sessions (
    key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- It is null while the session is being imported, which hides it.
    id text COLLATE "C" UNIQUE,
    -- This and the titles are JSON in text, since jsonb refuses NUL and reorders keys.
    header text NOT NULL,
    cwd text NOT NULL,
    spawned_by text COLLATE "C",
    prompt_title text,
    given_title text,
    base_commit text,
    epoch bigint NOT NULL DEFAULT 0,
    drive bigint NOT NULL DEFAULT -1,
    attempt integer NOT NULL DEFAULT 0,
    held_until timestamptz,
    next_seq integer NOT NULL DEFAULT 0,
    bytes bigint NOT NULL DEFAULT 0,
    is_turn_open boolean NOT NULL DEFAULT false,
    updated_at timestamptz NOT NULL DEFAULT now()
  ) WITH (fillfactor = 70);
  CREATE INDEX ON sessions (left(cwd, 500));
  CREATE INDEX ON sessions (spawned_by) WHERE spawned_by IS NOT NULL;

  -- A row has the events of one write as JSON Lines. The last of them has the seq before next_seq.
  CREATE TABLE log (
    session bigint NOT NULL REFERENCES sessions ON DELETE CASCADE,
    next_seq integer NOT NULL,
    lines text NOT NULL,
    PRIMARY KEY (session, next_seq)
  );

  -- A row has what changed in a workspace since the row before. The session's log had then reached next_seq.
  CREATE TABLE packs (
    session bigint NOT NULL REFERENCES sessions ON DELETE CASCADE,
    number integer NOT NULL,
    next_seq integer NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (session, number)
  );
  ALTER TABLE packs ALTER data SET STORAGE EXTERNAL;
  ${ORDERS_SCHEMA}
  ${BATCH_SCHEMA}
  `,
]

const LOCK = 0x7265696e73

/**
 * One query, which the server runs as one transaction without waiting for the client. So a worker that freezes
 * can't keep the lock, and all but the first of the workers that start together find nothing to do.
 */
export const migrationQuery = (version: number, statements: string): string => `
  SELECT pg_advisory_xact_lock(${LOCK});
  DO $migration$ BEGIN
    CREATE TABLE IF NOT EXISTS reins_migrations (version integer PRIMARY KEY, applied_at timestamptz DEFAULT now());
    IF NOT EXISTS (SELECT FROM reins_migrations WHERE version = ${version}) THEN
      ${statements}
      INSERT INTO reins_migrations (version) VALUES (${version});
    END IF;
  END $migration$`
