import { spawn } from 'node:child_process'
import { existsSync } from 'node:fs'
import { isAbsolute, relative, resolve } from 'node:path'
import { createInterface } from 'node:readline'
import { rgPath } from '@vscode/ripgrep'
import picomatch from 'picomatch'
import { ReinsError } from '../../kernel/errors.ts'
import { MAX_OUTPUT_BYTES } from '../../tools/limits.ts'
import { resolvePath } from '../../tools/paths.ts'
import type { ToolExecution } from '../../tools/tool.ts'

export interface Search {
  readonly flags: readonly string[]
  readonly path?: string
  readonly glob?: string
}

const MAX_LINES = 500
const MAX_ERROR_LENGTH = 2000
const COMMON_FLAGS = ['--no-config', '--hidden', '--no-require-git', '--glob=!.git', '--sort=path', '--no-messages']

/** ripgrep's own `--glob` outranks ignore files, so paths are filtered here instead. */
function pathFilter(glob: string | undefined, root: string, cwd: string): (path: string) => boolean {
  if (!glob) return () => true
  const matches = picomatch(glob, { dot: true, basename: !glob.includes('/') })
  return (path) => matches(isAbsolute(glob) ? resolve(cwd, path) : path) || matches(relative(root, resolve(cwd, path)))
}

/** Runs ripgrep and returns its first lines. Each starts with a path, and a NUL if anything follows that. */
export async function ripgrep({ flags, path = '', glob }: Search, exec: ToolExecution): Promise<string> {
  const { cwd } = exec.agent.session
  const root = resolvePath(path, exec)
  if (!existsSync(root)) throw new ReinsError('NOT_FOUND', `${root} does not exist.`)
  const inside = relative(cwd, root)
  const target = inside.startsWith('..') ? root : `./${inside}`
  const child = spawn(rgPath, [...COMMON_FLAGS, ...flags, '--', target], {
    cwd,
    env: {},
    stdio: ['ignore', 'pipe', 'pipe'],
  })
  const stop = (): boolean => child.kill()
  exec.signal.addEventListener('abort', stop)
  let complaint = ''
  child.stderr
    .setEncoding('utf8')
    .on('data', (text: string) => (complaint = (complaint + text).slice(0, MAX_ERROR_LENGTH)))

  const isWanted = pathFilter(glob, root, cwd)
  const shown: string[] = []
  let size = 0
  let isCut = false
  createInterface({ input: child.stdout, crlfDelay: Infinity }).on('line', (raw) => {
    const line = raw.replace(/^\.\//, '')
    if (isCut || !isWanted(line.split('\0', 1)[0] ?? '')) return
    size += Buffer.byteLength(line) + 1
    isCut = shown.length >= MAX_LINES || size > MAX_OUTPUT_BYTES
    if (isCut) stop()
    else shown.push(line.replace('\0', ':'))
  })
  const status = await new Promise<number | null>((done, fail) => child.on('close', done).on('error', fail)).finally(
    () => exec.signal.removeEventListener('abort', stop),
  )
  exec.signal.throwIfAborted()
  if (status === 2 && shown.length === 0 && complaint) throw new ReinsError('BAD_SEARCH', complaint.trim())
  if (isCut) shown.push('[There is more. Narrow the pattern or the path.]')
  return shown.join('\n') || 'No matches.'
}
