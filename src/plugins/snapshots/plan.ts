// Works out which files must change to go back to a snapshot, and who may have changed each.
import { dirname } from 'node:path'
import { foldersAbove, onDisk, type RawPath } from '../../util/git.ts'
import { isCoveredBy, statIfThere } from '../../util/workspace-files.ts'
import { permissionsAt } from './permissions.ts'
import type { Difference, FolderMode, LostChange, Snapshot, SnapshotPair, SnapshotStore, Version } from './store.ts'

/** Who, other than this session's agent, may have changed a file. */
export type Editor = 'person' | 'session' | 'unknown'

/** A file's permission bits. A snapshot of an older release knows only whether the file was `private`. */
export type Access = number | 'private' | 'shared'

export const EXECUTABLE_MODE = '100755'
export const LINK_MODE = '120000'

/** What going back does to one file. */
export interface Restoration {
  readonly path: RawPath
  target: Version
  current: Version
  /** The permissions that it had then. */
  readonly access: Access
  /** The folders above it that were private then. */
  readonly privateFolders?: readonly FolderMode[]
  editedBy?: Editor
  /** Whether the file was, or is, ignored or too large. Its content is then in no snapshot, so it must be left alone. */
  isUnseen: boolean
}

/** The way from a snapshot to the present. */
export interface Journey {
  /** The session's work, oldest first. The first pair's `before` is what is gone back to. */
  readonly pairs: readonly SnapshotPair[]
  readonly now: Snapshot
  /** Whether changes between pairs go back too. Otherwise only files that changed within a pair are touched. */
  readonly isWhole: boolean
  /** The files that other sessions have changed meanwhile. */
  readonly byOtherSessions: ReadonlySet<RawPath>
}

export const isSameVersion = (a: Version, b: Version): boolean => a?.id === b?.id && a?.mode === b?.mode

export async function filesIn(store: SnapshotStore, { tree }: Snapshot): Promise<Map<RawPath, NonNullable<Version>>> {
  // oxlint-disable-next-line no-control-regex
  const entries = (await store.git(['ls-tree', '-r', '-z', tree])).matchAll(/(\d+) \w+ (\w+)\t([^\0]+)\0/g)
  return new Map(Array.from(entries, ([, mode = '', id = '', path = '']) => [path, { mode, id }]))
}

/** Compares any number of snapshots with one run of git, so that a plan doesn't start two for each turn. */
export async function comparer(
  store: SnapshotStore,
  steps: readonly (readonly [from: Snapshot, to: Snapshot])[],
): Promise<(from: Snapshot, to: Snapshot) => Difference[]> {
  const lineOf = (from: Snapshot, to: Snapshot): string => `${from.tree} ${to.tree}\n`
  const lines = new Set(steps.flatMap(([from, to]) => (from.tree === to.tree ? [] : lineOf(from, to))))
  const command = ['diff-tree', '--stdin', '-r', '-z', '--no-renames']
  const output = lines.size > 0 ? await store.git(command, [...lines].join('')) : ''
  const version = (mode = '', id = ''): Version => (Number(mode) === 0 ? undefined : { mode, id })
  const byLine = new Map<string, Difference[]>()
  let changes: Difference[] = []
  // git repeats each line of its input, and then lists the changes for it.
  // oxlint-disable-next-line no-control-regex
  for (const match of output.matchAll(/(\w+ \w+\n)|:(\d+) (\d+) (\w+) (\w+) \w+\0([^\0]+)\0/g)) {
    const [, line, fromMode, toMode, fromId, toId, path = ''] = match
    if (line) byLine.set(line, (changes = []))
    else changes.push({ path, from: version(fromMode, fromId), to: version(toMode, toId) })
  }
  return (from, to) => byLine.get(lineOf(from, to)) ?? []
}

function accessIn(snapshot: Snapshot): (path: RawPath, version: Version) => Access {
  const secret = new Set(snapshot.secret)
  return (path, version) => {
    if (!version || version.mode === LINK_MODE) return 'shared'
    return permissionsAt(snapshot, path, version.mode === EXECUTABLE_MODE) ?? (secret.has(path) ? 'private' : 'shared')
  }
}

function isSameAccess(a: Access, b: Access): boolean {
  const isPrivate = (access: Access): boolean => (typeof access === 'number' ? !(access & 0o077) : access === 'private')
  return typeof a === 'number' && typeof b === 'number' ? a === b : isPrivate(a) === isPrivate(b)
}

/** The files of which only the permissions differ, which git's trees don't show. */
export async function accessChanges(
  store: SnapshotStore,
  from: Snapshot,
  to: Snapshot,
  changes: readonly Difference[],
): Promise<Difference[]> {
  const changed = new Set(changes.map(({ path }) => path))
  const [was, is] = [new Set(from.secret), new Set(to.secret)]
  const suspects = [...was, ...is, ...Object.keys({ ...from.modes, ...to.modes })].filter(
    (path) => !changed.has(path) && (was.has(path) !== is.has(path) || from.modes?.[path] !== to.modes?.[path]),
  )
  if (suspects.length === 0 && from.umask === to.umask) return []
  const [files, before, after] = [await filesIn(store, to), accessIn(from), accessIn(to)]
  return [...(from.umask === to.umask ? new Set(suspects) : files.keys())].flatMap((path) => {
    const version = files.get(path)
    const isSame = changed.has(path) || isSameAccess(before(path, version), after(path, version))
    return isSame ? [] : { path, from: version, to: version }
  })
}

