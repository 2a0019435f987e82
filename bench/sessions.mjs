// Measures what sessions cost at scale, through the built command. It exits 1 if a ratio misses its target.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { copyFileSync, mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync, statSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { Context, core, defineTool, jsonlStore, userMessage } from '../dist/index.js'
import { scriptedAdapter, serveScriptedModel } from '../dist/testing.js'

const ROUNDS = 21
const CLI = fileURLToPath(new URL('../dist/cli.js', import.meta.url))
const root = realpathSync(mkdtempSync(join(tmpdir(), 'reins-bench-')))
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]

async function timed(home, args) {
  const start = performance.now()
  const child = spawn(process.execPath, [CLI, ...args], {
    cwd: root,
    env: { REINS_HOME: home },
    stdio: ['ignore', 'pipe', 'pipe'],
  })
  let [lines, complaint] = [0, '']
  child.stdout.on('data', (bytes) => (lines += bytes.toString('latin1').split('\n').length - 1))
  child.stderr.on('data', (text) => (complaint += text))
  const [code] = await once(child, 'close')
  if (code !== 0) throw new Error(`reins ${args.join(' ')} failed: ${complaint}`)
  return { ms: performance.now() - start, lines }
}

/** Takes turns between the two, so that the machine's moods fall on both alike. */
async function compare(label, measured, baseline, target) {
  const [ours, theirs] = [[], []]
  for (let round = 0; round < ROUNDS; round++) {
    ours.push((await measured()).ms)
    theirs.push((await baseline()).ms)
  }
  const ratio = median(ours) / median(theirs)
  console.log(
    `${label}: ${median(ours).toFixed(0)} ms against ${median(theirs).toFixed(0)} ms, ${ratio.toFixed(2)}x (target: under ${target}x)`,
  )
  if (!(ratio < target)) process.exitCode = 1
}

/** A runtime whose model makes `steps` tool calls a turn, with results of 2 KiB. */
async function runtime(home, steps) {
  const ctx = new Context()
  await ctx.plugin(core)
  await ctx.plugin(jsonlStore, { home })
  let requests = 0
  const stream = (request) =>
    scriptedAdapter([
      ++requests % (steps + 1) ? { text: 'Next.', calls: [{ name: 'look' }] } : { text: 'Done.' },
    ]).stream(request)
  ctx.llm.registerAdapter(['mock'], { stream })
  ctx.tools.register(
    defineTool({
      name: 'look',
      description: '',
      parameters: {},
      isReadOnly: () => true,
      execute: () => String(Math.random()).padEnd(2048, '.'),
    }),
  )
  return ctx
}

async function work(ctx, sessionId, isDone = () => true, afterTurn = () => {}) {
  const { agent, dispose } = await ctx.agents.create({
    sessionId,
    cwd: root,
    agentOptions: { provider: 'mock', model: 'm' },
  })
  do {
    afterTurn(agent.session)
    agent.followup(userMessage('Look through the project and tell me what you find in each of its files.'))
    await agent.whenIdle()
  } while (!isDone())
  await dispose()
}

const logIn = (home) =>
  join(
    home,
    readdirSync(home, { recursive: true, encoding: 'utf8' }).find((name) => name.endsWith('.jsonl')),
  )

function heapMiB() {
  setFlagsFromString('--expose-gc')
  runInNewContext('gc')()
  return process.memoryUsage().heapUsed / 2 ** 20
}

async function resuming() {
  const [long, fresh] = [join(root, 'long'), join(root, 'fresh')]
  const compact = (session) =>
    session.append('history/spliced', {
      start: 0,
      removedCount: session.deriveMessages().length,
      inserted: [userMessage('summary '.repeat(500))],
    })
  const ctx = await runtime(long, 100)
  let events = 0
  const heaps = []
  ctx.on('session/event', (_session, { type }) => void (events++, type === 'turn/end' && heaps.push(heapMiB())))
  await work(ctx, 'long', () => events >= 300_000, compact)
  await work(await runtime(fresh, 100), 'fresh', undefined, compact)
  console.log(
    `Heap over ${events} events: ${heaps[heaps.length >> 3].toFixed(1)} MiB an eighth of the way in, ${heaps.at(-1).toFixed(1)} MiB at the end`,
  )

  const server = await serveScriptedModel(() => ({ text: 'Hello.' }))
  const resume = (home) => () => timed(home, ['run', '-c', '-m', 'compatible/m', '--base-url', server.baseUrl, 'hello'])
  const size = (statSync(logIn(long)).size / 2 ** 20).toFixed(0)
  await compare(`Resuming ${events} events (${size} MiB), against a fresh session`, resume(long), resume(fresh), 2)
  const [longContext, freshContext] = server.requests.slice(-2).map(({ raw }) => raw.length)
  if (Math.abs(longContext / freshContext - 1) > 0.01) throw new Error('the two live contexts differ')
  rmSync(logIn(long).replace(/jsonl$/, 'checkpoint'))
  console.log(`The same without its checkpoint, once: ${(await resume(long)()).ms.toFixed(0)} ms`)
  await server.close()
}

async function listing() {
  const home = join(root, 'many')
  const ctx = await runtime(home, 5)
  const before = heapMiB()
  for (let n = 0; n < 500; n++) await work(ctx, `session-${n}`)
  console.log(`Heap after opening and closing 500 sessions: ${(heapMiB() - before).toFixed(1)} MiB more`)

  const sample = logIn(home)
  for (let n = 500; n < 5000; n++) {
    const folder = join(dirname(dirname(sample)), `project-${String(n % 50).padStart(12, '0')}`)
    mkdirSync(folder, { recursive: true })
    copyFileSync(sample, join(folder, `session-${n}.jsonl`))
  }
  const list = async () => {
    const result = await timed(home, ['sessions', 'list'])
    if (result.lines !== 5001) throw new Error(`the listing has ${result.lines} lines`)
    return result
  }
  console.log(`Listing 5000 sessions with no cache, once: ${(await list()).ms.toFixed(0)} ms`)
  await compare('Listing 5000 sessions, against --version', list, () => timed(home, ['--version']), 3)
}

try {
  await listing()
  await resuming()
} finally {
  rmSync(root, { recursive: true, force: true })
}
