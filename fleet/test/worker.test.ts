import { execSync } from 'node:child_process'
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { hostname } from 'node:os'
import { dirname, join } from 'node:path'
import { verifySession } from 'reins'
import { expect, onTestFinished, test, vi } from 'vitest'
import { COMMIT } from '../../test/support/rewind.ts'
import { isAlive, need, scratch, serve } from '../../test/support/system.ts'
import { agreeOnCommit } from '../src/batch/records.ts'
import { Database } from '../src/database/database.ts'
import { Claim } from '../src/orders/claim.ts'
import { liveStateOf } from '../src/orders/live.ts'
import { placeOrder, resultOf } from '../src/orders/orders.ts'
import { poke } from '../src/orders/poke.ts'
import { addSpec, failureOf, outcomeOf } from '../src/orders/specs.ts'
import { PostgresStore } from '../src/store/postgres-store.ts'
import { connectTemporal } from '../src/settings/temporal.ts'
import { sessionWorkflowId } from '../src/orders/session-contract.ts'
import { sessionActivities } from '../src/worker/activities.ts'
import { withdrawCredentials } from '../src/worker/credentials.ts'
import { OrderRunner } from '../src/worker/order-runner.ts'
import { changesOf } from '../src/workspace/changes.ts'
import { freshSettings, reinsFleet } from './support/fleet.ts'

const TIMEOUT_MS = 180_000
/** In seconds. A worker that a loaded machine stalls for this long loses its sessions, which no test expects. */
const HEARTBEAT = '20'
/** For the test that waits for takeovers. */
const SHORT_HEARTBEAT = ['--heartbeat', '5']
const soon = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 60_000, interval: 25 })
const bash = (command: string) => ({ calls: [{ name: 'bash', arguments: { command } }] })

/**
 * A fleet with no worker yet, a repository, and a model that answers by `script`. The tests share Temporal's namespace,
 * so no two may wake sessions of the same id.
 */
async function fleet(context, script) {
  const settings = await freshSettings(context)
  const db = await Database.connect({ url: settings.databaseUrl })
  const temporal = await connectTemporal(settings)
  onTestFinished(async () => void (await Promise.all([db.close(), temporal.connection.close()])))
  const model = await serve(script)
  const repo = scratch({ 'notes.txt': 'start\n', '.gitignore': 'ignored\n' })
  execSync(`git init -q && ${COMMIT}`, { cwd: repo })
  const home = scratch()
  const store = new PostgresStore(db)
  const choice = { model: 'compatible/test', baseUrl: model.baseUrl }
  const wake = (id) => poke(temporal, settings.taskQueue, id)
  const place = (id, method, ...args) => placeOrder(db, id, { method, args })
  const result = (orderId) => soon(async () => (await resultOf(db, orderId)) ?? expect.fail('no result yet')) as any
  const workflow = (id) => temporal.workflow.getHandle(sessionWorkflowId(id))
  return {
    settings,
    db,
    repo,
    home,
    store,
    choice,
    wake,
    place,
    result,
    workflow,
    add: (id, spec = {}) => addSpec(db, id, { repo, choice, mode: 'full', ...spec }),
    async order(id, method, ...args) {
      const orderId = await place(id, method, ...args)
      await wake(id)
      return result(orderId)
    },
    async logged(id, type) {
      const found: any[] = []
      for await (const events of store.read(id, { types: [type] })) found.push(...events.map(({ data }) => data))
      return found
    },
    async worker(flags: string[] = [], env = {}) {
      const worker = reinsFleet(settings, ['worker', '--heartbeat', HEARTBEAT, '--idle', '0', ...flags], { home, env })
      let log = ''
      worker.child.stderr.on('data', (text) => (log += text))
      context.onTestFailed(() => console.error(log))
      await soon(() => expect(log).toContain('worker ready'))
      return Object.assign({ exited: worker, log: () => log, signal: (name) => worker.child.kill(name) })
    },
    checkouts: () => readdirSync(join(home, 'fleet/checkouts', hostname()), { recursive: true }),
  }
}

const endOf = ({ reason }) => reason.reason?.kind ?? reason.kind
const promptOf = ({ messages }) => /prompt:(\w+)/.exec(JSON.stringify(messages))?.[1]
const followup = (text) => ({ as: 'followup', text })

