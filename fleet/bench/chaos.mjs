// Runs a batch on real servers while workers are killed, frozen and stopped, and each server is restarted.
// Usage: npm run build && node fleet/bench/chaos.mjs [--tasks 100] [--workers 3] [--steps 8] [--jobs 9] [--seed 1]
import { execFileSync, spawn } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, openSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import { serveScriptedModel } from 'reins/testing'
import { connectFleet } from '../dist/client/manager.js'
import { Database } from '../dist/database/database.js'
import { startServers } from '../dist/dev/servers.js'
import { AUDIT, checkInputs, checkLogs, checkPatches, checkWriters, findKey, takeoversAfter } from './chaos-checks.mjs'

const DEFAULTS = { tasks: 100, workers: 3, steps: 8, jobs: 9, heartbeat: 5, 'model-ms': 200, rounds: 10, seed: 1 }
const options = Object.fromEntries(Object.keys(DEFAULTS).map((name) => [name, { type: 'string' }]))
const given = Object.entries(parseArgs({ options }).values).map(([name, text]) => [name, Number(text)])
for (const [name, value] of given) if (!(value > 0)) throw new Error(`--${name} must be a number above 0`)
const size = { ...DEFAULTS, ...Object.fromEntries(given) }
if (size.workers < 2) throw new Error('--workers must be at least 2, so that one can take over')

const CLI = fileURLToPath(new URL('../bin/reins-fleet.js', import.meta.url))
const KEY = `sk-chaos-${randomBytes(16).toString('hex')}`
const FAULTS = ['SIGKILL', 'SIGSTOP', 'SIGTERM', 'postgres', 'temporal']
const folder = mkdtempSync(join(tmpdir(), 'reins-chaos-'))
const started = Date.now()
const say = (text) => console.log(`${((Date.now() - started) / 1000).toFixed(1).padStart(6)} s  ${text}`)

/** Numbers in [0, 1) that the seed decides. Faults and inputs each have their own, so that timing changes neither. */
function seeded(state) {
  return () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32
}

/** Each step builds on the file of the step before, so a file that a takeover lost shows in the patch. */
async function reply({ messages }) {
  await sleep(size['model-ms'])
  const id = /task (t\d+)/.exec(JSON.stringify(messages.slice(1)))[1]
  const results = JSON.stringify(messages.filter(({ role }) => role === 'tool'))
  const step = Array.from({ length: size.steps }, (_, n) => n + 1).find((n) => !results.includes(`wrote-${n}.`))
  if (!step) return { text: 'Done.' }
  const write = `{ cat ${step - 1}.bin; printf '${id} ${step}\\0'; } > ${step}.bin`
  return {
    calls: [{ name: 'bash', arguments: { command: `${write}; ${step === 1 ? 'env; ' : ''}echo wrote-${step}.` } }],
  }
}

function makeTasks() {
  const repo = join(folder, 'repo')
  mkdirSync(repo)
  writeFileSync(join(repo, '0.bin'), 'start\0')
  const author = ['-c', 'user.name=bench', '-c', 'user.email=bench@example.com']
  for (const args of ['init -q', 'add .', 'commit -qm first'])
    execFileSync('git', [...author, ...args.split(' ')], { cwd: repo })
  const ids = Array.from({ length: size.tasks }, (_, n) => `t${n}`)
  const lines = ids.map((id) => JSON.stringify({ id, repo, prompt: `task ${id}`, until: `test -f ${size.steps}.bin` }))
  writeFileSync(join(folder, 'tasks.jsonl'), lines.join('\n'))
  return ids
}

const ids = makeTasks()
const model = await serveScriptedModel(reply)
const servers = await startServers(join(folder, 'servers'))
const settings = {
  databaseUrl: servers.databaseUrl,
  temporal: { address: servers.temporalAddress },
  namespace: 'default',
  taskQueue: 'reins',
}
const db = await Database.connect({ url: settings.databaseUrl })
await db.query(AUDIT)
const children = new Set()
process.on('exit', () => children.forEach((child) => child.kill('SIGKILL')))
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1))

