import { execFileSync } from 'node:child_process'
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { parseLines, scratch, serve } from '../../test/support/system.ts'
import { connectTemporal } from '../src/settings/temporal.ts'
import { freshSettings, missingServers, query, reinsFleet } from './support/fleet.ts'

const eventually = (check) => vi.waitFor(check, { timeout: 50_000, interval: 20 })
const git = (cwd, ...args) =>
  execFileSync('git', ['-c', 'user.name=t', '-c', 'user.email=t@example.com', ...args], { cwd, stdio: 'pipe' })
const bash = (command) => ({ calls: [{ name: 'bash', arguments: { command } }] })
const promptOf = ({ messages }) => /task (\w+)/.exec(JSON.stringify(messages.slice(1)))![1]
const resultsIn = ({ stdout }) => Object.fromEntries(parseLines(stdout).map((result) => [result.id, result]))

/** A submitter's folder, with a repository and a task file. */
function project(tasks) {
  const lines = tasks.map((task) => JSON.stringify({ repo: 'repo', prompt: `task ${task.id}`, ...task }))
  const cwd = scratch({ 'repo/a.txt': 'a\n', 'tasks.jsonl': lines.join('\n') })
  for (const args of ['init -q', 'add .', 'commit -qm first']) git(join(cwd, 'repo'), ...args.split(' '))
  return cwd
}
const KEY = 'sk-0123456789abcdef0123456789'
const BATCH = ['batch', 'tasks.jsonl', '--out', 'out', '--json', '--mode', 'full']

test('a batch outlives its submitter and its repository, with attempts and a bound on jobs', async (context) => {
  const settings = await freshSettings(context)
  const asked: string[] = []
  const model = await serve((request) => {
    const id = promptOf(request)
    asked.push(id)
    if (request.messages.some(({ role }) => role === 'tool')) return { text: 'Done.' }
    const isFirstTry = asked.filter((one) => one === id).length === 1
    return bash(id === 'second' && isFirstTry ? 'touch wrong' : `printf '${id}\\0' > ${id}.bin`)
  })
  const cwd = project([
    { id: 'plain', prompt: `task plain, with ${KEY}` },
    { id: 'second', until: 'test -f second.bin' },
    { id: 'lost', ref: 'no-such-branch' },
  ])
  git(cwd, 'clone', '-q', 'repo', 'copy')
  const args = [...BATCH, ...model.flags, '--jobs', '1', '--attempts', '2', '--until-tries', '1']
  const temporal = await connectTemporal(settings)
  context.onTestFinished(() => temporal.connection.close())

  const first = reinsFleet(settings, args, { cwd, env: { DEEPSEEK_API_KEY: KEY } })
  const root = await eventually(async () => {
    const [{ id }] = await query(settings.databaseUrl, 'SELECT id FROM batches')
    return temporal.workflow.getHandle(
      `batch-${id}`,
      (await temporal.workflow.getHandle(`batch-${id}`).describe()).runId,
    )
  })
  first.child.kill('SIGKILL')
  await first
  expect(JSON.stringify(await query(settings.databaseUrl, 'SELECT task FROM batch_tasks'))).not.toContain(KEY)
  renameSync(join(cwd, 'repo'), join(cwd, 'away'))
  void reinsFleet(settings, ['worker'])
  await root.result()
  expect(asked).toEqual(['plain', 'plain', 'second', 'second', 'second', 'second'])

  renameSync(join(cwd, 'away'), join(cwd, 'repo'))
  const again = await reinsFleet(settings, args, { cwd })
  expect(again.code, again.stderr).toBe(1)
  expect(resultsIn(again)).toMatchObject({
    plain: { outcome: 'succeeded', steps: 2, filesChanged: 1 },
    second: { outcome: 'succeeded', check: 'passed', attempts: [{ outcome: 'failed' }, { outcome: 'succeeded' }] },
    lost: { outcome: 'error' },
  })
  expect(asked).toHaveLength(6)
  for (const id of ['plain', 'second']) {
    git(join(cwd, 'copy'), 'apply', join(cwd, 'out', id, 'patch.diff'))
    expect(readFileSync(join(cwd, 'copy', `${id}.bin`), 'utf8')).toBe(`${id}\0`)
  }
  expect(existsSync(join(cwd, 'copy/wrong'))).toBe(false)
}, 180_000)

test('a URL with a password is refused before anything is stored', async (context) => {
  const settings = await freshSettings(context)
  const cwd = project([{ id: 'one', repo: 'https://me:hunter22@git.invalid/app' }])
  const { code, stderr } = await reinsFleet(settings, BATCH, { cwd })
  expect([code, stderr]).toEqual([2, expect.stringContaining('the repo of task one has credentials')])
  expect(stderr).not.toContain('hunter22')
  expect(await query(settings.databaseUrl, 'SELECT FROM batch_tasks')).toEqual([])
})

test('under dev, a batch stops at its budget, is cancelled, and goes on after a restart', async (context) => {
  if (missingServers) context.skip(missingServers)
  let stage = 'spend'
  const model = await serve(({ messages }) => {
    const usage = { inputTokens: 1_000_000, outputTokens: 0 }
    // Each step differs, or the guard against repeats could end the task before the budget does.
    if (stage === 'spend') return { ...bash(`echo kept ${messages.length} | tee kept.txt; sleep 0.5`), usage }
    return stage === 'hang' ? { text: 'Thinking', finish: 'never' } : { text: 'Done.', usage }
  })
  const home = scratch()
  const price = { contextWindow: 9_000_000, price: { input: 1, output: 1 } }
  const providers = { paid: { wire: 'chat', baseUrl: model.baseUrl, models: { test: price } } }
  writeFileSync(join(home, 'config.yaml'), JSON.stringify({ models: { providers } }))
  const cwd = project([{ id: 'one' }, { id: 'two' }])
  const run = (...args) => reinsFleet(undefined, args, { cwd, home })
  const batch = (...args) => run(...BATCH, '--model', 'paid/test', '--jobs', '1', ...args)
  const startDev = async () => {
    // With one job the worker is full, and must enforce the batch's limits even so.
    const running = run('dev', '--jobs', '1', '--heartbeat', '5')
    await eventually(() => expect(existsSync(join(home, 'fleet-dev/running.json'))).toBe(true))
    return { running }
  }

  const { running: dev } = await startDev()
  const [twin, spent] = await Promise.all([run('dev'), batch('--budget', '1.5')])
  expect(twin.stderr).toContain('running already')
  expect(spent.code, spent.stderr).toBe(4)
  expect(resultsIn(spent)).toMatchObject({ one: { outcome: 'unfinished' }, two: { outcome: 'unfinished', steps: 0 } })

  stage = 'hang'
  const requests = model.requests.length
  const hanging = batch()
  await eventually(() => expect(model.requests.length).toBeGreaterThan(requests))
  expect((await run('cancel', 'out')).code).toBe(0)
  expect(await hanging).toMatchObject({ code: 1, stderr: expect.stringContaining('The batch was cancelled.') })

  dev.child.kill('SIGINT')
  expect((await dev).code).toBe(0)
  expect((await batch()).stderr).toContain('no fleet is named')

  stage = 'finish'
  const { running: restarted } = await startDev()
  const finished = await batch()
  expect(finished.code, finished.stderr).toBe(0)
  expect(resultsIn(finished).one.sessionId).toBe(resultsIn(spent).one.sessionId)
  expect(readFileSync(join(cwd, 'out/one/patch.diff'), 'utf8')).toContain('+kept')
  restarted.child.kill('SIGTERM')
  expect((await restarted).code).toBe(0)
}, 180_000)