test('work survives SIGKILL, SIGSTOP and SIGTERM in mid-turn', { timeout: TIMEOUT_MS }, async (context) => {
  const marks = scratch()
  const mark = (name) => soon(() => readFileSync(join(marks, name), 'utf8').trim() || expect.fail(name))
  const waitFor = (name) => `until [ -e ${marks}/${name} ]; do sleep 0.05; done`
  const steps = [
    bash('echo one >> notes.txt'),
    bash(`echo lost >> notes.txt; echo $$ > ${marks}/killed; ${waitFor('never')}`),
    bash('cat ignored >> notes.txt'),
    bash(`echo frozen >> notes.txt; echo $$ > ${marks}/frozen; ${waitFor('never')}`),
    bash(`echo $$ > ${marks}/stopping; ${waitFor('go')}; echo three >> notes.txt`),
    { text: 'done' },
  ]
  const asked: Record<string, number> = { task: 0, chat: 0, stop: 0 }
  const f = await fleet(context, (request) => {
    const name = promptOf(request)!
    const count = asked[name]!++
    return name === 'task' ? steps[count] : count === 0 ? { text: 'working', finish: 'never' } : { text: 'ok' }
  })
  const setup = 'echo two > ignored; echo start > notes.txt'
  const task = { id: 't', repo: f.repo, prompt: 'prompt:task', setup, ...f.choice }
  await f.add('task', { attempt: { task, flags: { mode: 'full' } } })
  await Promise.all([f.add('chat'), f.add('stop'), f.wake('task')])
  const first = await f.worker(SHORT_HEARTBEAT)
  await Promise.all(['chat', 'stop'].map((id) => f.order(id, 'send', followup(`prompt:${id}`))))
  await soon(() => expect(asked).toEqual({ task: 2, chat: 1, stop: 1 }))
  await mark('killed')
  const shell = await f.place('chat', 'runShell', `echo ran >> ${marks}/shell; ${waitFor('never')}`)
  await mark('shell')
  first.signal('SIGKILL')
  await first.exited

  // These come while nobody holds the sessions, and nobody pokes.
  const [sent, cancel] = [await f.place('chat', 'send', followup('meanwhile')), await f.place('stop', 'cancel')]
  const second = await f.worker(SHORT_HEARTBEAT)
  expect((await f.result(shell)).error.code).toBe('HOLDER_GONE')
  expect((await f.result(sent)).value.isRepeat).toBe(false)
  await f.result(cancel)
  await Promise.all([f.workflow('chat').result(), f.workflow('stop').result()])
  expect((await f.logged('chat', 'turn/end')).map(endOf)).toEqual(['interrupted', 'completed', 'completed'])
  expect(await mark('shell')).toBe('ran')
  // A later drive leaves the stopped turn alone too.
  await f.order('stop', 'rename', 'later')
  await f.workflow('stop').result()
  expect(asked.stop).toBe(1)

  const frozenCommand = await mark('frozen')
  second.signal('SIGSTOP')
  const third = await f.worker(SHORT_HEARTBEAT)
  await mark('stopping')
  expect(isAlive(frozenCommand)).toBe(true)
  second.signal('SIGCONT')
  await soon(() => expect(isAlive(frozenCommand)).toBe(false))
  await soon(() => expect(second.log()).toMatch(/task: let go/))

  third.signal('SIGTERM')
  await soon(() => expect(third.log()).toContain('stopping'))
  writeFileSync(join(marks, 'go'), '')
  expect((await third.exited).code).toBe(0)
  await f.workflow('task').result()

  const { result, patch } = (await outcomeOf<any>(f.db, 'task'))!
  expect(result).toMatchObject({ outcome: 'succeeded', filesChanged: 1 })
  expect(patch.toString()).toMatch(/ start\n\+one\n\+two\n\+three\n$/)
  const ends = (await f.logged('task', 'turn/end')).map(endOf)
  expect(ends).toEqual(['interrupted', 'interrupted', 'disposed', 'completed'])
  for (const id of Object.keys(asked)) expect((await verifySession(f.store, id)).problems).toEqual([])
  second.signal('SIGTERM')
  await second.exited
  await soon(() => expect(f.checkouts()).toEqual([]))
})