/** Starts the command as on a machine of its own. The database knows it by `name`. */
function start(name, args, extraEnv) {
  const home = join(folder, name)
  mkdirSync(home)
  const log = openSync(join(folder, `${name}.log`), 'w')
  const fleet = {
    REINS_FLEET_DATABASE: `${settings.databaseUrl}?application_name=${name}`,
    REINS_FLEET_TEMPORAL: settings.temporal.address,
  }
  const env = { PATH: process.env.PATH, HOME: home, REINS_HOME: home, ...fleet, ...extraEnv }
  const child = spawn(process.execPath, [CLI, ...args], { cwd: folder, env, stdio: ['ignore', log, log] })
  children.add(child)
  return { name, child, exited: once(child, 'exit') }
}

let workersStarted = 0
function startWorker() {
  // Any one worker has room for the whole batch, so that a takeover never waits for a free place.
  const flags = ['--jobs', 2 * size.jobs, '--heartbeat', size.heartbeat, '--idle', 1].map(String)
  return start(`worker-${++workersStarted}`, ['worker', ...flags], { REINS_API_KEY: KEY })
}
const workers = Array.from({ length: size.workers }, startWorker)
const modelFlags = ['--model', 'compatible/test', '--base-url', model.baseUrl, '--mode', 'full']
const batch = start('batch', ['batch', 'tasks.jsonl', '--out', 'out', '--jobs', String(size.jobs), ...modelFlags])
let isRunning = true
void batch.exited.then(() => (isRunning = false))

/** The sessions that are at work, with the worker that last wrote to each. */
async function held() {
  const { rows } = await db.query(`SELECT DISTINCT ON (id) id, writer FROM sessions JOIN audit USING (id)
    WHERE held_until > now() AND is_turn_open ORDER BY id, audit.number DESC`)
  return rows
}

const takeovers = []
const dealt = []
/** The sessions that a frozen worker had lost when it woke. Without any, nothing has put the fencing to the test. */
let overtaken = 0
async function dealFault(fault, random) {
  const choice = random()
  let busy = []
  while (isRunning && busy.length === 0) {
    const sessions = await held()
    busy = workers.filter(({ name }) => sessions.some(({ writer }) => writer === name))
    await sleep(20)
  }
  if (!isRunning) return
  dealt.push(fault)
  if (fault in servers) {
    say(`restart of ${fault}`)
    await servers[fault].restart()
    // The workers reconnect with a backoff. The next fault's figures should not include it.
    return sleep(size.heartbeat * 2000)
  }
  const victim = busy[Math.floor(choice * busy.length)]
  const at = Date.now()
  victim.child.kill(fault)
  say(`${fault} to ${victim.name}`)
  if (fault === 'SIGSTOP') {
    const wasHeld = (await held()).filter(({ writer }) => writer === victim.name)
    await sleep(size.heartbeat * 2500)
    const sql = 'SELECT DISTINCT id FROM audit WHERE is_lease AND id = ANY($1) AND writer <> $2 AND at > $3'
    overtaken += (await db.query(sql, [wasHeld.map(({ id }) => id), victim.name, new Date(at)])).rowCount
    return void victim.child.kill('SIGCONT')
  }
  await victim.exited
  if (fault === 'SIGKILL') {
    const seconds = await takeoversAfter(db, victim.name, at)
    takeovers.push(...seconds.map(({ written }) => written))
    const list = (name) => seconds.map((one) => one[name].toFixed(1)).join(', ')
    say(`${seconds.length} sessions taken over after ${list('leased')} s, and at work after ${list('written')} s`)
  }
  // Only now, since on one machine its start would take the CPU from the takeovers.
  workers[workers.indexOf(victim)] = startWorker()
}

async function dealFaults() {
  const random = seeded(size.seed)
  for (let round = 0; round < size.rounds && isRunning; round++) {
    const shuffled = FAULTS.map((fault) => [random(), fault]).sort(([a], [b]) => a - b)
    for (const [, fault] of shuffled) {
      await sleep(500 + 1500 * random())
      await dealFault(fault, random)
    }
  }
}

