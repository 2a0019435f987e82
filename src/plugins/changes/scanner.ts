import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { isOutOfResources, ReinsError } from '../../util/errors.ts'
import { statePath } from '../../util/home.ts'
import { onDisk, type RawPath } from '../../util/git.ts'
import { entriesInIndex, gitFolderOf } from '../../util/git-folder.ts'
import { listWorkspace, pathsIn, stateFoldersIn, statIfThere } from '../../util/workspace-files.ts'
import { type FileState, isUntouched, readState } from './file-state.ts'
import { Stopwatch } from './stopwatch.ts'

/** The workspace at one moment. */
export interface Scan {
  readonly files: ReadonlyMap<RawPath, FileState>
  /** Each folder, and whether it is empty. */
  readonly folders: ReadonlyMap<RawPath, boolean>
  /** Files and folders that were passed over, because they are ignored. */
  readonly ignored: ReadonlySet<RawPath>
}

export const DEFAULT_MAX_FILES = 10_000
/** Past this, files are known by their size and time alone. */
const MAX_READ_BYTES = 64 * 2 ** 20
const MAX_KEPT_BYTES = 8 * 2 ** 20
const DEADLINE_MS = 2000
const SLOW_MS = 250
const MAX_SLOW_SCANS = 4
const PAUSE_MS = 10 * 60_000
const ENTRIES_BETWEEN_YIELDS = 500

/**
 * Looks at all of a workspace that is not ignored. Usually that takes one `lstat` a file: a file is read only if it was
 * written since the last scan, and git is asked what to ignore only if there is a new name or a changed `.gitignore`.
 */
export class Scanner {
  private readonly cwd: string
  private readonly home: string
  private readonly maxFiles: number
  private readonly ownState: ReadonlySet<RawPath>
  private last: Scan | undefined
  private slowScans = 0
  private pausedUntil = 0

  constructor(cwd: string, home: string, maxFiles = DEFAULT_MAX_FILES) {
    this.cwd = cwd
    this.home = home
    this.maxFiles = maxFiles
    this.ownState = stateFoldersIn(cwd, home)
  }

  /** Undefined if the workspace is too large or too slow, or git is missing. It then pauses for a while. */
  async scan(): Promise<Scan | undefined> {
    if (Date.now() < this.pausedUntil) return undefined
    try {
      const watch = new Stopwatch(DEADLINE_MS)
      const quick = this.last && (await this.walk(this.last.ignored, watch, { isQuick: true }))
      this.last =
        quick ?? (await this.walk(await watch.wait((signal) => this.listIgnored(signal)), watch, { isQuick: false }))
      this.slowScans = watch.elapsedMs > SLOW_MS ? this.slowScans + 1 : 0
      return this.slowScans < MAX_SLOW_SCANS ? this.last : this.pause()
    } catch (error) {
      return isOutOfResources(error) ? undefined : this.pause()
    }
  }

  private pause(): undefined {
    this.last = undefined
    this.slowScans = 0
    this.pausedUntil = Date.now() + PAUSE_MS
  }

  private async listIgnored(signal: AbortSignal): Promise<Set<RawPath>> {
    const { cwd, home, maxFiles } = this
    const tooLarge = (): Error => new ReinsError('WORKSPACE_TOO_LARGE', 'there are too many files')
    // In a large repository, even the list would keep the command waiting. A sparse one has fewer files than entries.
    const own = gitFolderOf(cwd)
    if (entriesInIndex(join(own, 'index')) > maxFiles && !existsSync(join(own, 'info/sparse-checkout')))
      throw tooLarge()
    const gitDir = makeEmptyRepository(home)
    try {
      const listing = await listWorkspace({ cwd, home, gitDir, signal })
      if (pathsIn(listing).size > maxFiles) throw tooLarge()
      return new Set(listing.ignored)
    } finally {
      rmSync(gitDir, { recursive: true, force: true })
    }
  }

  /** A quick walk returns undefined as soon as it finds something that may outdate `ignored`. */
  private async walk(
    ignored: ReadonlySet<RawPath>,
    watch: Stopwatch,
    { isQuick }: { isQuick: boolean },
  ): Promise<Scan | undefined> {
    const { cwd, last } = this
    const files = new Map<RawPath, FileState>()
    const folders = new Map<RawPath, boolean>([['', false]])
    let [entries, readBytes, keptBytes] = [0, 0, 0]
    for (const folder of folders.keys()) {
      const names = namesIfOpen(onDisk(cwd, folder))
      folders.set(folder, names?.length === 0)
      const rules = `${folder}.gitignore`
      if (isQuick && last?.files.has(rules) && !names?.includes('.gitignore')) return undefined
      for (const name of names ?? []) {
        const path = folder + name
        if (name === '.git' || ignored.has(path) || this.ownState.has(path)) continue
        if (++entries % ENTRIES_BETWEEN_YIELDS === 0)
          await watch.wait((signal) => yieldToEventLoop(undefined, { signal }))
        if (entries > 2 * this.maxFiles) throw new ReinsError('WORKSPACE_TOO_LARGE', 'there are too many folders')
        const location = onDisk(cwd, path)
        const stats = statIfThere(location)
        if (stats?.isDirectory()) {
          if (isQuick && !last?.folders.has(`${path}/`)) return undefined
          folders.set(`${path}/`, false)
        }
        if (!stats?.isFile() && !stats?.isSymbolicLink()) continue
        const known = last?.files.get(path)
        const isSame = known && isUntouched(known, { size: stats.size, inode: stats.ino, ctimeMs: stats.ctimeMs })
        if (isQuick && (!known || (path === rules && !isSame))) return undefined
        const allowance = { mayRead: readBytes < MAX_READ_BYTES, mayKeep: keptBytes < MAX_KEPT_BYTES }
        const state = isSame && !known.isRecent ? known : readState(location, stats, allowance)
        if (state.digest) readBytes += state.size
        if (state.content) keptBytes += state.size
        files.set(path, state)
      }
    }
    folders.delete('')
    return { files, folders, ignored }
  }
}

function namesIfOpen(folder: Buffer): RawPath[] | undefined {
  try {
    return readdirSync(folder, 'latin1')
  } catch (error) {
    // Taking the folder for closed would report all of its files as deleted.
    if (isOutOfResources(error)) throw error
    return undefined
  }
}

/** git reads the ignore files of a plain folder only if it is given some repository to work from. */
function makeEmptyRepository(home: string): string {
  mkdirSync(statePath(home, 'cache'), { recursive: true, mode: 0o700 })
  const folder = mkdtempSync(statePath(home, 'cache', 'git-'))
  for (const name of ['objects', 'refs']) mkdirSync(join(folder, name), { mode: 0o700 })
  writeFileSync(join(folder, 'HEAD'), 'ref: refs/heads/none\n', { mode: 0o600 })
  return folder
}
