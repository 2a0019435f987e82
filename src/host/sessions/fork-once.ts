import { createHash } from 'node:crypto'
import { setTimeout as delay } from 'node:timers/promises'
import type { SessionStore } from '../../core/index.ts'
import { codeOf, ReinsError } from '../../util/errors.ts'

const MAX_KEY_LENGTH = 128
const PATIENCE_MS = 30_000
const RETRY_MS = 100

/** The copies that this process is writing, by their ids. */
const underWay = new Map<string, Promise<string>>()

/** Forks a session unless that was done with this key. The copy's id comes from the key, so every process agrees. */
export async function forkOnce(
  store: SessionStore,
  id: string,
  turn: number | undefined,
  key: string,
): Promise<string> {
  if (key === '' || key.length > MAX_KEY_LENGTH)
    throw new ReinsError('USAGE', `the key of a fork has between 1 and ${MAX_KEY_LENGTH} characters`)
  const copyId = createHash('sha256')
    .update(JSON.stringify([id, turn, key]))
    .digest('hex')
    .slice(0, 12)
  const copy = async (): Promise<string> => {
    for (const deadline = Date.now() + PATIENCE_MS; !(await store.info(copyId)); await delay(RETRY_MS)) {
      try {
        return (await store.fork(id, turn, copyId)).id
      } catch (error) {
        // Another process is writing the copy, which can't be opened until it is whole, and may never be.
        if (codeOf(error) !== 'SESSION_EXISTS' || Date.now() > deadline) throw error
      }
    }
    return copyId
  }
  const copying = underWay.get(copyId) ?? copy().finally(() => underWay.delete(copyId))
  underWay.set(copyId, copying)
  return copying
}
