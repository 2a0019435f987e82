import { closeSync, openSync } from 'node:fs'
import { tryLock } from './lock.ts'

/**
 * Locks a file, which it makes if need be, until the returned function is called or the process ends in any way. It
 * gives undefined if another has the lock. Any number can have it `shared`.
 */
export function lockFile(path: string, { shared = false } = {}): (() => void) | undefined {
  const descriptor = openSync(path, 'a+', 0o600)
  if (tryLock(descriptor, { shared })) return () => closeSync(descriptor)
  closeSync(descriptor)
  return undefined
}
