// Writes the files of a merge into a checkout, each one whole or not at all.
import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import { foldersAbove, fromRaw, onDisk, type RawPath } from '../../util/git.ts'
import { ReinsError } from '../../util/errors.ts'
import { type Change, type Side, statIn, type Trees } from './trees.ts'

/** Always the same, so that a merge that finishes an interrupted one also clears up after it. */
const TEMPORARY_NAME = '.reins-merge.tmp'

function filesUnder(top: string, path: RawPath): RawPath[] {
  if (!statIn(top, path)?.isDirectory()) return [path]
  return fs.readdirSync(onDisk(top, path), 'latin1').flatMap((name) => filesUnder(top, `${path}/${name}`))
}

/** The untracked files that stand where the changes need a folder, or lie in a folder where they need a file. */
export function obstaclesTo(changes: readonly Change[], top: string): RawPath[] {
  const deleted = new Set(changes.filter(({ kind }) => kind === 'deleted').map(({ path }) => path))
  const inTheWayOf = ({ path }: Change): RawPath[] => {
    const above = foldersAbove(path).find((folder) => statIn(top, folder)?.isDirectory() === false)
    return above ? [above] : statIn(top, path) ? filesUnder(top, path) : []
  }
  const found = changes.filter(({ kind }) => kind === 'added').flatMap(inTheWayOf)
  return [...new Set(found)].filter((path) => !deleted.has(path))
}

function remove(top: string, path: RawPath): void {
  fs.rmSync(onDisk(top, path), { force: true })
  for (const folder of foldersAbove(path).toReversed()) {
    if (fs.readdirSync(onDisk(top, folder)).length > 0) return
    fs.rmdirSync(onDisk(top, folder))
  }
}

export function copyInto(top: string, path: RawPath, source: Buffer): void {
  const [old, stats] = [statIn(top, path), fs.lstatSync(source)]
  const temporary = onDisk(top, join(dirname(path), TEMPORARY_NAME))
  fs.mkdirSync(onDisk(top, dirname(path)), { recursive: true })
  fs.rmSync(temporary, { force: true })
  if (stats.isSymbolicLink()) fs.symlinkSync(fs.readlinkSync(source, 'buffer'), temporary)
  else fs.copyFileSync(source, temporary, fs.constants.COPYFILE_EXCL)
  // Git knows only whether a file is executable. A private file stays private.
  if (stats.isFile() && old?.isFile())
    fs.chmodSync(temporary, (old.mode & 0o666) | (stats.mode & 0o100 ? (old.mode & 0o444) >> 2 : 0))
  // There were no obstacles, so it holds only empty folders.
  if (old?.isDirectory()) fs.rmSync(onDisk(top, path), { recursive: true })
  fs.renameSync(temporary, onDisk(top, path))
}

/**
 * Takes a side's files from one tree to another. Those that are there already are skipped, so it can be run again after
 * a crash. If any is in neither state, it writes nothing and rejects with `PLAN_CHANGED`.
 */
export async function writeFiles(
  trees: Trees,
  side: Side,
  { from, to }: { readonly from: string; readonly to: string },
  except: ReadonlySet<RawPath> = new Set(),
): Promise<void> {
  const top = trees.topOf(side)
  const changes = (await trees.changes(from, to)).filter(({ path }) => !except.has(path))
  if (changes.length === 0) return
  const written = changes.filter(({ kind }) => kind !== 'deleted').map(({ path }) => path)
  await trees.withFiles(to, written, async (staging) => {
    const now = await trees.capture(side, [from, to])
    const differingFrom = async (tree: string): Promise<Set<RawPath>> =>
      new Set((await trees.changes(now, tree)).map(({ path }) => path))
    const [touched, unfinished] = await Promise.all([differingFrom(from), differingFrom(to)])
    const left = changes.filter(({ path }) => unfinished.has(path))
    const edited = left.find(({ path }) => touched.has(path))?.path ?? obstaclesTo(left, top)[0]
    if (edited) throw new ReinsError('PLAN_CHANGED', `${join(top, fromRaw(edited))} has changed, or is in the way`)
    for (const { path, kind } of left) if (kind === 'deleted') remove(top, path)
    for (const { path, kind } of left) if (kind !== 'deleted') copyInto(top, path, onDisk(staging, path))
  })
}