test('a worker serves orders, fails bad sessions and keeps secrets', { timeout: TIMEOUT_MS }, async (context) => {
  need(context, 'bwrap')
  const key = 'model-key-0123456789abcdef'
  const f = await fleet(context, ({ messages }) => {
    const { role, content } = messages.at(-1)
    return role === 'user' && content.includes('run: ') ? bash(content.split('run: ')[1]) : { text: 'ok' }
  })
  const devSecret = join(f.home, 'fleet-dev/servers.json')
  mkdirSync(dirname(devSecret))
  writeFileSync(devSecret, 'dev-password')
  const missing = join(f.repo, 'missing')
  await f.add('talk')
  writeFileSync(join(f.repo, 'peek'), `cat ${devSecret}`)
  execSync(COMMIT, { cwd: f.repo })
  await f.add('no-repo', { repo: missing })
  await f.add('no-key', { choice: { model: 'anthropic/test' } })
  await f.add('bad-task', { ref: 'nope', attempt: { task: { id: 't', repo: f.repo, prompt: 'x' } } })
  // Its client died before the poke, long enough ago for the worker's first sweep.
  const unpoked = await f.place('talk', 'send', followup('run: env > seen.txt'))
  await f.db.query(`UPDATE orders SET placed_at = now() - interval '1 minute'`)
  const worker = await f.worker([], { DEEPSEEK_API_KEY: key, COPY: f.settings.databaseUrl })

  await f.wake('bad-task')
  expect((await f.order('no-repo', 'open')).error).toMatchObject({ code: 'NO_REPOSITORY' })
  expect((await f.order('no-key', 'open')).error.message).toContain('ANTHROPIC_API_KEY')
  // A poke can come late, as a sweep's does. Its drive has nothing to do, and must leave the failure on record.
  await f.wake('no-repo')
  await Promise.all(['no-repo', 'no-key', 'bad-task'].map((id) => f.workflow(id).result()))
  expect((await failureOf(f.db, 'no-repo'))?.message).toContain(missing)
  expect((await outcomeOf<any>(f.db, 'bad-task'))?.result.error.code).toBe('NO_SUCH_REF')
  execSync(`git clone -q . ${missing}`, { cwd: f.repo })
  expect(await f.order('no-repo', 'open')).toEqual({})
  expect(await failureOf(f.db, 'no-repo')).toBeUndefined()

  expect((await f.result(unpoked)).value.isRunning).toBe(true)
  await f.workflow('talk').result()
  expect(await liveStateOf(f.db, 'talk')).toBeUndefined()
  // The file comes back in a new checkout.
  const seen = JSON.stringify(await f.order('talk', 'runShell', 'cat seen.txt'))
  expect(seen).toContain('PATH=')
  for (const secret of [key, f.settings.databaseUrl, 'REINS_FLEET_']) expect(seen).not.toContain(secret)

  // An approval keeps the session held, also through the loss of every connection.
  await f.order('talk', 'configure', { mode: 'ask' })
  await f.order('talk', 'send', followup(`${key} run: echo yes > approved; sh peek >> approved`))
  const ask = await soon(async () => (await liveStateOf(f.db, 'talk'))?.state.asks[0] ?? expect.fail('no ask'))
  await f.db.query(
    'SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()',
  )
  const { cwd } = (await liveStateOf(f.db, 'talk'))!.state
  expect((await f.order('talk', 'answer', ask.id, { approval: { kind: 'once' } })).error).toBeUndefined()
  expect((await f.order('talk', 'answer', ask.id, { approval: { kind: 'no' } })).error.code).toBe('NO_SUCH_ASK')
  expect((await f.order('talk', 'send', 7)).error).toBeDefined()
  await f.workflow('talk').result()
  expect((await f.logged('talk', 'turn/end')).map(endOf)).toEqual(['completed', 'completed'])
  expect(existsSync(cwd)).toBe(false)
  const approved = JSON.stringify(await f.order('talk', 'runShell', 'cat approved'))
  expect([approved.includes('yes'), approved.includes('dev-password')]).toEqual([true, false])
  expect((await f.order('talk', 'configure', { mode: key })).error.code).toBe('USAGE')

  const { rows } = await f.db.query('SELECT orders::text, specs::text FROM orders JOIN specs USING (session_id)')
  expect(JSON.stringify([rows, await f.logged('talk', 'user/message')])).not.toContain(key)
  worker.signal('SIGTERM')
  expect((await worker.exited).code).toBe(0)
  for (const folder of ['cache/sandbox', 'snapshots']) expect(readdirSync(join(f.home, folder))).toEqual([])
})

test(
  'a session goes on after its attempt, with its setup and all its input',
  { timeout: TIMEOUT_MS },
  async (context) => {
    const hold = join(scratch(), 'hold')
    const f = await fleet(context, [bash('echo agent > notes.txt'), { text: 'done' }, { text: 'heard' }])
    const setup = `echo setup | tee ignored > notes.txt; while [ -e ${hold} ]; do sleep 0.05; done`
    const task = { id: 't', repo: f.repo, prompt: 'go', setup, ...f.choice }
    await f.add('continued', { setup, attempt: { task, flags: { mode: 'full' } } })
    await Promise.all([f.add('shell'), f.wake('continued')])
    const first = await f.worker(['--grace', '0'])
    // No tool is called in this drive, and its file is kept even so.
    await f.order('shell', 'runShell', 'echo mine > own.txt')
    await Promise.all([f.workflow('continued').result(), f.workflow('shell').result()])
    expect(JSON.stringify(await f.order('shell', 'runShell', 'cat own.txt'))).toContain('mine')

    // The worker stops in mid-setup, which has overwritten the agent's file and keeps a message waiting.
    writeFileSync(hold, '')
    const sent = await f.order('continued', 'send', { as: 'steer', text: 'one more thing' })
    expect(sent.value.isRunning).toBe(true)
    const { cwd } = (await liveStateOf(f.db, 'continued'))!.state
    await soon(() => expect(readFileSync(join(cwd, 'notes.txt'), 'utf8')).toBe('setup\n'))
    first.signal('SIGTERM')
    await first.exited
    rmSync(hold)
    await f.worker()
    await soon(async () =>
      expect((await f.logged('continued', 'turn/end')).map(endOf)).toEqual(['completed', 'completed']),
    )
    await f.workflow('continued').result()
    expect(await changesOf(f.db, 'continued', { cache: scratch() })).toContain('-start\n+agent\n')
  },
)

