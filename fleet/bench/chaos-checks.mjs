// What chaos.mjs checks. Each check gives a list of problems.
import { execFileSync } from 'node:child_process'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { verifySession } from 'reins'
import { PostgresStore } from '../dist/store/postgres-store.js'
import { connectTemporal } from '../dist/settings/temporal.js'

/** Has the database itself note which process takes each lease and writes each row of a log. */
export const AUDIT = `
CREATE TABLE audit (
  number bigint GENERATED ALWAYS AS IDENTITY,
  id text,
  is_lease boolean,
  writer text DEFAULT current_setting('application_name'),
  at timestamptz DEFAULT clock_timestamp()
);
CREATE FUNCTION note_lease() RETURNS trigger LANGUAGE plpgsql AS
  $$ BEGIN INSERT INTO audit (id, is_lease) VALUES (NEW.id, true); RETURN NULL; END $$;
CREATE FUNCTION note_write() RETURNS trigger LANGUAGE plpgsql AS
  $$ BEGIN INSERT INTO audit (id, is_lease) SELECT id, false FROM sessions WHERE key = NEW.session; RETURN NULL; END $$;
CREATE TRIGGER audit_create AFTER INSERT ON sessions FOR EACH ROW EXECUTE FUNCTION note_lease();
CREATE TRIGGER audit_lease AFTER UPDATE ON sessions FOR EACH ROW
  WHEN (NEW.epoch <> OLD.epoch) EXECUTE FUNCTION note_lease();
CREATE TRIGGER audit_log AFTER INSERT ON log FOR EACH ROW EXECUTE FUNCTION note_write();
CREATE TRIGGER audit_packs AFTER INSERT ON packs FOR EACH ROW EXECUTE FUNCTION note_write();
`

/** For each session that a killed worker was at work on, the seconds until another worker wrote to its log. */
export async function takeoversAfter(db, victim, killedAt) {
  const { rows } = await db.query(
    `SELECT id FROM (SELECT DISTINCT ON (id) id, writer FROM audit ORDER BY id, number DESC) last
     JOIN sessions USING (id) WHERE writer = $1 AND is_turn_open`,
    [victim],
  )
  const sql = `SELECT min(at) AS at FROM audit WHERE id = $1 AND writer <> $2 AND at > $3 AND NOT is_lease`
  const seconds = []
  for (const { id } of rows) {
    let at
    while (!at && Date.now() < killedAt + 120_000) {
      await sleep(200)
      at = (await db.query(sql, [id, victim, new Date(killedAt)])).rows[0].at
    }
    seconds.push(at ? (at - killedAt) / 1000 : Infinity)
  }
  return seconds
}

export function checkPatches(folder, ids, steps) {
  const copy = join(folder, 'copy')
  const git = (...args) => execFileSync('git', args, { cwd: copy, stdio: 'pipe' })
  execFileSync('git', ['clone', '-q', 'repo', 'copy'], { cwd: folder })
  return ids.flatMap((id) => {
    try {
      git('clean', '-fdxq')
      git('apply', join(folder, 'out', id, 'patch.diff'))
      const names = readdirSync(copy).filter((name) => name !== '.git')
      if (names.length !== steps + 1) return [`${id}: has the files ${names.join(' ')}`]
      for (let step = 0, expected = 'start\0'; step <= steps; expected += `${id} ${++step}\0`) {
        if (readFileSync(join(copy, `${step}.bin`), 'utf8') !== expected) return [`${id}: ${step}.bin is wrong`]
      }
      return []
    } catch (error) {
      return [`${id}: ${error.message}`]
    }
  })
}

export async function checkLogs(db, expected) {
  const store = new PostgresStore(db)
  const { rows } = await db.query('SELECT id FROM sessions')
  const problems = rows.length === expected ? [] : [`there are ${rows.length} sessions`]
  for (const { id } of rows) {
    const verdict = await verifySession(store, id)
    problems.push(...verdict.problems.map(({ line, problem }) => `${id}, line ${line}: ${problem}`))
    if (verdict.isTurnOpen) problems.push(`${id}: a turn was left open`)
  }
  return problems
}

export async function checkInputs(db, accepted) {
  const problems = accepted.length > 0 ? [] : ['no input was accepted']
  for (const { sessionId, text } of accepted) {
    const sql = 'SELECT lines FROM log JOIN sessions ON session = key WHERE id = $1 AND strpos(lines, $2) > 0'
    const lines = (await db.query(sql, [sessionId, text])).rows.flatMap((row) => row.lines.split('\n'))
    const count = lines.filter((line) => line.includes(text) && JSON.parse(line).type === 'user/message').length
    if (count !== 1) problems.push(`${sessionId}: the model got "${text}" ${count} times`)
  }
  return problems
}

/** Every write must come from the process that took the session's lease last. */
export async function checkWriters(db) {
  const { rows } = await db.query('SELECT id, is_lease, writer FROM audit ORDER BY number')
  const holders = new Map()
  const problems = rows.some((row) => !row.is_lease) ? [] : ['no write was noted']
  for (const { id, is_lease: isLease, writer } of rows) {
    if (isLease) holders.set(id, writer)
    else if (holders.get(id) !== writer) problems.push(`${id}: ${writer} wrote while ${holders.get(id)} held it`)
  }
  return problems
}

export async function findKey(db, settings, model, key) {
  const isUsed = model.requests.every(({ headers }) => headers.authorization === `Bearer ${key}`)
  const problems = isUsed ? [] : ['the workers did not use the key']
  const { rows: tables } = await db.query(`SELECT tablename FROM pg_tables WHERE schemaname = 'public'`)
  for (const { tablename } of tables) {
    const { rows } = await db.query(`SELECT * FROM "${tablename}"`)
    if (holds(rows, key)) problems.push(`it is in the table ${tablename}`)
  }
  const temporal = await connectTemporal(settings)
  let events = 0
  let longest = 0
  for await (const { workflowId, runId } of temporal.workflow.list()) {
    const history = await temporal.workflow.getHandle(workflowId, runId).fetchHistory()
    events += history.events.length
    longest = Math.max(longest, history.events.length)
    if (holds(history, key)) problems.push(`it is in the history of ${workflowId}`)
    if (holds(history, 'task t')) problems.push(`a prompt is in the history of ${workflowId}`)
  }
  await temporal.connection.close()
  console.log(`Temporal has ${events} events, and ${longest} in its longest history.`)
  return events > 0 ? problems : [...problems, 'no history was read']
}

function holds(value, text) {
  if (typeof value === 'string') return value.includes(text)
  if (value instanceof Uint8Array) return Buffer.from(value).includes(text)
  return typeof value === 'object' && value !== null && Object.values(value).some((inner) => holds(inner, text))
}
