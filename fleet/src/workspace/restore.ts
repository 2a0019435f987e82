import { chmodSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { posix } from 'node:path'
import type { Database } from '../database/database.ts'
import { FleetError } from '../database/errors.ts'
import { kindOf, statsOf } from './file-tree.ts'
import { type Change, decodePack, type Pack } from './pack.ts'
import { displayPath, isInGitFolder, isPackable, locate } from './paths.ts'
import type { Repository } from './repository.ts'

const PACKS_PER_READ = 200
const BYTES_PER_READ = 4 * 2 ** 20
const END = 2 ** 31 - 1

/** Which of a session's packs to apply. By default all. */
export interface PackRange {
  readonly sessionId: string
  /** Only the first so many. */
  readonly count?: number
  /** Only those from before the event with this seq. */
  readonly beforeSeq?: number
}

const READ = `
  SELECT number, data FROM (
    SELECT number, data, sum(octet_length(data)) OVER (ORDER BY number DESC) - octet_length(data) AS before FROM packs
    WHERE session = (SELECT key FROM sessions WHERE id = $1) AND number < $2 AND next_seq <= $3::bigint
    ORDER BY number DESC LIMIT ${PACKS_PER_READ}
  ) page WHERE before < ${BYTES_PER_READ} ORDER BY number DESC`

async function* newestFirst(database: Database, range: PackRange): AsyncIterable<Pack> {
  const { sessionId, count = END, beforeSeq = END } = range
  for (let below = count; below > 0;) {
    const { rows } = await database.query<{ number: number; data: Buffer }>(READ, [
      sessionId,
      below,
      Math.min(beforeSeq, END),
    ])
    for (const { data } of rows) yield await decodePack(data)
    below = rows.at(-1)?.number ?? 0
  }
}

/** Writes into a folder, and never through a link. */
class FolderWriter {
  private readonly folder: string
  private readonly realFolders = new Set(['.'])
  private readonly modes = new Map<string, number>()

  constructor(folder: string) {
    this.folder = folder
  }

  apply({ path, kind, mode = 0o644, content = Buffer.alloc(0) }: Change): void {
    const location = locate(this.folder, path)
    if (kind === 'ignored') return
    if (kind === 'folder') {
      this.reach(path, true)
      this.modes.set(path, mode)
      return
    }
    if (!this.reach(posix.dirname(path), kind !== 'removed')) return
    if (this.realFolders.has(path))
      for (const real of this.realFolders) if (`${real}/`.startsWith(`${path}/`)) this.realFolders.delete(real)
    rmSync(location, { recursive: true, force: true })
    if (kind === 'link') symlinkSync(content, location)
    if (kind !== 'file') return
    writeFileSync(location, content, { flag: 'wx', mode: 0o600 })
    chmodSync(location, mode & 0o777)
  }

  /** Folders get their modes last, and the deepest first, since one that is read-only takes no files. */
  finish(): void {
    for (const [path, mode] of [...this.modes].toSorted(([a], [b]) => b.length - a.length))
      if (this.realFolders.has(path)) chmodSync(locate(this.folder, path), mode & 0o777)
  }

  /** Whether `path` is a real folder in real folders. With `makes`, it becomes one. */
  private reach(path: string, makes: boolean): boolean {
    if (this.realFolders.has(path)) return true
    if (!this.reach(posix.dirname(path), makes)) return false
    const location = locate(this.folder, path)
    const stats = statsOf(location)
    if (!stats || kindOf(stats) !== 'folder') {
      if (!makes) return false
      rmSync(location, { force: true })
      mkdirSync(location)
    } else if ((stats.mode & 0o700) !== 0o700) {
      if (!this.modes.has(path)) this.modes.set(path, stats.mode)
      chmodSync(location, stats.mode | 0o700)
    }
    this.realFolders.add(path)
    return true
  }
}

function assertSafe({ path, kind }: Change): void {
  const isOddInGit = (kind === 'link' && isInGitFolder(path)) || (kind === 'file' && path === '.git')
  if (!isPackable(path) || isOddInGit)
    throw new FleetError('SESSION_DAMAGED', `a pack names ${JSON.stringify(displayPath(path))}, which none may hold`)
}

/**
 * Applies packs to a checkout of their base commit, and says whether there were any. It goes from the newest back, so
 * each path is written once. Without `repository` it leaves `.git` alone.
 */
export async function restorePacks(
  database: Database,
  range: PackRange,
  folder: string,
  repository?: Repository,
): Promise<boolean> {
  const writer = new FolderWriter(folder)
  const done = new Set<string>()
  let index: string | undefined
  let hasPacks = false
  for await (const pack of newestFirst(database, range)) {
    hasPacks = true
    for (const change of pack.changes) {
      assertSafe(change)
      if (!done.has(change.path) && (repository || !isInGitFolder(change.path))) writer.apply(change)
      done.add(change.path)
    }
    if (pack.objects) await repository?.addObjects(pack.objects)
    index ??= pack.index
  }
  if (index) await repository?.applyIndex(index)
  writer.finish()
  return hasPacks
}