test('an attempt that no worker could run fails its orders, and keeps its figures', async (context) => {
  const f = await fleet(context, [])
  await f.add('s', { attempt: { task: {} } })
  const orderId = await f.place('s', 'open')
  const progress: any = { steps: 3, spend: { cost: 2 } }
  await (await Claim.take(f.db, { sessionId: 's', drive: 1, attempt: 50 }))!.saveProgress(progress)
  const failure = { code: 'WORKER_FAILED', message: 'lost' }
  await sessionActivities({ db: f.db } as any).failSession({ sessionId: 's', drive: 2, failure })
  expect(await resultOf(f.db, orderId)).toEqual({ error: failure })
  expect((await outcomeOf(f.db, 's'))?.result).toMatchObject({ ...progress, sessionId: 's', error: failure })
})

test("the first commit that a worker finds for a ref holds for all of a batch's tasks", async (context) => {
  const { db } = await fleet(context, [])
  await db.query(`INSERT INTO batches VALUES ('b', 1, '{}')`)
  await db.query(`INSERT INTO batch_tasks (batch, key, session_id, source, position, task, wanted_in)
    SELECT 'b', id, id, left(id, 4), 0, '{}', 1 FROM unnest(ARRAY['main1', 'main2', 'side1']) id`)
  const agreed: string[] = []
  for (const id of ['main1', 'main2', 'side1']) agreed.push(await agreeOnCommit(db, 'b', id, `seen by ${id}`))
  expect(agreed).toEqual(['seen by main1', 'seen by main1', 'seen by side1'])
})

test('an attempt that was replaced can neither take its claim back nor write', async (context) => {
  const f = await fleet(context, [])
  await f.add('s')
  const orderId = await f.place('s', 'open')
  const old = (await Claim.take(f.db, { sessionId: 's', drive: 5, attempt: 1 }))!
  await Claim.take(f.db, { sessionId: 's', drive: 5, attempt: 2 })
  const writes = [
    () => Claim.take(f.db, { sessionId: 's', drive: 5, attempt: 1 }),
    () => Claim.take(f.db, { sessionId: 's', drive: 4, attempt: 9 }),
    () => old.begin(orderId),
    () => old.finish(orderId, {}),
    () => old.publishState(undefined),
    () => old.fail({ code: 'X', message: 'x' }),
  ]
  for (const write of writes) await expect(write()).rejects.toMatchObject({ code: 'LEASE_LOST' })
  expect(await resultOf(f.db, orderId)).toBeUndefined()
})

test('a session is not idle while an order is about to begin', async (context) => {
  const f = await fleet(context, [])
  await f.add('s')
  const claim = (await Claim.take(f.db, { sessionId: 's', drive: 1, attempt: 1 }))!
  const wasIdle: boolean[] = []
  const runner = new OrderRunner({
    claim,
    broken: new AbortController().signal,
    published: async () => {},
    onOrder: () => wasIdle.push(runner.isIdle),
  } as any)
  runner.look()
  await soon(() => expect(runner.isIdle).toBe(true))
  const orderId = await f.place('s', 'open')
  runner.look()
  await f.result(orderId)
  await runner.close()
  expect(wasIdle).toEqual([false])
})

test("the servers' credentials leave the environment, under any name", () => {
  const settings: any = { databaseUrl: 'postgres://me@db.invalid/x', temporal: { apiKey: 'temporal-key' } }
  const env = { PGPASSWORD: 'pass word&1', OTHER: 'a pass word&1', AUTH: 'Bearer temporal-key', KEPT: 'yes' }
  expect(withdrawCredentials(settings, env)).toBe('postgres://me@db.invalid/x?password=pass%20word%261')
  expect(env).toEqual({ KEPT: 'yes' })
})
