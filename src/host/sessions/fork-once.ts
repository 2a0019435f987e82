import { createHash } from 'node:crypto'
import type { SessionStore } from '../../core/index.ts'
import { codeOf, ReinsError } from '../../util/errors.ts'

const MAX_KEY_LENGTH = 128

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
    try {
      return (await store.info(copyId)) ? copyId : (await store.fork(id, turn, copyId)).id
    } catch (error) {
      if (codeOf(error) === 'SESSION_EXISTS') return copyId
      throw error
    }
  }
  const copying = underWay.get(copyId) ?? copy().finally(() => underWay.delete(copyId))
  underWay.set(copyId, copying)
  return copying
}
