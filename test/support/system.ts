import { spawn, spawnSync } from 'node:child_process'
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { text } from 'node:stream/consumers'
import { fileURLToPath } from 'node:url'
import { serveScriptedModel } from 'reins/testing'
import { onTestFinished, vi } from 'vitest'

export const ROOT = fileURLToPath(new URL('../..', import.meta.url))
export const CLI = join(ROOT, 'dist/cli.js')

export const eventually = (check) => vi.waitFor(check, { timeout: 20_000, interval: 10 })

export function scratch(files = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'reins-test-')))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  for (const [name, content] of Object.entries<any>(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true })
    writeFileSync(join(folder, name), content)
  }
  return folder
}

/** Skips a test whose program is missing, and says why. In CI it fails instead. */
export function need(context, program) {
  if (spawnSync('sh', ['-c', `command -v ${program}`]).status === 0) return
  if (process.env.CI) throw new Error(`${program} is not installed`)
  context.skip(`${program} is not installed`)
}

/** A zombie counts as dead: in a container, nobody may be there to reap it. */
export function isAlive(pid) {
  return /^\s*[^Z\s]/.test(spawnSync('ps', ['-o', 'stat=', '-p', String(pid).trim()], { encoding: 'utf8' }).stdout)
}

export async function serve(script, options?) {
  const server = await serveScriptedModel(script, options)
  onTestFinished(server.close)
  return { ...server, flags: ['--model', 'compatible/test', '--base-url', server.baseUrl] }
}

export function startProcess(command, args, { stdin, ...options }: any) {
  const child = spawn(command, args, { ...options, stdio: [stdin === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe'] })
  child.stdin?.on('error', () => {}).end(stdin)
  onTestFinished(() => void child.kill('SIGKILL'))
  const exited = new Promise((resolve) => child.on('close', (code, signal) => resolve(code ?? signal)))
  const done = Promise.all([text(child.stdout!), text(child.stderr!), exited])
  return Object.assign(
    done.then(([stdout, stderr, code]) => ({ stdout, stderr, code })),
    { child },
  )
}

/** A workspace and a home of its own, in which to run the built command. */
export function workspace(files = {}) {
  const [cwd, home] = [scratch(files), scratch()]
  const env = { PATH: process.env.PATH, HOME: home, TMPDIR: home, REINS_HOME: home }
  const logPaths = () =>
    readdirSync(home, { recursive: true, encoding: 'utf8' })
      .filter((name) => name.endsWith('.jsonl'))
      .map((name) => join(home, name))
  return {
    cwd,
    home,
    env,
    logPaths,
    read: (name) => readFileSync(join(cwd, name), 'utf8'),
    /** The events of the only session. */
    events: () => parseLines(readFileSync(logPaths()[0], 'utf8')).slice(1),
    reins: (args, options: any = {}) =>
      startProcess(process.execPath, [CLI, ...args], { cwd, ...options, env: { ...env, ...options.env } }),
  }
}

export const parseLines = (lines) =>
  lines
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line))
