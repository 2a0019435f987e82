export const BATCH_SCHEMA = `
CREATE TABLE reins.batches (
  id text PRIMARY KEY,
  -- Counts the submissions. Only the slots of the last one may take tasks.
  run integer NOT NULL,
  settings text NOT NULL,
  -- Why no more is run until the next submission: 'cancelled' or 'budget'.
  stopped text
);
CREATE TABLE reins.batch_tasks (
  batch text NOT NULL REFERENCES reins.batches ON DELETE CASCADE,
  id text NOT NULL,
  position integer NOT NULL,
  task text NOT NULL,
  -- The last submission that had the task in its file, and the last whose slot took it.
  wanted_in integer NOT NULL,
  taken_in integer NOT NULL DEFAULT 0,
  slot integer,
  -- The attempt that is under way, the results of those before it, and what they cost in US dollars.
  session_id text NOT NULL,
  results text NOT NULL DEFAULT '[]',
  cost double precision NOT NULL DEFAULT 0,
  is_done boolean NOT NULL DEFAULT false,
  -- Set once the submitter has written the task's files.
  is_collected boolean NOT NULL DEFAULT false,
  PRIMARY KEY (batch, id)
);
CREATE INDEX ON reins.batch_tasks (batch, position) WHERE NOT is_done;
CREATE UNIQUE INDEX batch_tasks_slot ON reins.batch_tasks (batch, taken_in, slot) WHERE NOT is_done AND slot IS NOT NULL;
CREATE INDEX ON reins.batch_tasks (batch, position) WHERE is_done AND NOT is_collected;

CREATE TABLE reins.shipped_commits (commit text PRIMARY KEY, shipment text NOT NULL, shallow text NOT NULL);
CREATE TABLE reins.shipped_parts (
  shipment text NOT NULL,
  number integer NOT NULL,
  data bytea NOT NULL,
  stored_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (shipment, number)
);
`
