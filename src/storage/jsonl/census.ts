import { closeSync, constants, mkdirSync, openSync, statSync, writeSync } from 'node:fs'
import { dirname } from 'node:path'

/** Fewer folders than this are quick to look into. */
const MIN_FOLDERS = 64
/** A census costs about as much as this many searches. */
const MISSES_BEFORE_CENSUS = 8
/** It lasts longer the more it cost, so its share of the time stays the same. */
const LIFETIME_MS_PER_FOLDER = 20

const { O_APPEND, O_CREAT, O_NONBLOCK, O_WRONLY } = constants

interface Taken {
  readonly ids: Set<string>
  readonly expiresAt: number
  readonly counter: { readonly ino: number; size: number }
}

/**
 * The ids of all logs in a home, for a process that keeps asking after sessions that don't exist yet, as a batch does.
 * Each such question would mean a look into every workspace's folder, and a batch leaves thousands.
 *
 * Every new log adds a byte to the counter file, so one from another process outdates the census at once. A file that
 * is copied in by other means is missed until the census expires.
 */
export class Census {
  private static readonly byCounter = new Map<string, Census>()
  private readonly counterPath: string
  private taken: Taken | undefined
  private misses = 0

  private constructor(counterPath: string) {
    this.counterPath = counterPath
  }

  /** Each runtime has a store of its own, and those of one home share a census. */
  static of(counterPath: string): Census {
    const census = Census.byCounter.get(counterPath) ?? new Census(counterPath)
    Census.byCounter.set(counterPath, census)
    return census
  }

  rulesOut(id: string): boolean {
    const { taken } = this
    if (!taken || taken.ids.has(id)) return false
    const { ino, size } = statSync(this.counterPath, { throwIfNoEntry: false }) ?? {}
    if (ino === taken.counter.ino && size === taken.counter.size && Date.now() < taken.expiresAt) return true
    this.taken = undefined
    return false
  }

  /** Notes a search through `folders` folders that found nothing. */
  noteMiss(folders: number, listIds: () => string[]): void {
    if (folders < MIN_FOLDERS || ++this.misses < MISSES_BEFORE_CENSUS) return
    this.misses = 0
    try {
      mkdirSync(dirname(this.counterPath), { recursive: true, mode: 0o700 })
      closeSync(openSync(this.counterPath, O_WRONLY | O_CREAT | O_NONBLOCK, 0o600))
      // The counter is read first, so a log that appears during the listing outdates it.
      const { ino, size } = statSync(this.counterPath)
      const expiresAt = Date.now() + folders * LIFETIME_MS_PER_FOLDER
      this.taken = { ids: new Set(listIds()), expiresAt, counter: { ino, size } }
    } catch {
      // In a home that can't be written to, every question is a search.
    }
  }

  /** Notes a log that this process has put in place. */
  noteCreated(id: string): void {
    this.taken?.ids.add(id)
    try {
      const fd = openSync(this.counterPath, O_WRONLY | O_APPEND | O_NONBLOCK)
      try {
        const added = writeSync(fd, '.')
        if (this.taken) this.taken.counter.size += added
      } finally {
        closeSync(fd)
      }
    } catch {
      // There is no counter until some process takes a census.
    }
  }
}