/** Steers sessions all along. An input is accepted once `send` has resolved. */
const accepted = []
const refused = []
async function sendInputs() {
  const random = seeded(size.seed + 1)
  const manager = await connectFleet(settings, { home: join(folder, 'client'), patienceMs: 120_000 })
  const send = async (sessionId, text) => {
    const client = await manager.connect(sessionId)
    await client.send({ as: 'steer', text }).then(
      () => accepted.push({ sessionId, text }),
      (error) => refused.push(error.code),
    )
    await client.close()
  }
  const sending = []
  const sent = []
  while (isRunning) {
    const sessions = await held()
    const session = sessions[Math.floor(random() * sessions.length)]
    // Each input costs its session a step, so without a limit a small batch would never end.
    const isDue = session && sent.filter((id) => id === session.id).length < 3
    if (isDue) sent.push(session.id)
    if (isDue) sending.push(send(session.id, `input-${sending.length}.`))
    await sleep(700)
  }
  await Promise.all(sending)
  await manager.close()
}

/** A batch that hangs must fail the run, and not hold it up for ever. */
async function failOnSilence() {
  const sql = `SELECT FROM audit HAVING max(at) < now() - $1 * interval '1 second'`
  const seconds = 60 + 4 * size.heartbeat
  while (isRunning && (await db.query(sql, [seconds])).rowCount === 0) await sleep(1000)
  if (!isRunning) return
  say(`nothing has been written for ${seconds} s`)
  batch.child.kill('SIGKILL')
}

say(`${JSON.stringify(size)} in ${folder}`)
await Promise.all([dealFaults(), sendInputs(), failOnSilence()])
const [code] = await batch.exited
say(`the batch has ended with exit code ${code}`)
// An input that came as its task ended gets a turn of its own.
for (let quiet = 0, left = 600; quiet < 10 && left > 0; left--, await sleep(200)) {
  const { rowCount } = await db.query('SELECT FROM specs WHERE state IS NOT NULL OR NOT is_stopped')
  quiet = rowCount === 0 ? quiet + 1 : 0
}

const slowest = Math.max(...takeovers)
const missedFaults = FAULTS.filter((fault) => !dealt.includes(fault))
const checks = {
  [`every kind of fault was dealt (${dealt.length} in all)`]: missedFaults.map((one) => `no ${one}: raise --tasks`),
  [`${size.tasks} tasks finished with the right patch`]: [
    ...(code === 0 ? [] : [`the exit code is ${code}`]),
    ...checkPatches(folder, ids, size.steps),
  ],
  'every log verifies': await checkLogs(db, size.tasks),
  [`${accepted.length} accepted inputs are each logged once (${refused.length} refused)`]: await checkInputs(
    db,
    accepted,
  ),
  [`never two writers, though frozen workers woke with ${overtaken} sessions that they had lost`]: [
    ...(overtaken > 0 ? [] : ['the fencing was not tested: raise --tasks']),
    ...(await checkWriters(db)),
  ],
  "the model's key is neither in PostgreSQL nor in Temporal's history": await findKey(db, settings, model, KEY),
  [`${takeovers.length} takeovers after SIGKILL, the slowest in ${slowest.toFixed(1)} s, within ${2 * size.heartbeat} s`]:
    takeovers.length > 0 && slowest <= 2 * size.heartbeat ? [] : ['missed'],
}
for (const [name, problems] of Object.entries(checks)) {
  console.log(`${problems.length === 0 ? 'ok    ' : 'FAILED'}  ${name}`)
  for (const problem of problems.slice(0, 10)) console.log(`          ${problem}`)
}

for (const { child } of workers) child.kill('SIGKILL')
await Promise.all([...workers.map(({ exited }) => exited), db.close(), model.close()])
await servers.stop()
const hasFailed = Object.values(checks).some((problems) => problems.length > 0)
if (hasFailed) console.log(`The logs and the servers' data are kept in ${folder}`)
else rmSync(folder, { recursive: true })
process.exit(hasFailed ? 1 : 0)
