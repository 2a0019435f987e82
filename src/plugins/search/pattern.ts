import { homedir } from 'node:os'
import { relative, resolve } from 'node:path'
import picomatch from 'picomatch'

interface Narrowed {
  /** Where to search. */
  readonly root: string
  /** Takes a path that is absolute or starts at the workspace. */
  readonly isWanted: (path: string) => boolean
}

/** Applies a glob to a search. ripgrep's own `--glob` would outrank ignore files, so its output is filtered instead. */
export function narrow(root: string, glob: string | undefined, cwd: string): Narrowed {
  if (!glob) return { root, isWanted: () => true }
  const isNegated = glob.startsWith('!')
  const given = (isNegated ? glob.slice(1) : glob).replace(/^~(?=\/)/, () => homedir()).replace(/\/$/, '/**')
  // A pattern that leaves the folder says where to search: up to its last slash before a wildcard.
  const outside = /^(?:\.\.)?\/(?:[^*?[{]*\/)?/.exec(given)?.[0] ?? ''
  const base = resolve(root, outside)
  // Folders such as app/(auth) are common, and picomatch would read them as groups.
  const pattern = given.slice(outside.length).replaceAll(/(?<![!?*+@\\])\(([^()|]*)\)/g, '\\($1\\)')
  const matches = picomatch(pattern, { dot: true, basename: !given.includes('/') })
  const isMatch = (path: string): boolean => matches(relative(base, resolve(cwd, path))) || (!outside && matches(path))
  return { root: isNegated ? root : base, isWanted: (path) => isMatch(path) !== isNegated }
}
