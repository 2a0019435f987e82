// Times the terminal UI on a real pseudo-terminal, which util-linux's `script` provides. With PI set to the path of
// pi's command, it times pi's start too.
import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { serveScriptedModel } from '../dist/testing.js'

const STEPS = 1000
const CLI = fileURLToPath(new URL('../dist/cli.js', import.meta.url))
const home = mkdtempSync(join(tmpdir(), 'reins-bench-'))
const cwd = join(home, 'work')
const env = {
  PATH: `${dirname(process.execPath)}:${process.env.PATH}`,
  HOME: home,
  TERM: 'xterm-256color',
  LANG: 'C.UTF-8',
  DEEPSEEK_API_KEY: 'unused',
  PI_OFFLINE: '1',
  PI_SKIP_VERSION_CHECK: '1',
}
const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor(values.length * share)]

function open(command) {
  const child = spawn('script', ['-qfec', `stty cols 120 rows 40; exec ${command}`, '/dev/null'], { cwd, env })
  let watch = () => {}
  child.stdout.setEncoding('utf8').on('data', (text) => watch(text))
  const shown = (wanted) => new Promise((resolve) => (watch = (text) => text.includes(wanted) && resolve()))
  return {
    shown,
    type: (text) => child.stdin.write(text),
    close: () => (child.kill(), once(child, 'exit')),
  }
}

/** From the launch until a key, pressed as soon as the editor shows, is echoed. */
async function timeToPrompt(command) {
  const start = performance.now()
  const terminal = open(command)
  await terminal.shown('──────')
  terminal.type('¤')
  await terminal.shown('¤')
  const time = performance.now() - start
  await terminal.close()
  return time
}

async function echoTimes(command, isStreaming) {
  const terminal = open(command)
  await terminal.shown('/help')
  if (isStreaming) terminal.type('stream\r')
  await delay(1500)
  const times = []
  for (let key = 0; key < 200; key++) {
    const start = performance.now()
    terminal.type('¤')
    await terminal.shown('¤')
    times.push(performance.now() - start)
    terminal.type('\u007F')
    await delay(30 + (key % 7))
  }
  await terminal.close()
  return times
}

mkdirSync(cwd)
writeFileSync(join(cwd, 'data.txt'), 'a line of a file\n'.repeat(STEPS + 50))
const prose = `${'Some **words** of a reply, with `code` in it. '.repeat(8)}\n\n`.repeat(200)
const building = await serveScriptedModel((_body, index) =>
  index < STEPS - 1
    ? {
        text: `Step ${index}.`,
        calls: [{ name: 'read', arguments: { file_path: 'data.txt', offset: index + 1, limit: 20 } }],
      }
    : { text: 'Done.' },
)
const streaming = await serveScriptedModel(() => ({ text: prose }), { wordDelayMs: 10 })
const on = ({ baseUrl }) => ['-m', 'compatible/m', '--base-url', baseUrl]
const reins = `${process.execPath} ${CLI} ${on(streaming).join(' ')}`

const commands = { reins: `${process.execPath} ${CLI}`, ...(process.env.PI && { pi: process.env.PI }) }
const starts = Object.fromEntries(Object.keys(commands).map((name) => [name, []]))
for (let round = 0; round < 11; round++)
  for (const name in commands) starts[name].push(await timeToPrompt(commands[name]))
for (const name in starts) console.log(`${name}, launch to first echo: ${quantile(starts[name], 0.5).toFixed(0)} ms`)

await once(spawn(process.execPath, [CLI, 'run', ...on(building), 'build'], { cwd, env, stdio: 'ignore' }), 'exit')
const { id } = JSON.parse(spawnSync(process.execPath, [CLI, 'sessions', 'list', '--json', '-n', '1'], { env }).stdout)
for (const [name, command, isStreaming] of [
  ['an empty session, idle', reins, false],
  ['an empty session, streaming', reins, true],
  [`a session of ${STEPS} steps, streaming`, `${reins} --resume ${id}`, true],
]) {
  const times = await echoTimes(command, isStreaming)
  console.log(
    `key to echo in ${name}: median ${quantile(times, 0.5).toFixed(2)} ms, 95th percentile ${quantile(times, 0.95).toFixed(2)} ms`,
  )
}
await Promise.all([building.close(), streaming.close()])
rmSync(home, { recursive: true, maxRetries: 5 })
