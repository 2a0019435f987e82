// How far the person has seen each session in a terminal, so that the next one can say what came after.
import { readJsonIfSound, writePrivateFile } from '../../util/files.ts'
import { statePath } from '../../util/home.ts'

const MAX_SESSIONS = 500

const pathIn = (home: string): string => statePath(home, 'cache', 'last-seen.json')

/** Pairs of a session's id and a seq, the latest last. */
function read(home: string): unknown[][] {
  const saved = readJsonIfSound(pathIn(home))
  return Array.isArray(saved) ? saved.filter((entry) => Array.isArray(entry)) : []
}

/** The seq of the first event that was not seen. */
export function firstUnseen(home: string, id: string): number {
  const seq = read(home).find(([known]) => known === id)?.[1]
  return typeof seq === 'number' ? seq : 0
}

export function saveFirstUnseen(home: string, id: string, seq: number): void {
  const entries = [...read(home).filter(([known]) => known !== id), [id, seq]]
  try {
    writePrivateFile(pathIn(home), JSON.stringify(entries.slice(-MAX_SESSIONS)))
  } catch {
    // The next summary then starts further back, which is no reason to fail on the way out.
  }
}
