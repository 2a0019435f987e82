import { homedir } from 'node:os'
import { isAbsolute, join, resolve } from 'node:path'
import picomatch from 'picomatch'
import { type Arg, isReadingCommand, programOf, type Script } from '../../bash/index.ts'
import { namesIn } from '../../kernel/files.ts'

/** A path that a script seems to use. */
export interface NamedPath {
  readonly kind: 'read' | 'write'
  readonly path: string
  readonly isRemoval: boolean
  /** A redirection is sure to use its path; an argument only may. */
  readonly isCertain: boolean
}

/** They take a path without reading what is in it. */
const NON_READERS = new Set(
  '[ basename cd chmod dirname du echo ls mkdir printf realpath rm stat test touch'.split(' '),
)
const REMOVERS = new Set(['rm', 'rmdir', 'mv', 'shred', 'unlink'])
const CHANGERS = new Set('chmod chown dd find mkdir perl sed tee touch truncate'.split(' '))
/** They change only their last argument. */
const COPIERS = new Set(['cp', 'install', 'ln', 'rsync'])
const MAX_FOLDERS = 8
const MAX_MATCHES = 2000

function expand(folder: string, [segment, ...rest]: string[]): string[] {
  if (segment === undefined) return [folder]
  if (!/[*?[]/.test(segment)) return expand(join(folder, segment), rest)
  let names: string[] = []
  try {
    const matches = picomatch(segment, { nonegate: true })
    names = namesIn(folder).filter((name) => matches(name))
  } catch {
    // It is no folder, or not one that we may list.
  }
  const found: string[] = []
  for (const name of names) if (found.length < MAX_MATCHES) found.push(...expand(join(folder, name), rest))
  return found
}

function withoutBraces(pattern: string, depth = 0): string[] {
  const [, before, choices, after] = (depth < 3 && /^(.*?)\{([^{}]*,[^{}]*)\}(.*)$/s.exec(pattern)) || []
  return choices === undefined
    ? [pattern]
    : choices
        .split(',')
        .slice(0, 16)
        .flatMap((choice) => withoutBraces(`${before}${choice}${after}`, depth + 1))
}

function pathsOf({ text, kind }: Arg, folders: readonly string[]): string[] {
  // As in --file=PATH, of=PATH and curl's @PATH.
  const path = text.replace(/^(-{0,2}[\w-]+=)?@?/, '').replace(/^\$(PWD|\{PWD\}|\(pwd\))/, '.')
  if (path === '' || path.startsWith('-') || path.length > 4096 || path.includes('\n')) return []
  const starts = isAbsolute(path) ? ['/'] : folders
  if (kind === 'literal') return starts.map((folder) => resolve(folder, path))
  return starts.flatMap((folder) => withoutBraces(path).flatMap((pattern) => expand(folder, pattern.split('/'))))
}

/** Every folder that the script might be in at some point. */
function foldersOf(commands: Arg[][], cwd: string): string[] {
  const folders = [cwd]
  for (const words of commands.filter((command) => ['cd', 'pushd'].includes(programOf(command)))) {
    const target = words.slice(1).find(({ text }) => !text.startsWith('-'))
    folders.push(...(target ? pathsOf(target, folders) : [homedir()]))
    folders.splice(1, Math.max(0, folders.length - MAX_FOLDERS))
  }
  return [...new Set(folders)]
}

function changesGitConfig(words: Arg[]): boolean {
  const at = programOf(words) === 'git' ? words.findIndex(({ text }) => text === 'config') : -1
  if (
    at < 0 ||
    at > 3 ||
    words.slice(1, at).some(({ text }) => /^(add|commit|checkout|switch|diff|log|grep|rm|mv|branch)$/.test(text))
  )
    return false
  const args = words.slice(at + 1).map(({ text }) => text)
  if (args.some((arg) => /^(--get.*|--list|-l|get|list)$/.test(arg))) return false
  return (
    args.filter((arg) => !arg.startsWith('-')).length > 1 ||
    args.some((arg) => /^(--unset|--edit|-e|--re|edit)/.test(arg))
  )
}

/** A best effort, for asking before an obvious mistake. It is the sandbox that holds when this misses something. */
export function namedPaths({ commands, wrapped, redirects }: Script, cwd: string): NamedPath[] {
  const all = [...commands, ...wrapped]
  const folders = foldersOf(all, cwd)
  const named = new Map<string, NamedPath>()
  const add = (arg: Arg, kind: NamedPath['kind'], { isRemoval = false, isCertain = false } = {}): void => {
    for (const path of pathsOf(arg, folders))
      named.set(`${kind} ${isRemoval} ${isCertain} ${path}`, { kind, path, isRemoval, isCertain })
  }
  for (const { kind, target } of redirects) add(target, kind, { isCertain: true })
  for (const words of all) {
    const [program, args] = [programOf(words), words.slice(1)]
    const isChanger = CHANGERS.has(program) && !isReadingCommand(words)
    for (const [index, arg] of args.entries()) {
      // What follows these is a pattern or a message, as in `find . -not -path './.git/*'`.
      if (
        /^(-i?(name|path)|-m|--exclude(-dir)?)$/.test(args[index - 1]?.text ?? '') ||
        arg.text.startsWith('--exclude')
      )
        continue
      if (!NON_READERS.has(program)) add(arg, 'read')
      if (REMOVERS.has(program)) add(arg, 'write', { isRemoval: program !== 'mv' || index < args.length - 1 })
      if (isChanger || (COPIERS.has(program) && index === args.length - 1)) add(arg, 'write')
    }
    if (changesGitConfig(words)) add({ text: '.git/config', kind: 'literal' }, 'write')
  }
  return [...named.values()]
}
