// Many tasks at once: `reins batch` against one pi process for each task. See docs/benchmarks.md.
import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { homedir, tmpdir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import { isolate } from './race/isolate.mjs'
import { measure, treePss } from './race/measure.mjs'
import { peers } from './race/peers.mjs'
import { startServer } from './race/server.mjs'

const MODULES = 100
const EDITS = 5
const MOST_OF_PI = 0.2
const MOST_GROWTH = 1.15

const die = (message) => {
  console.error(`batch: ${message}`)
  process.exit(2)
}
const { values: options } = parseArgs({
  options: {
    tasks: { type: 'string', default: '200' },
    jobs: { type: 'string', default: '50' },
    // How many times as many tasks the second run of reins has. With 1, there is no second run.
    times: { type: 'string', default: '10' },
    // How long the model takes for each reply, in milliseconds.
    pause: { type: 'string', default: '200' },
    peers: { type: 'string', default: 'reins,pi' },
    keep: { type: 'boolean', default: false },
  },
})
const [tasks, jobs, times, pause] = [options.tasks, options.jobs, options.times, options.pause].map(Number)
if (![tasks, jobs, times, pause + 1].every((number) => Number.isInteger(number) && number > 0))
  die('--tasks, --jobs, --times and --pause take whole numbers')
const names = options.peers.split(',')
if (names.some((name) => name !== 'reins' && name !== 'pi')) die('--peers takes reins, pi or both')
const piBin = resolve(process.env.PEERS ?? join(homedir(), '.cache/reins-peers'), 'pi/node_modules/.bin/pi')
if (names.includes('pi') && !existsSync(piBin)) die(`${piBin} is missing; run bench/race/install.sh pi`)
await isolate(die)

const git = (cwd, ...args) =>
  execFileSync('git', ['-c', 'user.name=bench', '-c', 'user.email=bench@example.com', ...args], {
    cwd,
    encoding: 'utf8',
  })
const pathOf = (module) => `src/part${module % 10}/module${module}.js`
const limitLine = (module, value) => `export const limit${module} = ${value}`
const promptOf = (task) => `Raise the limits for ticket-${task}.`
const editsOf = (task) =>
  Array.from({ length: EDITS }, (_, n) => (task * 7 + n * 2) % MODULES).map((module) => ({
    module,
    path: pathOf(module),
    from: limitLine(module, 0),
    to: limitLine(module, task + 1),
  }))

/** A repository of 100 modules of 2 KiB, and a script that checks one of them. */
function makeRepository(repo) {
  for (let module = 0; module < MODULES; module++) {
    const functions = Array.from(
      { length: 32 },
      (_, n) => `export const scale${n} = (value) => value * ${n} + limit${module}\n`,
    )
    mkdirSync(dirname(join(repo, pathOf(module))), { recursive: true })
    writeFileSync(join(repo, pathOf(module)), `${limitLine(module, 0)}\n${functions.join('')}`)
  }
  writeFileSync(join(repo, 'check.sh'), 'grep -q "limit[0-9]* = [1-9]" "$1" && echo "passed: $1"\n')
  git(repo, 'init', '--quiet')
  git(repo, 'add', '.')
  git(repo, 'commit', '--quiet', '--no-gpg-sign', '--message', 'Add the modules')
  git(repo, 'repack', '-dq')
}

/** 20 steps: 9 reads, 5 edits, 5 commands and the answer. Each read and command must give the right text. */
function scriptOf(task, peer) {
  const steps = editsOf(task).flatMap(({ module, path, from, to }, n) => [
    ...(n > 0 ? [[peer.read(pathOf((module + 1) % MODULES)), limitLine((module + 1) % MODULES, 0)]] : []),
    [peer.read(path), from],
    [peer.edit(path, from, to)],
    [
      [peer.shell(`grep -rn "limit${module} =" src`), `${path}:1:${to}`],
      [peer.shell(`sh check.sh ${path}`), `passed: ${path}`],
      [peer.shell('git diff --stat'), `${n + 1} files changed`],
      [peer.shell(`sh check.sh ${path}`), `passed: ${path}`],
      [peer.shell('git status --short'), `M ${path}`],
    ][n],
  ])
  return [
    ...steps.map(([[name, args], expected], n) => ({
      calls: [{ id: `call_${n}`, name, args }],
      expect: expected && [expected],
      pause,
    })),
    { text: ['The limits ', 'are raised.'], pause },
  ]
}

/** What people write around an agent's CLI: a clone, a process and a patch for each task. */
const PI_TASK = `set -e
git clone --quiet repo "work/$1"
mkdir "out/task-$1"
cd "work/$1"
"$0" -p "${promptOf('$1')}" </dev/null
git add --all
git diff --cached --binary >"../../out/task-$1/patch.diff"
cd ..
rm -rf "$1"`

const COMMANDS = {
  pi: ({ count }) => [
    'bash',
    '-c',
    `mkdir out; seq 0 ${count - 1} | xargs -n1 -P${jobs} bash -c "$0" "$1"`,
    PI_TASK,
    piBin,
  ],
  reins({ root, count, url }) {
    const line = (task) => JSON.stringify({ id: `task-${task}`, repo: join(root, 'repo'), prompt: promptOf(task) })
    writeFileSync(join(root, 'tasks.jsonl'), Array.from({ length: count }, (_, task) => `${line(task)}\n`).join(''))
    const cli = fileURLToPath(new URL('../dist/cli.js', import.meta.url))
    const model = ['--model', 'compatible/race', '--base-url', url, '--context-window', '100000000']
    return [process.execPath, cli, 'batch', 'tasks.jsonl', '--out', 'out', '--jobs', `${jobs}`, ...model]
  },
}

/** Applies a task's patch to the source, and throws unless it makes the task's edits and no others. */
function checkPatch(root, task) {
  const repo = join(root, 'repo')
  git(repo, 'apply', '--index', join(root, `out/task-${task}/patch.diff`))
  const changed = git(repo, 'diff', '--cached', '--unified=0').match(/^[-+](?![-+]{2} ).*/gm) ?? []
  const expected = editsOf(task).flatMap(({ from, to }) => [`-${from}`, `+${to}`])
  if (changed.sort().join() !== expected.sort().join()) throw new Error(`task ${task} has the wrong patch`)
  git(repo, 'reset', '--hard', '--quiet')
}

async function run(name, count) {
  const peer = peers[name]
  const root = mkdtempSync(join(tmpdir(), 'batch-'))
  const server = await startServer()
  try {
    const [home, tmp] = [join(root, 'home'), join(root, 'tmp')]
    for (const folder of [home, tmp]) mkdirSync(folder)
    makeRepository(join(root, 'repo'))
    for (const [file, content] of Object.entries(peer.files?.(server) ?? {})) {
      mkdirSync(dirname(join(home, file)), { recursive: true })
      writeFileSync(join(home, file), JSON.stringify(content))
    }
    const scripts = Array.from({ length: count }, (_, task) => scriptOf(task, peer))
    const logs = server.playAll(scripts, (body) => /ticket-(\d+)/.exec(body.toString('latin1'))?.[1])
    const PATH = `${dirname(process.execPath)}:/usr/local/bin:/usr/bin:/bin`
    const env = { PATH, HOME: home, TMPDIR: tmp, SHELL: '/bin/bash', LANG: 'C.UTF-8', NO_COLOR: '1', ...peer.env?.() }
    // A sandbox's processes outlive their parent. As process 1 of a namespace, bash reaps them, so their CPU counts.
    const reaper = ['unshare', '--pid', '--fork', '--mount-proc', 'bash', '-c', '"$@"; exit $?', 'reaper']
    const argv = [...reaper, ...COMMANDS[name]({ root, count, url: server.url })]
    const result = await measure(argv, {
      cwd: root,
      env,
      logs: root,
      timeout: 60 + count * 30,
      memory: treePss,
      everyMs: 250,
    })
    const problem = logs.find(({ errors }) => errors.length > 0)?.errors[0]
    if (problem || result.code !== 0)
      throw new Error(`${name}: ${problem ?? `exit ${result.code}: ${result.stderr.slice(-800)}`}`)
    logs.forEach(({ requests }, task) => {
      if (requests.length !== scripts[task].length)
        throw new Error(`${name}: task ${task} made ${requests.length} requests`)
      checkPatch(root, task)
    })
    const { cpu, rss: memory, wall } = result
    const figures = [(wall / 1000).toFixed(1), cpu.toFixed(1), ((cpu / count) * 1000).toFixed(0), memory.toFixed(0)]
    console.log(`| ${name} | ${count} | ${figures.join(' | ')} |`)
    return { cpuEach: cpu / count, memory }
  } finally {
    server.close()
    if (options.keep) console.error(`kept ${root}`)
    else rmSync(root, { recursive: true, force: true })
  }
}

console.log(
  `| ${jobs} at once | tasks | wall s | CPU s | CPU ms a task | peak PSS MiB |\n| --- | ---: | ---: | ---: | ---: | ---: |`,
)
const reins = names.includes('reins') && (await run('reins', tasks))
const pi = names.includes('pi') && (await run('pi', tasks))
const more = reins && times > 1 && (await run('reins', tasks * times))
const ratios = [
  ['CPU, reins ÷ pi', reins.cpuEach / pi.cpuEach, MOST_OF_PI],
  ['Memory, reins ÷ pi', reins.memory / pi.memory, MOST_OF_PI],
  [`CPU a task, with ${times} times as many`, more.cpuEach / reins.cpuEach, MOST_GROWTH],
  [`Memory, with ${times} times as many`, more.memory / reins.memory, MOST_GROWTH],
].filter(([, ratio]) => ratio > 0)
if (ratios.length > 0) console.log('\n| | ratio | target | |\n| --- | ---: | ---: | --- |')
for (const [label, ratio, most] of ratios)
  console.log(`| ${label} | ${ratio.toFixed(2)} | ${most} | ${ratio > most ? 'MISSED' : 'met'} |`)
