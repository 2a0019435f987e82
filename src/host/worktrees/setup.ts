import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { setTimeout as delay } from 'node:timers/promises'
import { ReinsError } from '../../util/errors.ts'
import { startTethered } from '../../util/tether.ts'

/** How a new worktree is made ready for work. */
export interface Setup {
  readonly command: string | undefined
  readonly timeoutSeconds: number
  readonly env: NodeJS.ProcessEnv
  /** Shows the person a line. */
  readonly say: (line: string) => void
  /** Takes keys and control characters out of a text. */
  readonly clean: (text: string) => string
  readonly signal: AbortSignal
}

const LINES_IN_ERROR = 10
const MAX_LINE_LENGTH = 500
/** How long output is waited for after the exit, when a process that was left running holds the pipe open. */
const DRAIN_MS = 500

export async function runSetup(setup: Setup, folder: string, main: string): Promise<void> {
  const { command, timeoutSeconds, env, say, signal } = setup
  if (command === undefined) return
  say(`Setting it up: ${command}`)
  const argv = ['bash', '--norc', '-c', `exec 2>&1\n${command}`]
  const { child, killAll } = await startTethered(argv, folder, { ...env, REINS_MAIN_CHECKOUT: main })
  child.stdin.end()
  const last: string[] = []
  const lines = createInterface({ input: child.stdout }).on('line', (line) => {
    say(`  ${line}`)
    if (last.push(line) > LINES_IN_ERROR) last.shift()
  })
  const drained = once(lines, 'close')
  let stopped: string | undefined
  const stop = (why: string): void => {
    stopped = why
    killAll()
  }
  const cancel = (): void => stop('was cancelled')
  const timer = setTimeout(stop, timeoutSeconds * 1000, `was stopped after ${timeoutSeconds} s`)
  signal.addEventListener('abort', cancel)
  if (signal.aborted) cancel()
  const [code, killer] = (await once(child, 'exit')) as [number | null, string | null]
  clearTimeout(timer)
  signal.removeEventListener('abort', cancel)
  killAll()
  await Promise.race([drained, delay(DRAIN_MS, undefined, { ref: false })])
  if (code === 0) return
  const how = stopped ?? (code === null ? `was killed by ${killer}` : `failed with exit code ${code}`)
  const output = last.map((line) => setup.clean(line).slice(0, MAX_LINE_LENGTH)).join('\n')
  throw new ReinsError(
    'SETUP_FAILED',
    `the worktree's set-up command ${how}, so no session was started. The command is "${setup.clean(command)}", from worktrees.setup${output && `. Its output ended with:\n${output}`}`,
  )
}