export async function planRestoration(store: SnapshotStore, journey: Journey): Promise<Restoration[]> {
  const { pairs, now, isWhole, byOtherSessions } = journey
  const files = new Map<RawPath, Restoration>()
  const snapshots = [...pairs.flatMap(({ before, after }) => (after ? [before, after] : before)), now]
  const compare = await comparer(
    store,
    snapshots.map((from, index) => [from, snapshots[index + 1] ?? from]),
  )
  /** Follows the changes between two snapshots. Unless `adds`, a file that is not yet in the plan stays out of it. */
  async function follow(
    from: Snapshot,
    to: Snapshot,
    adds: boolean,
    editorOf: (path: RawPath) => Editor | undefined,
  ): Promise<void> {
    const [unseen, accessThen] = [new Set(from.unseen), accessIn(from)]
    // While a file is ignored, nobody sees who changes it.
    for (const file of files.values()) if (!file.current && isCoveredBy(unseen, file.path)) file.editedBy ??= 'unknown'
    const folderModes = new Map(from.privateFolders)
    const changes = compare(from, to)
    for (const { path, from: target, to: current } of [
      ...changes,
      ...(await accessChanges(store, from, to, changes)),
    ]) {
      if (adds && !files.has(path))
        files.set(path, {
          path,
          target,
          current,
          access: accessThen(path, target),
          privateFolders: foldersAbove(path).flatMap((folder) => {
            const mode = folderModes.get(folder)
            return mode === undefined ? [] : [[folder, mode] as const]
          }),
          isUnseen: !target && isCoveredBy(unseen, path),
        })
      const file = files.get(path)
      if (!file) continue
      const editor = editorOf(path)
      file.current = current
      file.editedBy = (editor === 'person' && byOtherSessions.has(path) ? 'session' : editor) ?? file.editedBy
    }
  }
  for (const [index, { before, after, edited, bySession }] of pairs.entries()) {
    const next = pairs[index + 1]?.before ?? now
    const [byPerson, byOther] = [new Set(edited), new Set(bySession)]
    const editorOf = (path: RawPath): Editor | undefined =>
      byOther.has(path) ? 'session' : byPerson.has(path) ? 'person' : undefined
    // After a crash there is no telling the agent's last changes from the person's next.
    await follow(before, after ?? next, true, after ? editorOf : () => 'unknown')
    if (after) await follow(after, next, isWhole, () => 'person')
  }

  const inPlan = new Set([...files.values()].filter(({ current }) => current).map(({ path }) => path))
  const accessNow = accessIn(now)
  const plan = [...files.values()].filter(
    ({ path, target, current, access }) =>
      !isSameVersion(target, current) || !isSameAccess(access, accessNow(path, current)),
  )
  for (const file of plan.filter(({ current }) => !current)) {
    // Whatever is on disk and not in `now` could not be brought back, whatever the reason that it was missed.
    file.isUnseen ||=
      statIfThere(onDisk(store.workspace.cwd, file.path))?.isDirectory() === false &&
      !isCoveredBy(inPlan, dirname(file.path))
  }
  return plan.toSorted((a, b) => (a.path < b.path ? -1 : 1))
}

/** The files that a plan doesn't take all the way back, because they changed outside the session's work. */
export async function changesLeft(
  store: SnapshotStore,
  { pairs, now, isWhole }: Journey,
  plan: readonly Restoration[],
): Promise<RawPath[]> {
  const then = pairs[0]?.before
  if (isWhole || !then) return []
  const planned = new Map(plan.map((file) => [file.path, file]))
  const unseen = new Set([...then.unseen, ...now.unseen])
  return (await store.compare(then, now)).flatMap(({ path, from }) => {
    const file = planned.get(path)
    return (file && isSameVersion(file.target, from)) || isCoveredBy(unseen, path) ? [] : path
  })
}

/** What has happened, on balance, to things that no snapshot holds. */
export function lostChanges(cwd: string, { pairs, now }: Journey): LostChange[] {
  const first = new Map<RawPath, LostChange>()
  const isThere = (path: RawPath): boolean => statIfThere(onDisk(cwd, path)) !== undefined
  for (const { lost = [] } of pairs)
    for (const change of lost) if (!first.has(change.path)) first.set(change.path, change)
  // A pair that was never closed, or that an older release took, has no list, but a deletion still shows.
  const start = pairs[0]?.before
  const reasons = new Map(start?.leftOut)
  for (const path of start?.unseen ?? [])
    if (!first.has(path) && !isThere(path))
      first.set(path, { path, change: 'deleted', reason: reasons.get(path) ?? 'ignored' })
  if (start?.gitFolders) {
    const had = new Set(start.gitFolders)
    for (const path of had) if (!isThere(path)) first.set(path, { path, change: 'deleted', reason: 'repository' })
    for (const path of now.gitFolders ?? [])
      if (!had.has(path)) first.set(path, { path, change: 'created', reason: 'repository' })
  }
  return [...first.values()].flatMap((lost): LostChange[] => {
    if (lost.change === 'created') return isThere(lost.path) ? [lost] : []
    return [{ ...lost, change: isThere(lost.path) ? 'changed' : 'deleted' }]
  })
}
