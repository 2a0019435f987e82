// Many agents at once in one server, each with a reader on its event stream. Usage: agents.mjs [agents] [steps]
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { basename, join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { createParser } from 'eventsource-parser'
import { serveScriptedModel } from '../dist/testing.js'

const [many, steps] = [Number(process.argv[2] ?? 500), Number(process.argv[3] ?? 10)]
const FEW = 50
const MAX_RATIO = 1.5
const cli = fileURLToPath(new URL('../dist/cli.js', import.meta.url))
/** Loaded into the server, to tell what it has used. */
const METER = `data:text/javascript,process.on('message', () => process.send({ ...process.cpuUsage(), rss: process.memoryUsage.rss() }))`

/** No agent gets its first reply until all have asked for theirs, so all are in a turn at once. */
function scriptFor(agents) {
  let waiting = 0
  let open
  let opened = Promise.resolve()
  return async ({ messages }) => {
    const step = messages.filter(({ role }) => role === 'assistant').length + 1
    if (step === 1) {
      if (waiting++ % agents === 0) opened = new Promise((resolve) => (open = resolve))
      if (waiting % agents === 0) open()
      await opened
    }
    const calls = step < steps ? [{ name: 'read', arguments: { file_path: 'data.txt', offset: step, limit: 5 } }] : []
    return { text: 'some words to stream '.repeat(5), calls, usage: { inputTokens: 1000, outputTokens: 20 } }
  }
}

/** The lines of the log, as the stream gives them, up to the end of the turn. */
async function readTurn({ body }) {
  const lines = []
  let isOver = false
  const parser = createParser({
    onEvent({ event, data }) {
      if (event !== 'log' || isOver) return
      lines.push(data)
      isOver = data.startsWith('{"type":"turn/end"')
    },
  })
  for await (const text of body.pipeThrough(new TextDecoderStream())) {
    parser.feed(text)
    if (isOver) break
  }
  return lines
}

function checkAgainstLogs(home, turns) {
  const paths = readdirSync(join(home, 'sessions'), { recursive: true })
  const logs = new Map(paths.map((path) => [basename(path, '.jsonl'), join(home, 'sessions', path)]))
  for (const { id, lines } of turns) {
    const logged = readFileSync(logs.get(id), 'utf8').split('\n').slice(1)
    if (lines.some((line, index) => line !== logged[index])) throw new Error(`${id} lost or repeated an event`)
    const stepsRun = lines.filter((line) => line.startsWith('{"type":"step/end"')).length
    if (stepsRun !== steps || !lines.at(-1).includes('"completed"')) throw new Error(`${id} ended with ${lines.at(-1)}`)
  }
}

/** Runs `rounds` of `agents` each, so that both sizes take as many steps, and warm the compiler alike. */
async function measure(agents, rounds) {
  const home = mkdtempSync(join(tmpdir(), 'reins-bench-'))
  const cwd = join(home, 'work')
  mkdirSync(cwd)
  writeFileSync(join(cwd, 'data.txt'), Array.from({ length: steps + 5 }, (_, line) => `line ${line}\n`).join(''))
  const model = await serveScriptedModel(scriptFor(agents))
  const flags = [
    '--port',
    '0',
    '--no-open',
    '--model',
    'compatible/test',
    '--base-url',
    model.baseUrl,
    '--set',
    'environment=false',
  ]
  const server = spawn(process.execPath, ['--import', METER, cli, 'web', ...flags], {
    cwd,
    env: { ...process.env, REINS_HOME: home },
    stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
  })
  const exited = once(server, 'exit')
  try {
    const { origin, hash } = new URL((await once(createInterface(server.stdout), 'line'))[0])
    const headers = { authorization: `Bearer ${hash.slice('#token='.length)}` }
    async function call(method, path, body) {
      const response = await fetch(`${origin}/api/sessions${path}`, { method, headers, body: JSON.stringify(body) })
      if (!response.ok) throw new Error(await response.text())
      return response
    }
    async function runAgent(id) {
      const reading = readTurn(await call('GET', `/${id}/events`))
      await (await call('PUT', `/${id}/messages/first`, { as: 'followup', text: 'read' })).json()
      return { id, lines: await reading }
    }
    async function used() {
      server.send('')
      const [{ user, system, rss }] = await once(server, 'message')
      return { ms: (user + system) / 1000, rss }
    }
    const create = async () => (await (await call('POST', '', { cwd })).json()).id
    // It stays open, and with it the workspace's runtime.
    await create()
    let [cpu, peak, events] = [0, 0, 0]
    for (let round = 0; round < rounds; round++) {
      const before = await used()
      const turns = await Promise.all(Array.from({ length: agents }, async () => runAgent(await create())))
      const after = await used()
      checkAgainstLogs(home, turns)
      cpu += after.ms - before.ms
      peak = Math.max(peak, after.rss)
      for (const { id, lines } of turns) {
        events += lines.length
        if (round < rounds - 1) await (await call('DELETE', `/${id}`)).json()
      }
    }
    const perStep = cpu / (agents * rounds * steps)
    console.log(
      `${agents} agents at once, ${agents * rounds * steps} steps: ${perStep.toFixed(2)} ms of CPU a step, ${Math.round(peak / 2 ** 20)} MiB, ${events} events, none lost or repeated`,
    )
    return perStep
  } finally {
    server.kill()
    await exited
    await model.close()
    rmSync(home, { recursive: true })
  }
}

const base = await measure(FEW, Math.ceil(many / FEW))
const ratio = (await measure(many, 1)) / base
console.log(`ratio: ${ratio.toFixed(2)} (at most ${MAX_RATIO})`)
if (ratio > MAX_RATIO) process.exitCode = 1
