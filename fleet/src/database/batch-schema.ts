export const BATCH_SCHEMA = `
CREATE TABLE batches (
  id text PRIMARY KEY,
  -- Counts the submissions. Only the slots of the last one may take tasks.
  run integer NOT NULL,
  settings text NOT NULL,
  -- Why no more is run until the next submission: 'cancelled' or 'budget'.
  stopped text
);
CREATE TABLE batch_tasks (
  batch text NOT NULL REFERENCES batches ON DELETE CASCADE,
  -- It is new when a task is changed or retried.
  key text NOT NULL,
  position integer NOT NULL,
  task text NOT NULL,
  -- For a local repository, the commit that was shipped.
  commit text,
  -- The last submission that had the task in its file, and the last whose slot took it.
  wanted_in integer NOT NULL,
  taken_in integer NOT NULL DEFAULT 0,
  slot integer,
  -- The latest attempt, the results of those that have ended, and what they cost in US dollars.
  session_id text NOT NULL,
  results text NOT NULL DEFAULT '[]',
  cost double precision NOT NULL DEFAULT 0,
  is_done boolean NOT NULL DEFAULT false,
  -- Set once the submitter has written the task's files.
  is_collected boolean NOT NULL DEFAULT false,
  PRIMARY KEY (batch, key)
);
CREATE INDEX ON batch_tasks (batch, position) WHERE NOT is_done;
CREATE UNIQUE INDEX batch_tasks_slot ON batch_tasks (batch, taken_in, slot) WHERE NOT is_done AND slot IS NOT NULL;
CREATE INDEX ON batch_tasks (batch, position) WHERE is_done AND NOT is_collected;

CREATE TABLE shipped_commits (commit text PRIMARY KEY, shipment text NOT NULL, shallow text NOT NULL);
CREATE TABLE shipped_parts (
  shipment text NOT NULL,
  number integer NOT NULL,
  data bytea NOT NULL,
  stored_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (shipment, number)
);
`
