// One small process that cleans up after this one, however it ends. It reads a list of what there is to clean up from a
// pipe, which the system closes even at a SIGKILL.
import { lstatSync } from 'node:fs'
import { packagePath } from './package-path.ts'
import type { Socket } from 'node:net'
import { pathOutside } from './paths.ts'

/** Each line sets one entry of the list, or clears it. Node is started only if there is work left for it. */
const script = (killSession: string): string => `while read -r key kind value; do
  case $kind in
    session) sessions[key]=$value ;;
    file) files[key]=$value ;;
    input) inputs[key]=$value ;;
    run) runs[key]=$value ;;
    *) unset "sessions[$key]" "files[$key]" "inputs[$key]" "runs[$key]" ;;
  esac
done
for leader in "\${sessions[@]}"; do ${killSession}; kill -KILL -- "-$leader"; done
run() { printf %s "\${inputs[$3]}" | "$0" "$programs/$1.cjs" "$2"; }
programs=\${1%/*}
for words in "\${runs[@]}"; do run $words; done
[ \${#files[@]} = 0 ] || exec "$0" "$1" "\${files[@]}"`

/** A file, with what tells it from a later one of the same name. An inode's number alone is soon used again. */
export interface FileIdentity {
  readonly path: string
  readonly inode: string
  readonly modifiedNs: string
}

export interface Watchdog {
  /** Has all processes of this session killed at the end. It returns a function that takes that back. */
  killAtExit(leader: number): () => void
}

/** The path of a program that is built beside reins, and runs in a process of its own. */
export const builtProgram = (name: string): string => packagePath('dist', `${name}.cjs`)

/** Starting a process takes some milliseconds, which a run that ends sooner than this need not spend. */
const START_AFTER_MS = 400

/** By key. They are kept so that a watchdog that was killed can be replaced. */
const entries = new Map<number, string>()
let lastKey = 0
let input: Socket | undefined
let started: Promise<Watchdog> | undefined

function add(entry: string): () => void {
  const key = ++lastKey
  entries.set(key, entry)
  input?.write(`${key} ${entry}\n`)
  return () => void (entries.delete(key) && input?.write(`${key}\n`))
}

async function start(cwd: string): Promise<Watchdog> {
  const [{ spawnProcess }, { KILL_SESSION }] = await Promise.all([import('./spawn.ts'), import('./tether.ts')])
  const args = ['--norc', '-c', script(KILL_SESSION), process.execPath, builtProgram('remove-files')]
  const child = await spawnProcess('bash', args, {
    cwd: '/',
    env: { PATH: pathOutside(cwd) },
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  })
  child.once('exit', () => (started = input = undefined)).unref()
  input = (child.stdin as Socket).on('error', () => {}).unref()
  for (const [key, entry] of entries) input.write(`${key} ${entry}\n`)
  return {
    killAtExit: (leader) => add(`session ${leader}`),
  }
}

/** This process's watchdog, which starts on first use, never from the workspace `cwd`. It rejects if it can't start. */
export function watchdog(cwd: string): Promise<Watchdog> {
  started ??= start(cwd).catch((error: unknown) => {
    started = undefined
    throw error
  })
  return started
}

/**
 * Has this very file removed if the process dies, but not a later one of its name. It returns a function that takes
 * that back. The watchdog starts a moment later, unless a command has started it by then.
 */
export function removeAtExit(path: string, cwd: string): () => void {
  const { ino, mtimeNs } = lstatSync(path, { bigint: true })
  const file: FileIdentity = { path, inode: String(ino), modifiedNs: String(mtimeNs) }
  const withdraw = add(`file ${encodeURIComponent(JSON.stringify(file))}`)
  // Without a watchdog the file only stays behind after a crash, which is not worth a warning.
  const timer = setTimeout(() => void watchdog(cwd).catch(() => {}), START_AFTER_MS).unref()
  return () => {
    clearTimeout(timer)
    withdraw()
  }
}

/** Bash reads a byte at a time, so an input is sent once and kept until another takes its place. */
const inputs = new Map<string, { key: number; users: number; withdraw: () => void }>()

/**
 * Has a `builtProgram` run if the process dies, once the sessions have been killed. `input` is one line, for its stdin.
 * It returns a function that takes that back.
 */
export function runAtExit(run: { program: string; argument: number; input: string }, cwd: string): () => void {
  let sent = inputs.get(run.input)
  if (!sent) {
    for (const [text, { users, withdraw }] of inputs) if (users === 0 && inputs.delete(text)) withdraw()
    sent = { withdraw: add(`input ${run.input}`), key: lastKey, users: 0 }
    inputs.set(run.input, sent)
  }
  sent.users++
  const withdraw = add(`run ${run.program} ${run.argument} ${sent.key}`)
  // A command that can't have a watchdog reports that when it starts.
  void watchdog(cwd).catch(() => {})
  let isWithdrawn = false
  return () => {
    if (!isWithdrawn) sent.users--
    isWithdrawn = true
    withdraw()
  }
}
