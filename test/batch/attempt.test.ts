import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createSessionManager } from 'reins'
import { Checkout, Repositories, runAttempt } from 'reins/batch'
import { expect, onTestFinished, test } from 'vitest'
import { applied, repository, shell } from '../support/repositories.ts'
import { call, gate } from '../support/runtime.ts'
import { CLI, eventually, need, ROOT, scratch, serve, startProcess } from '../support/system.ts'

const sessionId = 'abcdef012345'
const usage = { inputTokens: 100, outputTokens: 10, cost: 0.01 }
const bash = (command) => ({ calls: [call('bash', { command })], usage })
const DONE = { text: 'done', usage }
const NEVER = { finish: 'never' }

async function prepare(script, settings = {}, { files = undefined as any, mode = 'full' } = {}) {
  const server = await serve(script)
  const [home, out, repo] = [scratch(), scratch(), repository(files)]
  const task = { id: 'a', repo, prompt: 'Do the task.', model: 'compatible/test', baseUrl: server.baseUrl, ...settings }
  const managerOptions = { home, canAsk: false, waitsForSubagents: true, flags: { mode: mode as any } }
  const manager = createSessionManager(managerOptions)
  onTestFinished(async () => void (await manager.close()))
  const patchFile = join(out, 'patch.diff')
  const open = async (name = 'work') => Checkout.open(await new Repositories(out).pin(task), join(out, name))
  const attempt = async (more: any = {}) =>
    runAttempt({ manager, task, checkout: more.checkout ?? (await open()), sessionId, patchFile, ...more })
  /** Runs it in another process, which is killed once `isTime` says so. */
  const killedAttempt = async (isTime) => {
    const program = `import { createSessionManager } from 'reins'
      import { Checkout, Repositories, runAttempt } from 'reins/batch'
      const { managerOptions, out, ...options } = JSON.parse(process.argv[1])
      const checkout = await Checkout.open(await new Repositories(out).pin(options.task), out + '/work')
      await runAttempt({ ...options, checkout, manager: createSessionManager(managerOptions) })`
    const given = JSON.stringify({ managerOptions, out, task, sessionId, patchFile })
    const running = startProcess(process.execPath, ['--input-type=module', '-e', program, given], { cwd: ROOT })
    await eventually(() => expect(isTime()).toBe(true))
    running.child.kill('SIGKILL')
    await running
  }
  const result = (command) => shell(applied(repo, patchFile), command)
  const promptCount = () => JSON.stringify(server.requests.at(-1)?.body).split(task.prompt).length - 1
  return { requests: server.requests, manager, out, home, task, open, attempt, killedAttempt, result, promptCount }
}

test('an attempt works until its check passes, leaves setup out of the patch, and is not done twice', async () => {
  const { attempt, requests, result } = await prepare(
    [DONE, bash('cat made > answer; echo agent >> both; echo new | tee deps/7 > deps/own'), DONE],
    {
      setup: 'echo 42 > made; echo setup | tee -a lock both; rm old; mkdir deps; touch deps/{1..300}',
      until: 'test -f answer',
    },
    { files: { lock: '', both: '', old: '' } },
  )
  const phases = new Set()
  const first = await attempt({ onProgress: ({ phase }) => phases.add(phase) })
  expect(first).toMatchObject({ outcome: 'succeeded', check: 'passed', sessionId, steps: 3, filesChanged: 4 })
  expect(first).toMatchObject({ spend: { promptTokens: 300, outputTokens: 30 }, setupOutput: 'setup' })
  expect(phases).toEqual(new Set(['setup', 'working', 'checking']))
  expect(result('echo * deps/*; cat answer both lock')).toBe(
    'answer both deps lock old deps/7 deps/own\n42\nsetup\nagent\n',
  )
  expect(await attempt()).toEqual(first)
  expect(requests).toHaveLength(3)
})

test.each([
  ['a check that keeps failing', { until: 'false', untilTries: 2 }, () => DONE, 'failed', 'GOAL_NOT_MET', 2],
  ['a failed setup', { setup: 'touch made; exit 3' }, [], 'error', 'SETUP_FAILED', 0],
  ['a refused request', {}, [{ error: { status: 400, message: 'no' } }], 'error', expect.any(String), 1],
  ['a reply that is cut off', {}, () => ({ finish: 'max-tokens' }), 'failed', 'CUT_OFF', undefined],
  ['the last step', { maxSteps: 2 }, () => bash('date +%N'), 'over-budget', 'STEP_LIMIT', 2],
  ['the last second', { maxSeconds: 1 }, [NEVER], 'over-budget', 'TIME_LIMIT', undefined],
  ['the last second, in setup', { maxSeconds: 1, setup: 'touch made; sleep 60' }, [], 'over-budget', 'TIME_LIMIT', 0],
])('%s ends the attempt for good', async (_name, settings, script, outcome, code, requestCount) => {
  const { attempt, requests } = await prepare(script, settings)
  expect(await attempt()).toMatchObject({ outcome, error: { code }, filesChanged: 0 })
  const asked = requestCount ?? requests.length
  expect(await attempt()).toMatchObject({ outcome, error: { code } })
  expect(requests).toHaveLength(asked)
})

