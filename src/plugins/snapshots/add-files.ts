// Reads files into a store's objects and index.
import { constants, mkdirSync, rmSync } from 'node:fs'
import { open, readlink, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { codeOf } from '../../util/errors.ts'
import { joinWithNuls, onDisk, type RawPath, toRaw } from '../../util/git.ts'
import { statIfThere } from '../../util/workspace-files.ts'
import { type FileStats, gitModeOf } from './examine.ts'
import { FEW_FILES } from './limits.ts'
import type { SnapshotStore } from './store.ts'

const ADD = ['update-index', '--add', '--replace', '-z', '--stdin']
/** git compares each object with all that the pack has so far. */
const FILES_PER_PACK = 10_000
/** Fewer files than this are not worth a pack. */
const LEAST_FOR_A_PACK = 50
const TRIES = 3

let gitVersion: string | undefined

export async function removeFiles(store: SnapshotStore, paths: readonly RawPath[]): Promise<void> {
  if (paths.length > 0)
    await store.run(['update-index', '--force-remove', '-z', '--stdin'], { input: joinWithNuls(paths) })
}

/** An older git would make a pack of each file. */
async function canPack(store: SnapshotStore): Promise<boolean> {
  gitVersion ??= await store.run(['version'])
  const [major = 0, minor = 0] = gitVersion.match(/\d+/g)?.map(Number) ?? []
  return major > 2 || minor >= 38
}

/** Undefined if the file has gone, or is no longer what it was found to be. */
async function readOnce(path: Buffer, stats: FileStats, maxBytes: number): Promise<Buffer | undefined> {
  try {
    if (gitModeOf(stats) === 0o120000) return await readlink(path, 'buffer')
    const file = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK)
    try {
      const now = await file.stat()
      return now.isFile() && now.size <= maxBytes ? await file.readFile() : undefined
    } finally {
      await file.close()
    }
  } catch (error) {
    if (['ENOENT', 'ENOTDIR', 'ELOOP', 'EINVAL', 'EACCES'].includes(codeOf(error) ?? '')) return undefined
    throw error
  }
}

/** Adds files by way of copies that hold still. Their entries have no stats, so the next snapshot reads them again. */
async function addCopies(store: SnapshotStore, files: readonly [RawPath, FileStats][]): Promise<RawPath[]> {
  const { cwd, limits } = store.workspace
  const folder = join(store.folder, 'copies')
  const copied: { path: RawPath; mode: string; copy: string }[] = []
  const missed: RawPath[] = []
  mkdirSync(folder, { recursive: true, mode: 0o700 })
  try {
    for (const [path, stats] of files) {
      const content = await readOnce(onDisk(cwd, path), stats, limits.maxFileMiB * 2 ** 20)
      const copy = join(folder, String(copied.length))
      if (content) {
        await writeFile(copy, content, { mode: 0o600, signal: store.signal })
        copied.push({ path, mode: gitModeOf(stats).toString(8), copy })
      } else missed.push(path)
    }
    const input = copied.map(({ copy }) => `${toRaw(copy)}\n`).join('')
    const ids = (await store.run(['hash-object', '-w', '--no-filters', '--stdin-paths'], { input })).split('\n')
    const entries = copied.map(({ path, mode }, index) => `${mode} ${ids[index]}\t${path}`)
    await store.run(['update-index', '--replace', '-z', '--index-info'], { input: joinWithNuls(entries) })
    await removeFiles(store, missed)
    return missed
  } finally {
    rmSync(folder, { recursive: true, force: true })
  }
}

/** git gives up on all files, or is killed, if one of them changes or goes as it is read. */
async function addBatch(store: SnapshotStore, args: string[], files: [RawPath, FileStats][]): Promise<RawPath[]> {
  const isStill = ([path, { ctimeMs }]: [RawPath, FileStats]): boolean =>
    statIfThere(onDisk(store.workspace.cwd, path))?.ctimeMs === ctimeMs
  let still = files
  for (let tries = 1; still.length > 0; tries++) {
    try {
      await store.run(args, { input: joinWithNuls(still.map(([path]) => path)) })
      break
    } catch (error) {
      if (codeOf(error) !== 'GIT_FAILED') throw error
      rmSync(join(store.folder, 'index.lock'), { force: true })
      still = tries < TRIES ? still.filter(isStill) : []
    }
  }
  if (still === files) return []
  const added = new Set(still)
  return addCopies(
    store,
    files.filter((file) => !added.has(file)),
  )
}

/** Returns the paths of those that could not be read after all. */
export async function addFiles(store: SnapshotStore, files: readonly [RawPath, FileStats][]): Promise<RawPath[]> {
  const isMany = files.length > FEW_FILES
  // A pack is far quicker and smaller than a file for each object.
  const args =
    files.length >= LEAST_FOR_A_PACK && (await canPack(store)) ? ['-c', 'core.bigFileThreshold=0', ...ADD] : ADD
  // In the index's own order, each new entry is an append.
  const sorted = files.toSorted(([a], [b]) => (a < b ? -1 : 1))
  const missed: RawPath[][] = []
  for (let start = 0; start < sorted.length; start += FILES_PER_PACK) {
    if (isMany) store.workspace.onProgress?.(`read ${start} of ${sorted.length} files`)
    missed.push(await addBatch(store, args, sorted.slice(start, start + FILES_PER_PACK)))
  }
  return missed.flat()
}
