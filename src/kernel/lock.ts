import { createRequire } from 'node:module'
import { setTimeout as delay } from 'node:timers/promises'

const POLL_MS = 15

/** Loaded on first use, and synchronously. */
export function nativeFs(): typeof import('fs-native-extensions') {
  return createRequire(import.meta.url)('fs-native-extensions') as typeof import('fs-native-extensions')
}

/** Locks an open file, or returns false. The kernel frees the lock when the file is closed or its holder dies. */
export function tryLock(fd: number, { shared = false } = {}): boolean {
  return nativeFs().tryLock(fd, { shared })
}

export async function lockWithin(fd: number, patienceMs: number, signal?: AbortSignal): Promise<boolean> {
  const deadline = Date.now() + patienceMs
  while (!tryLock(fd)) {
    if (Date.now() >= deadline) return false
    await delay(POLL_MS, undefined, { signal })
  }
  return true
}