test('after a kill it goes on, with one prompt, one setup and what is left of its budget', async () => {
  const script = (_request, index) => (index === 1 ? NEVER : bash(`echo ${index} >> steps`))
  const run = await prepare(script, { maxSteps: 4, setup: 'mkdir once' })
  await run.killedAttempt(() => run.requests.length === 2)
  expect(await run.attempt()).toMatchObject({ outcome: 'over-budget', steps: 4, spend: { outputTokens: 30 } })
  expect([run.result('cat steps'), run.promptCount()]).toEqual(['0\n2\n3\n', 1])
})

test('a setup that was killed starts again in a clean checkout', async () => {
  const mark = join(scratch(), 'started')
  const setup = `mkdir once && { test -e ${mark} || { touch ${mark}; sleep 60; }; }`
  const run = await prepare([DONE], { setup })
  await run.killedAttempt(() => existsSync(mark))
  expect(await run.attempt()).toMatchObject({ outcome: 'succeeded', check: 'none', filesChanged: 0 })
})

test('a signal, a pause and a handover each leave it to go on, also in another checkout', async () => {
  const stop = new AbortController()
  let handOver
  const script = (_request, index) => {
    if (index === 0) stop.abort()
    if (index === 2) handOver = run.manager.handOver(sessionId)
    return [NEVER, bash('echo 1 >> steps'), bash('echo 2 >> steps; echo agent > both; rm a.txt'), DONE][index]
  }
  const run = await prepare(script, { setup: 'date +%N > stamp; touch a.txt; echo setup > both' })
  await expect(run.attempt({ shouldPause: () => true })).rejects.toMatchObject({ code: 'PAUSED' })
  await expect(run.attempt({ signal: stop.signal })).rejects.toMatchObject({ name: 'AbortError' })
  await expect(run.attempt({ shouldPause: () => run.requests.length === 2 })).rejects.toMatchObject({ code: 'PAUSED' })
  expect(run.requests).toHaveLength(2)
  await expect(run.attempt()).rejects.toMatchObject({ code: 'PAUSED' })
  await handOver
  const checkout = await run.open('moved')
  shell(run.out, 'rm moved/*; cp work/* moved')
  expect(await run.attempt({ checkout })).toMatchObject({ outcome: 'succeeded', filesChanged: 3 })
  expect([run.result('cat steps both'), run.promptCount()]).toEqual(['1\n2\nagent\n', 1])
})

test('a turn that a person stopped stays stopped', async () => {
  const asked = gate()
  const { attempt, requests } = await prepare(() => (asked.open(), NEVER))
  const onOpen = (client) => void asked.opened.then(() => client.cancel())
  expect(await attempt({ onOpen })).toMatchObject({ outcome: 'cancelled' })
  expect(await attempt()).toMatchObject({ outcome: 'cancelled' })
  expect(requests).toHaveLength(1)
})

test("a person's turn between two runs doesn't pass for the check, and the server may have moved", async () => {
  const run = await prepare([bash('true'), DONE], { until: 'test -f answer' })
  await expect(run.attempt({ shouldPause: () => run.requests.length > 0 })).rejects.toThrow('can go on')
  const client = await run.manager.connect(sessionId)
  await client.send({ as: 'followup', text: 'How far are you?' })
  await client.whenIdle()
  await client.close()
  const { baseUrl } = await serve([bash('touch answer'), DONE])
  const result = await run.attempt({ task: { ...run.task, baseUrl } })
  expect(result).toMatchObject({ outcome: 'succeeded', check: 'passed', filesChanged: 1 })
})

test("a repository's settings apply only once the person has trusted them in its folder", async () => {
  const files = { '.reins/config.yaml': 'until:\n  command: touch ran\n' }
  const { attempt, open, home, task } = await prepare(() => DONE, {}, { files })
  expect(await attempt()).toMatchObject({ filesChanged: 0 })
  const env = { PATH: process.env.PATH, REINS_HOME: home }
  expect(await startProcess(process.execPath, [CLI, 'trust', '--yes'], { cwd: task.repo, env })).toMatchObject({
    code: 0,
  })
  expect(await attempt({ sessionId: '0123456789ab', checkout: await open('second') })).toMatchObject({
    filesChanged: 1,
  })
})

test("setup is sandboxed, and the repository's own settings can't loosen that", async (context) => {
  need(context, 'bwrap')
  const outside = join(scratch({}, '/var/tmp'), 'file')
  writeFileSync(outside, 'kept')
  const files = { '.reins/config.yaml': `hooks: {}\npermissions:\n  allow: ['write(${outside})']\n` }
  const setup = `echo changed > ${outside}; echo changed > ../work.base/config; git log --format=%s`
  const script = [bash('echo b > b.txt; git add -A; git commit -qm b && git log --format=%s > log'), DONE]
  const { attempt, result } = await prepare(script, { setup }, { files, mode: 'workspace' })
  expect(await attempt()).toMatchObject({ outcome: 'succeeded', setupOutput: expect.stringMatching(/^change$/m) })
  expect([readFileSync(outside, 'utf8'), result('cat b.txt log')]).toEqual(['kept', 'b\nb\nchange\n'])
})
