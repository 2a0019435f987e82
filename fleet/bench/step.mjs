// Times a step on PostgreSQL, with packs, against a step on JSONL, and counts what each kind of step writes.
// Usage: npm run build && node fleet/bench/step.mjs [--steps 50] [--rounds 5] [--files 200] [--sessions 100000]
import { execSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { createSessionManager } from 'reins'
import { Checkout, Repositories } from 'reins/batch'
import { serveScriptedModel } from 'reins/testing'
import { Database } from '../dist/database/database.js'
import { startServers } from '../dist/dev/servers.js'
import { DriveStore } from '../dist/store/drive-store.js'
import { PostgresStore } from '../dist/store/postgres-store.js'
import { Workspace } from '../dist/workspace/workspace.js'

const DEFAULTS = { steps: 50, rounds: 5, files: 200, sessions: 100_000 }
const options = Object.fromEntries(Object.keys(DEFAULTS).map((name) => [name, { type: 'string' }]))
const given = Object.entries(parseArgs({ options }).values).map(([name, text]) => [name, Number(text)])
for (const [name, value] of given) if (!(value > 0)) throw new Error(`--${name} must be a number above 0`)
const size = { ...DEFAULTS, ...Object.fromEntries(given) }

const TARGET = 1.5
const source = () =>
  Array.from({ length: 50 }, (_, n) => `const v${n} = '${randomBytes(12).toString('hex')}'\n`).join('')
const pathOf = (n) => `src/${Math.floor((n % size.files) / 20)}/${n % size.files}.ts`
// Each call differs from the last, or reins would stop the agent for repeating itself.
const KINDS = [
  { name: 'read a file of 2 kB', call: (n) => ['read', { file_path: pathOf(n) }] },
  { name: 'a command, no change', call: (n) => ['bash', { command: `echo ${n}` }] },
  { name: 'write a file of 2 kB', changes: true, call: (n) => ['write', { file_path: `${n}.ts`, content: source() }] },
  { name: 'a command that edits', changes: true, call: (n) => ['bash', { command: `echo ${n} >> ${pathOf(n)}` }] },
]

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]
const round = (value, digits = 1) => Number(value.toFixed(digits))
const root = mkdtempSync(join(tmpdir(), 'reins-step-'))
const newFolder = () => mkdtempSync(join(root, 'folder-'))

function makeRepository() {
  const repo = newFolder()
  for (let n = 0; n < size.files; n++) {
    mkdirSync(join(repo, pathOf(n), '..'), { recursive: true })
    writeFileSync(join(repo, pathOf(n)), source())
  }
  execSync('git init -q && git add -A && git -c user.name=bench -c user.email=bench@localhost commit -qm start', {
    cwd: repo,
  })
  return new Repositories(newFolder()).pin({ repo })
}

async function written(database) {
  const { rows } = await database.query(`SELECT
    (SELECT count(*) FROM log)::float8 AS "log rows", (SELECT sum(bytes) FROM sessions)::float8 AS "log bytes",
    (SELECT count(*) FROM packs)::float8 AS packs, (SELECT sum(length(data)) FROM packs)::float8 AS "pack bytes",
    (pg_current_wal_insert_lsn() - '0/0')::float8 AS "WAL bytes"`)
  return rows[0]
}

/** One turn. It gives the time from each request to the next. Without `database`, the log is JSONL. */
async function turn(kind, base, database) {
  const times = []
  const model = await serveScriptedModel((_request, index) => {
    times.push(performance.now())
    const [name, args] = kind.call(index)
    return index < size.steps ? { calls: [{ name, arguments: args }] } : { text: 'done' }
  })
  const id = randomBytes(6).toString('hex')
  const { folder } = await Checkout.open(base, join(newFolder(), 'files'))
  const store = database && (await DriveStore.take(database, { sessionId: id, drive: 1, attempt: 1 }))
  const workspace = store && (await Workspace.open(store, { folder, scratch: newFolder(), baseCommit: base.commit }))
  const manager = createSessionManager({
    home: newFolder(),
    flags: { mode: 'full' },
    ...(store && { store, plugins: [workspace.plugin] }),
  })
  try {
    const client = await manager.create({
      id,
      cwd: folder,
      choice: { model: 'compatible/test', baseUrl: model.baseUrl },
    })
    await client.send({ as: 'followup', text: 'go' })
    await client.whenIdle()
  } finally {
    await manager.close()
    await store?.release()
    await model.close()
  }
  if (times.length !== size.steps + 1) throw new Error(`"${kind.name}" took ${times.length - 1} steps`)
  return times.slice(1).map((time, index) => time - times[index])
}

async function measure(kind, base, database) {
  const [jsonl, postgres] = [[], []]
  const before = await written(database)
  // They take turns, so that a busy moment of the machine hits both.
  for (let n = 0; n < size.rounds; n++) {
    jsonl.push(...(await turn(kind, base)))
    postgres.push(...(await turn(kind, base, database)))
  }
  const writes = Object.entries(await written(database)).map(([name, after]) => [
    name,
    round((after - before[name]) / (size.steps * size.rounds), name.endsWith('bytes') ? 0 : 1),
  ])
  const ratio = round(median(postgres) / median(jsonl), 2)
  if (!kind.changes && ratio > TARGET) process.exitCode = 1
  return {
    'JSONL ms': round(median(jsonl)),
    'PostgreSQL ms': round(median(postgres)),
    ratio,
    ...Object.fromEntries(writes),
  }
}

async function timeLists(database) {
  await database.query(
    `INSERT INTO sessions (id, cwd, header, prompt_title, updated_at)
     SELECT id, cwd, json_build_object('id', id, 'createdAt', 1, 'cwd', cwd), '"a task"', now() - n * interval '1 second'
     FROM generate_series(1, $1::integer) n, left(md5(n::text), 12) id, concat('/work/', n % 1000) cwd`,
    [size.sessions],
  )
  await database.query('VACUUM ANALYZE sessions')
  const store = new PostgresStore(database)
  const id = await store.newest('/work/1')
  const reads = {
    'list all': () => store.list(),
    'list the newest 100': () => store.list({ limit: 100 }),
    'list one folder': () => store.list({ cwd: '/work/1' }),
    'resolve a prefix': () => store.resolve(id.slice(0, 10)),
  }
  const table = {}
  for (const [name, read] of Object.entries(reads)) {
    const times = []
    for (let n = 0; n < 3; n++) {
      const start = performance.now()
      await read()
      times.push(performance.now() - start)
    }
    table[name] = { ms: round(median(times)) }
  }
  return table
}

const servers = await startServers(newFolder())
try {
  await servers.temporal.stop()
  const database = await Database.connect({ url: servers.databaseUrl })
  const base = await makeRepository()
  const table = {}
  for (const kind of KINDS) table[kind.name] = await measure(kind, base, database)
  console.log(`For each step, in a repository of ${size.files} files. With no change, the target is ${TARGET} x JSONL.`)
  console.table(table)
  console.log(`With ${size.sessions} sessions:`)
  console.table(await timeLists(database))
  await database.close()
} finally {
  await servers.stop()
  rmSync(root, { recursive: true, force: true })
}
