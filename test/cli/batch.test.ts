import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { namesIn } from '../../src/util/files.ts'
import { eventually, parseLines, scratch, serve, workspace } from '../support/system.ts'
import { openTerminal } from '../support/tmux.ts'

const promptOf = ({ messages }) => /task:(\S+)/.exec(JSON.stringify(messages).replaceAll(/["\\]/g, ' '))![1]
const stepOf = ({ messages }) => messages.filter(({ role }) => role === 'tool').length
const write = (path, content = 'done\n') => ({ calls: [{ name: 'write', arguments: { file_path: path, content } }] })
/** Writes `steps` files that are named after the task, one a step, and then ends. */
const writesFiles = (steps) => (request) =>
  stepOf(request) < steps ? write(`${promptOf(request)}-${stepOf(request)}.txt`) : { text: 'Done.' }

/** With these, a request costs a dollar. */
const usage = { inputTokens: 1000, outputTokens: 0 }
const PRICE = 'models: { providers: { compatible: { models: { test: { price: { input: 1000, output: 0 } } } } } }'

async function batchOf(tasks, script) {
  const place = workspace()
  const repo = scratch({ 'README.md': 'hello\n' })
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=t', '-c', 'user.email=t@example.com', ...args], {
      cwd: repo,
      env: place.env,
      encoding: 'utf8',
    })
  git('init', '-q')
  git('add', '.')
  git('commit', '-qm', 'Start')
  const asked: string[] = []
  const server = await serve((request) => {
    asked.push(promptOf(request))
    return script(request)
  })
  const setTasks = (list) =>
    writeFileSync(
      join(place.cwd, 'tasks.jsonl'),
      list.map((task) => `${JSON.stringify({ repo, prompt: `task:${task.id}`, ...task })}\n`).join(''),
    )
  setTasks(tasks)
  const args = ['batch', 'tasks.jsonl', '--out', 'out', ...server.flags, '--context-window', '100000']
  return {
    ...place,
    args,
    git,
    asked,
    setTasks,
    out: (...names) => join(place.cwd, 'out', ...names),
    start: (...flags) => place.reins([...args, ...flags]),
    result: (id) => JSON.parse(place.read(`out/${id}/result.json`)),
    outcomes: () => parseLines(place.read('out/results.jsonl')).map(({ id, outcome }) => `${id} ${outcome}`),
  }
}

/** What a running command has said so far. */
function stderrOf(running) {
  let text = ''
  running.child.stderr.on('data', (more) => (text += more))
  return () => text
}

test('bad tasks stop no other; a rerun repeats only what has changed, or is to be retried', async () => {
  let isRefusing = true
  const strays = [
    { id: 'gone', repo: 'gone' },
    { id: 'plain', repo: scratch() },
  ]
  const tasks = [{ id: 'lost', ref: 'no-such-branch' }, { id: 'refused' }, { id: 'good' }, ...strays]
  const batch = await batchOf(tasks, (request) =>
    promptOf(request) === 'refused' && isRefusing
      ? { error: { status: 400, message: 'no \u001B[2J way' } }
      : writesFiles(1)(request),
  )
  const first = await batch.start()
  expect(first.code).toBe(1)
  expect(batch.outcomes()).toEqual(['lost error', 'refused error', 'good succeeded', 'gone error', 'plain error'])
  expect(first.stderr).toMatch(/line 4: "repo" does not exist.*\n.*line 5: "repo" is not a git repository.*\n5 tasks/)
  expect(batch.result('gone').error.code).toBe('NO_REPOSITORY')
  expect(first.stdout).toBe(batch.read('out/summary.txt'))
  expect(first.stdout).toMatch(new RegExp(`^good +succeeded .* ${batch.result('good').sessionId}$`, 'm'))
  expect(first.stdout + first.stderr).not.toContain('\u001B')
  expect(batch.result('good')).toMatchObject({ check: 'none', steps: 2, filesChanged: 1 })
  expect(batch.git('status', '--porcelain')).toBe('')
  expect(batch.git('apply', '--summary', batch.out('good/patch.diff'))).toContain('good-0.txt')
  expect(readdirSync(batch.out('.batch/work'))).toEqual([])
  expect(existsSync(batch.out('.batch/repositories'))).toBe(false)
  expect(namesIn(join(batch.home, 'snapshots'))).toEqual([])

  batch.asked.length = 0
  batch.setTasks([...tasks.slice(1, 2), { id: 'good', prompt: 'task:better' }])
  const second = await batch.start('--json')
  expect(second.stderr).toContain('have changed, and start over: good')
  expect(second.stdout).toBe(batch.read('out/results.jsonl'))
  expect(batch.asked).toEqual(['better', 'better'])
  expect(batch.read('out/good/earlier/1/patch.diff')).toContain('good-0.txt')
  expect(batch.read('out/good/patch.diff')).not.toContain('good-0.txt')

  batch.asked.length = 0
  isRefusing = false
  expect((await batch.start('--retry-failed')).code).toBe(0)
  expect(batch.asked).toEqual(['refused', 'refused'])
})

test('mistakes in the file, the flags or the folder are reported before anything runs', async () => {
  const batch = await batchOf([{ id: 'a' }, { id: '../b' }, { id: 'a' }], writesFiles(0))
  expect(await batch.start()).toMatchObject({ code: 2, stderr: expect.stringMatching(/2\b.*\n.*3\b/) })
  expect(existsSync(batch.out())).toBe(false)
  batch.setTasks([{ id: 'a' }])
  mkdirSync(batch.out())
  symlinkSync(scratch(), batch.out('a'))
  expect(await batch.start()).toMatchObject({ code: 2, stderr: expect.stringContaining('a file or a link') })
  rmSync(batch.out('a'))
  expect(await batch.start('--set', 'no-such-row.x=1')).toMatchObject({ code: 2, stdout: '' })
  const withoutKey = await batch.reins(batch.args.slice(0, 4))
  expect(withoutKey).toMatchObject({ code: 2, stderr: expect.stringContaining('DEEPSEEK_API_KEY') })
  expect(batch.asked).toEqual([])
})

test('--attempts starts afresh until the check passes, and keeps that attempt', async () => {
  let sessions = 0
  const batch = await batchOf([{ id: 'a', until: 'test -f try-2', maxSteps: 2 }], (request) =>
    stepOf(request) === 0 ? write(`try-${++sessions}`) : { text: 'Done.' },
  )
  expect((await batch.start('--attempts', '3', '--mode', 'full')).code).toBe(0)
  expect(batch.result('a')).toMatchObject({ steps: 4, attempts: [{ check: 'failed' }, { check: 'passed' }] })
  expect(batch.read('out/a/patch.diff').match(/^diff.*/gm)).toEqual(['diff --git a/try-2 b/try-2'])
})

test('the budget stops running tasks, holds across runs, and can be raised', async () => {
  const batch = await batchOf([{ id: 'a' }, { id: 'b' }], (request) => ({ ...writesFiles(3)(request), usage }))
  expect(await batch.start('--budget', '2')).toMatchObject({ code: 1, stdout: expect.stringContaining('price') })
  expect(batch.asked).toEqual([])

  batch.configure(PRICE)
  expect((await batch.start('--budget', '2', '--jobs', '1', '--retry-failed')).code).toBe(4)
  expect(batch.outcomes()).toEqual(['a unfinished', 'b unfinished'])
  expect((await batch.start('--budget', '2')).code).toBe(4)
  expect(batch.asked).toEqual(['a', 'a'])
  expect((await batch.start('--budget', '8')).code).toBe(0)
  expect(batch.asked).toHaveLength(8)
  expect(batch.result('a').cost).toBe(4)
})

test('a task that waits for approval blocks no other, and can be steered and answered', async () => {
  const batch = await batchOf([{ id: 'asks' }, { id: 'other' }], writesFiles(1))
  const running = batch.start('--jobs', '1', '--ask', 'write(asks-0.txt)')
  const said = stderrOf(running)
  await eventually(() => expect(said()).toContain('other: succeeded'))
  const [, id] = /asks: waits for approval.*\n.*reins answer (\w+) yes/.exec(said())!
  expect(await batch.start()).toMatchObject({ code: 1, stderr: expect.stringContaining('another batch is running') })
  expect((await batch.reins(['send', id, '--steer', 'be brief'])).code).toBe(0)
  expect((await batch.reins(['answer', id, 'yes'])).code).toBe(0)
  expect((await running).code).toBe(0)
  expect(batch.result('asks')).toMatchObject({ sessionId: id, filesChanged: 1 })
  expect(batch.logPaths().filter((path) => readFileSync(path, 'utf8').includes('be brief'))).toHaveLength(1)

  rmSync(batch.out('asks'), { recursive: true })
  await batch.start('--unattended', '--ask', 'write(asks-0.txt)')
  expect(batch.result('asks').filesChanged).toBe(0)
  expect(batch.result('asks').sessionId).not.toBe(id)
})

test('killed again and again, it finishes every task, and repeats no finished one', async () => {
  let seed = Number(process.env.SEED ?? 7)
  const random = (below) => (seed = (seed * 48_271) % 2_147_483_647) % below
  const ids = ['a', 'b', 'c']
  let onRequest = () => {}
  const batch = await batchOf(
    ids.map((id) => ({ id })),
    (request) => {
      onRequest()
      return { ...writesFiles(2)(request), usage }
    },
  )
  batch.configure(PRICE)
  let kills = 0
  for (let code; code !== 0;) {
    const finished = ids.filter((id) => existsSync(batch.out(id, 'result.json')))
    const before = batch.asked.length
    const running = batch.start('--jobs', '2', '--budget', '100')
    let left = 2 + random(3)
    const delay = random(60)
    onRequest = () => void (--left === 0 && kills < 3 && setTimeout(() => running.child.kill('SIGKILL'), delay))
    ;({ code } = await running)
    expect([0, 'SIGKILL']).toContain(code)
    if (code !== 0) kills++
    // A request of the killed process may still have been on its way, but never one of a task that had finished.
    expect(batch.asked.slice(before).filter((id) => finished.includes(id))).toEqual([])
  }
  expect(kills).toBeGreaterThan(0)
  expect(batch.logPaths()).toHaveLength(ids.length)
  // A kill loses at most the request that each job had open.
  expect(batch.asked.length).toBeLessThanOrEqual(ids.length * 3 + kills * 2)
  expect(batch.outcomes()).toEqual(ids.map((id) => `${id} succeeded`))
  for (const id of ids) {
    const log = readFileSync(
      batch.logPaths().find((path) => path.includes(batch.result(id).sessionId))!,
      'utf8',
    )
    const results = parseLines(log).filter(({ type }) => type === 'tool/result')
    const patch = batch.read(`out/${id}/patch.diff`)
    expect(results).toHaveLength(2)
    // This model doesn't repeat a call that a kill has cut short.
    for (const [step, event] of results.entries())
      if (!JSON.stringify(event).includes('"isError":true')) expect(patch).toContain(`+++ b/${id}-${step}.txt`)
  }
})

test('a terminal shows the running tasks, and after Ctrl-C the same command goes on', async (context) => {
  let isStalled = true
  const batch = await batchOf([{ id: 'slow' }], (request) =>
    stepOf(request) === 1 && isStalled ? { text: 'Hm', finish: 'never' } : writesFiles(1)(request),
  )
  const terminal = openTerminal(context, batch)
  terminal.type(`reins ${batch.args.join(' ')}`)
  await eventually(() => expect(batch.asked).toHaveLength(2))
  await terminal.shows(/slow +\w{12} +working +\d steps?\n0\/1 finished, 1 running/)
  terminal.press('C-c')
  await terminal.shows(/slow +unfinished[^]*Run the same command[^]*\[130]/)
  expect(terminal.all()).not.toContain('1 running')
  isStalled = false

  // A run that can't open the session leaves its work alone.
  const [path] = batch.logPaths()
  const log = readFileSync(path)
  writeFileSync(path, 'not a log\n')
  expect(await batch.start()).toMatchObject({ code: 1, stderr: expect.stringContaining('left for the next run') })
  writeFileSync(path, log)
  expect((await batch.start()).code).toBe(0)
  expect(batch.logPaths()).toHaveLength(1)
  expect(batch.read('out/slow/patch.diff')).toContain('slow-0.txt')
})

test('work survives a full disk and a lost cache, starts over without its checkout, and is kept after a Stop', async () => {
  // The disk seems full once this file exists.
  const flag = join(scratch(), 'full')
  const preload = `const fs = require('node:fs')
    fs.statfsSync = () => ({ blocks: 1e6, bsize: 4096, bavail: fs.existsSync(${JSON.stringify(flag)}) ? 0 : 1e6 })`
  let phase = 'filling'
  const batch = await batchOf([{ id: 'kept' }, { id: 'lost' }], (request) => {
    if (phase === 'filling' && batch.asked.length === 2) writeFileSync(flag, '')
    if (phase === 'filling')
      return eventually(() => expect(batch.asked).toHaveLength(2)).then(() => writesFiles(1)(request))
    return promptOf(request) === 'kept' && phase === 'stalled' ? { finish: 'never' } : writesFiles(1)(request)
  })
  const NODE_OPTIONS = `--require ${join(scratch({ 'full.cjs': preload }), 'full.cjs')}`
  const first = await batch.reins(batch.args, { env: { NODE_OPTIONS } })
  expect(first).toMatchObject({ code: 1, stderr: expect.stringContaining('is full, so the batch stops') })
  expect([batch.asked.length, ...batch.outcomes()]).toEqual([2, 'kept unfinished', 'lost unfinished'])

  const commit = batch.git('rev-parse', 'HEAD').trim()
  batch.git('commit', '--allow-empty', '-qm', 'Later')
  rmSync(batch.out('.batch/repositories'), { recursive: true })
  const checkouts = readdirSync(batch.out('.batch/work')).map((key) => batch.out('.batch/work', key, '1'))
  rmSync(
    checkouts.find((folder) => existsSync(join(folder, 'lost-0.txt')))!,
    { recursive: true },
  )
  phase = 'stalled'
  const running = batch.start()
  const said = stderrOf(running)
  await eventually(() => expect(batch.asked.slice(2)).toContain('kept'))
  const id = await eventually(() => /kept: started, session (\w+)/.exec(said())![1])
  await batch.reins(['cancel', id])
  expect((await running).stderr).toContain('lost: its checkout is gone')
  expect(batch.result('kept')).toMatchObject({ outcome: 'cancelled', commit, filesChanged: 1 })
  expect(batch.result('lost')).toMatchObject({ outcome: 'succeeded', filesChanged: 1 })
  phase = 'done'
  expect((await batch.reins(['run', '--resume', id, 'go on'])).code).toBe(0)
})
