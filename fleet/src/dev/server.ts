import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, openSync, readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { ReinsError } from 'reins'

export interface ServerOptions {
  readonly name: string
  readonly command: readonly string[]
  readonly logFile: string
  readonly user?: { readonly uid: number; readonly gid: number }
  /** A folder that the server gets as its file descriptor 3. */
  readonly openFolder?: string
  /** Resolves if the server takes requests. */
  probe(): Promise<void>
  /** Hears of an exit that nobody asked for. */
  readonly onFailure?: (error: Error) => void
}

const START_TIMEOUT_MS = 90_000
const STOP_TIMEOUT_MS = 20_000

/** Runs its arguments, and interrupts them when stdin closes. So a server ends with us, even after a SIGKILL. */
const END_WITH_PARENT = 'exec 4<&0; ( (read -r _ <&4; kill -INT $$) >/dev/null 2>&1 & ); exec "$@" </dev/null 4<&-'

/** A server's process, which can be stopped and started again on the same port and data. */
export class Server {
  readonly #options: ServerOptions
  #child: ChildProcess | undefined

  constructor(options: ServerOptions) {
    this.#options = options
  }

  async start(): Promise<void> {
    const { command, logFile, user, openFolder, onFailure } = this.#options
    const log = openSync(logFile, 'w', 0o600)
    const folders = openFolder ? [openSync(openFolder, 'r')] : []
    // In a process group of its own, it outlasts a Ctrl+C until the worker has handed its sessions back.
    const child = spawn('/bin/sh', ['-c', END_WITH_PARENT, 'sh', ...command], {
      ...user,
      cwd: '/',
      env: { PATH: process.env['PATH'], HOME: '/nonexistent', LC_ALL: 'C' },
      detached: true,
      stdio: ['pipe', log, log, ...folders],
    })
    for (const descriptor of [log, ...folders]) closeSync(descriptor)
    await once(child, 'spawn')
    this.#child = child
    await this.#whenReady(child)
    child.once('exit', () => {
      if (this.#child === child) onFailure?.(this.#failure('stopped by itself'))
    })
  }

  /** Both servers take SIGINT to mean: end the connections, write everything out and exit. */
  async stop(signal: NodeJS.Signals = 'SIGINT'): Promise<void> {
    const child = this.#child
    this.#child = undefined
    if (!child?.kill(signal)) return
    const timer = setTimeout(() => child.kill('SIGKILL'), STOP_TIMEOUT_MS)
    await once(child, 'exit')
    clearTimeout(timer)
  }

  async restart(signal?: NodeJS.Signals): Promise<void> {
    await this.stop(signal)
    await this.start()
  }

  async #whenReady(child: ChildProcess): Promise<void> {
    const deadline = Date.now() + START_TIMEOUT_MS
    while (child.exitCode === null && child.signalCode === null && Date.now() < deadline) {
      try {
        return await this.#options.probe()
      } catch {
        await sleep(100)
      }
    }
    await this.stop()
    throw this.#failure('did not start')
  }

  #failure(what: string): ReinsError {
    const { name, logFile } = this.#options
    const lastLines = readFileSync(logFile, 'utf8').trim().split('\n').slice(-8).join('\n')
    return new ReinsError('SERVER_FAILED', `${name} ${what}. The end of ${logFile}:\n${lastLines}`)
  }
}
