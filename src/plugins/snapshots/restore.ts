// Writes a plan's files into the workspace. It replaces nothing that is not saved, and is safe to run again after a kill.
import { createHash } from 'node:crypto'
import {
  chmodSync,
  chownSync,
  closeSync,
  constants,
  copyFileSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  readSync,
  renameSync,
  rmdirSync,
  rmSync,
  type Stats,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs'
import { join, posix } from 'node:path'
import { codeOf, messageOf } from '../../util/errors.ts'
import { foldersAbove, fromRaw, joinWithNuls, onDisk, type RawPath } from '../../util/git.ts'
import { statIfThere } from '../../util/workspace-files.ts'
import { CLOCK_SLACK_MS } from './authorship.ts'
import { EXECUTABLE_MODE, filesIn, isSameVersion, LINK_MODE, type Restoration } from './plan.ts'
import type { Snapshot, SnapshotStore } from './store.ts'

export interface Attempt {
  /** Names the rewind's drafts. */
  readonly id: string
  readonly isResumed: boolean
  /** Is awaited once all content has been read from the store, and before any file changes. */
  readonly beforeChange?: (id: string) => Promise<void>
}

/** One file to put back. */
export interface FileWrite extends Pick<Restoration, 'path' | 'target' | 'current' | 'access' | 'privateFolders'> {
  /** Whether it is written through its hard links, and not replaced. */
  readonly isInPlace?: boolean
}

/** Undefined also if the way to it leads through a link. */
function statInside(cwd: string, path: RawPath): Stats | undefined {
  const isInside = foldersAbove(path).every((folder) => statIfThere(onDisk(cwd, folder))?.isDirectory())
  return isInside ? statIfThere(onDisk(cwd, path)) : undefined
}

/** The id that git would give to a file or a link. */
function idOf(path: Buffer, stats: Stats): string {
  const hash = createHash('sha1').update(`blob ${stats.size}\0`)
  if (stats.isSymbolicLink()) return hash.update(readlinkSync(path, 'buffer')).digest('hex')
  if (!stats.isFile()) return 'special'
  const [fd, chunk] = [openSync(path, 'r'), Buffer.allocUnsafe(Math.min(stats.size + 1, 2 ** 20))]
  try {
    for (let count; (count = readSync(fd, chunk)) > 0;) hash.update(chunk.subarray(0, count))
    return hash.digest('hex')
  } finally {
    closeSync(fd)
  }
}

/**
 * Marks the files that keep their hard links, as they do under `edit`. A link that was made since must be split
 * instead, or its other name would be overwritten: such a file is older than the work, or has a name that must differ.
 */
export async function keepingLinks(
  store: SnapshotStore,
  files: readonly Restoration[],
  now: Snapshot,
  since: number,
): Promise<FileWrite[]> {
  const { cwd } = store.workspace
  const targets = new Map(files.map(({ path, target }) => [path, target]))
  let all: Awaited<ReturnType<typeof filesIn>> | undefined
  const writes: FileWrite[] = []
  for (const { path, target, current, access, privateFolders } of files) {
    const stats = target && target.mode !== LINK_MODE ? statInside(cwd, path) : undefined
    let isInPlace = false
    if (stats?.isFile() && stats.nlink > 1 && (stats.mtimeMs > since - CLOCK_SLACK_MS || target?.id === current?.id)) {
      all ??= await filesIn(store, now)
      const names = [...all].filter(([name, { id }]) => id === current?.id && statInside(cwd, name)?.ino === stats.ino)
      isInPlace = names.every(
        ([name]) => targets.has(name) && (!targets.get(name) || isSameVersion(targets.get(name), target)),
      )
    }
    writes.push({ path, target, current, access, privateFolders, ...(isInPlace && { isInPlace }) })
  }
  return writes
}

function removeEmptyFoldersAbove(cwd: string, path: RawPath): void {
  for (const folder of foldersAbove(path).toReversed()) {
    try {
      if (statInside(cwd, folder)) rmdirSync(onDisk(cwd, folder))
    } catch {
      // This folder holds something else.
      return
    }
  }
}

/** It throws if the folder holds anything but other empty folders. */
function removeEmptyFolder(cwd: string, path: RawPath): void {
  const inside = readdirSync(onDisk(cwd, path), 'latin1').map((name) => `${path}/${name}`)
  for (const child of inside) if (statIfThere(onDisk(cwd, child))?.isDirectory()) removeEmptyFolder(cwd, child)
  rmdirSync(onDisk(cwd, path))
}

/** The first file at or below `path` that is not `deleted`. */
function survivorAt(cwd: string, path: RawPath, deleted: ReadonlySet<RawPath>): RawPath | undefined {
  if (!statIfThere(onDisk(cwd, path))?.isDirectory()) return deleted.has(path) ? undefined : path
  for (const name of readdirSync(onDisk(cwd, path), 'latin1')) {
    const survivor = survivorAt(cwd, `${path}/${name}`, deleted)
    if (survivor) return survivor
  }
  return undefined
}

/** A file that keeps `path` from coming back: one where its folder should be, or in a folder that has its name. */
export function obstacleTo(cwd: string, path: RawPath, deleted: ReadonlySet<RawPath>): RawPath | undefined {
  const above = foldersAbove(path).find((folder) => statIfThere(onDisk(cwd, folder))?.isDirectory() === false)
  if (above) return survivorAt(cwd, above, deleted)
  return statIfThere(onDisk(cwd, path))?.isDirectory() ? survivorAt(cwd, path, deleted) : undefined
}

function permissionsFor({ target, access }: FileWrite, existing: Stats | undefined): number {
  const present = existing?.isFile() ? existing.mode : undefined
  // A file that is recreated may get another owner, and must not run with that owner's rights.
  if (typeof access === 'number') return access & (0o777 | (present ?? 0))
  const readable = access === 'private' ? 0o600 : present && present & 0o077 ? present & 0o666 : 0o644
  return target?.mode === EXECUTABLE_MODE ? readable | ((readable & 0o444) >> 2) : readable
}

/** Only root can give a file away, so for anyone else a file that must be replaced becomes their own. */
function giveTo({ uid, gid }: Stats, path: Buffer): void {
  try {
    chownSync(path, uid, gid)
  } catch (error) {
    if (codeOf(error) !== 'EPERM' && codeOf(error) !== 'EINVAL') throw error
  }
}

/** Through a draft and a rename, so that a full disk leaves the file as it was. It never writes through a symbolic link. */
function put(cwd: string, source: Buffer, file: FileWrite, draftName: string, existing: Stats | undefined): void {
  let parent = statIfThere(onDisk(cwd, '.'))
  for (const folder of foldersAbove(file.path)) {
    const stats = statIfThere(onDisk(cwd, folder))
    if (stats && !stats.isDirectory()) throw new Error(`${fromRaw(folder)} is in the way`)
    // Its owner must be able to fill it.
    if (!stats) mkdirSync(onDisk(cwd, folder), (new Map(file.privateFolders).get(folder) ?? 0o777) | 0o700)
    if (!stats && parent) giveTo(parent, onDisk(cwd, folder))
    parent = stats ?? parent
  }
  const destination = onDisk(cwd, file.path)
  const mode = permissionsFor(file, existing)
  if (file.isInPlace && existing?.isFile()) {
    const fd = openSync(destination, constants.O_WRONLY | constants.O_TRUNC | constants.O_NOFOLLOW)
    try {
      writeFileSync(fd, readFileSync(source))
    } finally {
      closeSync(fd)
    }
    if ((existing.mode & 0o7777) !== mode) chmodSync(destination, mode)
    return
  }
  const draft = onDisk(cwd, posix.join(posix.dirname(file.path), draftName))
  try {
    if (existing?.isDirectory()) removeEmptyFolder(cwd, file.path)
    if (file.target?.mode === LINK_MODE) symlinkSync(readlinkSync(source, 'buffer'), draft)
    else {
      chmodSync(source, 0o600)
      copyFileSync(source, draft, constants.COPYFILE_EXCL)
      // A file that was deleted belongs to the owner of its folder.
      const owner = existing?.isFile() ? existing : parent
      if (owner) giveTo(owner, draft)
      chmodSync(draft, mode)
    }
    renameSync(draft, destination)
  } finally {
    rmSync(draft, { force: true })
  }
}

function restoreFile(cwd: string, staging: string, file: FileWrite, draftName: string, isResumed: boolean): void {
  const { path, target, current } = file
  const [location, source] = [onDisk(cwd, path), onDisk(staging, path)]
  const draft = posix.join(posix.dirname(path), draftName)
  if (isResumed && statInside(cwd, draft)) unlinkSync(onDisk(cwd, draft))
  const existing = statInside(cwd, path)
  const id = existing && !existing.isDirectory() ? idOf(location, existing) : undefined
  const isCutShort = (): boolean => {
    if (!isResumed || !file.isInPlace || !existing?.isFile()) return false
    return readFileSync(source).subarray(0, existing.size).equals(readFileSync(location))
  }
  if (id !== current?.id && id !== target?.id && !isCutShort())
    throw new Error('it changed during the rewind, and was left as it is')
  if (target) return put(cwd, source, file, draftName, existing)
  if (id) unlinkSync(location)
  removeEmptyFoldersAbove(cwd, path)
}

/**
 * Puts files back as planned, and returns a line for each that it could not. git's own checkout is not used on the
 * workspace, since that deletes whatever is in its way, ignored files too.
 */
export async function restore(
  store: SnapshotStore,
  files: readonly FileWrite[],
  { id, isResumed, beforeChange }: Attempt,
): Promise<string[]> {
  const staging = join(store.folder, 'staging')
  const clear = (): void => {
    for (const name of ['staging', 'staging.index', 'staging.index.lock'])
      rmSync(join(store.folder, name), { recursive: true, force: true })
  }
  clear()
  try {
    const entries = files.flatMap(({ path, target }) => (target ? [`${target.mode} ${target.id}\t${path}`] : []))
    if (entries.length > 0) {
      await store.git(['update-index', '-z', '--index-info'], joinWithNuls(entries), 'staging.index')
      await store.git(['checkout-index', '--all', `--prefix=${staging}/`], '', 'staging.index')
    }
    await beforeChange?.(id)
    const failures: string[] = []
    // Deletions go first: they make room on the disk, and clear the way where a file has replaced a folder.
    for (const file of files.toSorted((a, b) => Number(Boolean(a.target)) - Number(Boolean(b.target)))) {
      try {
        restoreFile(store.workspace.cwd, staging, file, `.reins-${id}.tmp`, isResumed)
      } catch (error) {
        failures.push(`${fromRaw(file.path)}: ${messageOf(error)}`)
      }
    }
    return failures
  } finally {
    clear()
  }
}
