import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { CappedOutput } from './output.ts'

export interface Command {
  readonly script: string
  readonly cwd: string
  readonly env: NodeJS.ProcessEnv
  readonly timeoutMs: number
  readonly signal: AbortSignal
}

export interface Outcome {
  readonly output: string
  readonly ending: { readonly code: number } | { readonly signal: string } | 'timeout' | 'cancelled'
}

const KILL_AFTER_MS = 1000
/** How long to wait for output from a process that left the group and still holds the pipe. */
const DRAIN_MS = 100

/**
 * Runs "$1" with both output streams on one pipe, which keeps them in order. The watchdog holds the far end of
 * descriptor 3, which closes however reins ends, even by SIGKILL; it then ends the whole process group.
 */
const LAUNCHER = `( (trap '' TERM; read -r -u 3; kill -KILL 0) >/dev/null 2>&1 & ); exec bash -c "$1" 2>&1 3<&-`

function signalGroup(leader: number, signal: NodeJS.Signals): void {
  try {
    process.kill(-leader, signal)
  } catch {
    // The group has ended already.
  }
}

/** Runs a script in a process group of its own. The call ends when the shell does, and takes the group with it. */
export async function runCommand({ script, cwd, env, timeoutMs, signal }: Command): Promise<Outcome> {
  signal.throwIfAborted()
  const child = spawn('bash', ['--norc', '-c', LAUNCHER, 'bash', script], {
    cwd,
    env,
    detached: true,
    stdio: ['ignore', 'pipe', 'ignore', 'pipe'],
  })
  const { pid, stdout } = child
  if (pid === undefined || !stdout) {
    const [error] = (await once(child, 'error')) as [Error]
    throw new Error(`cannot start bash in ${cwd} (${error.message})`)
  }
  const output = new CappedOutput()
  const drained = new Promise((resolve) => stdout.on('data', (bytes: Buffer) => output.add(bytes)).on('close', resolve))

  let stoppedBy: 'timeout' | 'cancelled' | undefined
  const timers: NodeJS.Timeout[] = []
  const stop = (cause: 'timeout' | 'cancelled'): void => {
    stoppedBy ??= cause
    signalGroup(pid, 'SIGTERM')
    timers.push(setTimeout(signalGroup, KILL_AFTER_MS, pid, 'SIGKILL'))
  }
  const cancel = (): void => stop('cancelled')
  timers.push(setTimeout(stop, timeoutMs, 'timeout'))
  signal.addEventListener('abort', cancel)

  const [code, killedBy] = (await once(child, 'exit')) as [number | null, string]
  signal.removeEventListener('abort', cancel)
  for (const timer of timers) clearTimeout(timer)
  signalGroup(pid, 'SIGKILL')
  child.stdio[3]?.destroy()
  // The extra turn of the event loop reads what is waiting, in case this timer was late.
  const giveUp = setTimeout(() => setImmediate(() => stdout.destroy()), DRAIN_MS)
  await drained
  clearTimeout(giveUp)
  return { output: output.toString(), ending: stoppedBy ?? (code === null ? { signal: killedBy } : { code }) }
}
