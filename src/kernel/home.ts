import { homedir } from 'node:os'
import { join, resolve } from 'node:path'

/** Where reins keeps its state. */
export function defaultHome(): string {
  return resolve(process.env.REINS_HOME || join(homedir(), '.reins'))
}

/** A file name that stands for a workspace: readable, and unique to its path. */
export function workspaceName(cwd: string): string {
  const label = (/[^/]*$/.exec(cwd)?.[0] ?? '').replaceAll(/\W+/g, '-').replace(/^-/, '').slice(0, 40)
  // Loaded on demand, since listing sessions has no other use for it.
  const hash = process.getBuiltinModule('node:crypto').createHash('sha256').update(cwd).digest('hex')
  return `${label || 'folder'}-${hash.slice(0, 12)}`
}
