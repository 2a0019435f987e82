import { createHash } from 'node:crypto'
import { existsSync, statSync } from 'node:fs'
import { isAbsolute, join, posix, relative } from 'node:path'
import type {
  FileRestoration,
  PlanOptions,
  RestorePlan,
  SnapshotPoint,
  SnapshotRef,
  SnapshotService,
} from '../../core/index.ts'
import { ReinsError } from '../../util/errors.ts'
import { namesIn } from '../../util/files.ts'
import { fromRaw, onDisk, type RawPath, toRaw } from '../../util/git.ts'
import { oneLine } from '../../util/text.ts'
import { isCoveredBy, statIfThere } from '../../util/workspace-files.ts'
import { apply, finish } from './apply.ts'
import { describeBranchMove, describeGitChange, findBranchMove } from './git-state.ts'
import { DEFAULT_LIMITS, type SnapshotConfig } from './limits.ts'
import { changesLeft, comparer, lostChanges, planRestoration, type Restoration } from './plan.ts'
import { obstacleTo } from './restore.ts'
import { type Snapshot, type SnapshotPair, SnapshotStore } from './store.ts'

const DIFF = [
  '--literal-pathspecs',
  '-c',
  'core.quotePath=false',
  'diff-tree',
  '-p',
  '-M',
  '--no-ext-diff',
  '--no-textconv',
]

const PATHS_SHOWN = 10

const pairOf = (store: SnapshotStore, { id }: SnapshotRef): SnapshotPair | undefined =>
  id === undefined ? undefined : store.pair(id)

/** `wanted` completes "there is no snapshot". */
function find(store: SnapshotStore, ref: SnapshotRef, wanted: string): SnapshotPair {
  const pair = pairOf(store, ref)
  if (pair) return pair
  const why = ref.skipped ?? 'it has been dropped to make room, or was made in another checkout'
  throw new ReinsError('NO_SNAPSHOT', `there is no snapshot ${wanted}, because ${why}`)
}

/** The pairs from a point on. What happened in one that is missing counts as someone else's work. */
function pairsFrom(store: SnapshotStore, { snapshot, side, later }: SnapshotPoint): SnapshotPair[] {
  const first = find(store, snapshot, `from ${side === 'start' ? 'before' : 'the end of'} ${snapshot.label}`)
  const rest = later.flatMap((ref) => pairOf(store, ref) ?? [])
  if (side === 'start') return [first, ...rest]
  // Work that was killed has no end of its own, so the next snapshot stands in for it.
  return first.after ? [{ before: first.after, after: first.after }, ...rest] : rest
}

/** A path as a snapshot has it. The workspace itself is `.`. */
function inWorkspace(cwd: string, given: string): string {
  const path = posix.normalize(isAbsolute(given) ? relative(cwd, given) : given).replace(/\/$/, '')
  if (given === '' || path === '..' || path.startsWith('../') || path.includes('\0'))
    throw new ReinsError('USAGE', `"${given}" is not a path in the workspace`)
  return path
}

/** The files that the agents and rewinds of other sessions in this workspace have changed since a time. */
async function changedBySessions(store: SnapshotStore, { own, since }: PlanOptions): Promise<Set<RawPath>> {
  if (!own || since === undefined) return new Set()
  const [folder, ownIds] = [join(store.folder, 'spans'), new Set(own)]
  const others = namesIn(folder)
    .filter((id) => !ownIds.has(id) && statSync(join(folder, id)).mtimeMs >= since)
    .flatMap((id) => store.pair(id) ?? [])
  const compare = await comparer(
    store,
    others.map(({ before, after = before }) => [before, after]),
  )
  return new Set(
    others.flatMap(({ before, after = before, edited }) => {
      const notTheirs = new Set(edited)
      return compare(before, after).flatMap(({ path }) => (notTheirs.has(path) ? [] : path))
    }),
  )
}

/** A file that was in the snapshot and is in none now goes back if it is merely large, or is asked for by name. */
function canBeSaved({ workspace }: SnapshotStore, file: Restoration, named: ReadonlySet<RawPath>): boolean {
  if (!file.target || file.current) return false
  if (named.has(file.path)) return true
  const stats = statIfThere(onDisk(workspace.cwd, file.path))
  return stats?.isFile() === true && stats.size > workspace.limits.maxFileMiB * 2 ** 20
}

function describe(file: Restoration, isSkipped: boolean): FileRestoration {
  const path = fromRaw(file.path)
  if (isSkipped) return { path, action: 'skip', isEdited: false }
  if (file.isUnseen) return { path, action: 'revert', isEdited: true, editedBy: 'unknown' }
  const { target, current, editedBy } = file
  const action = target ? (current ? 'revert' : 'recreate') : 'delete'
  return { path, action, isEdited: editedBy !== undefined, ...(editedBy && editedBy !== 'person' && { editedBy }) }
}

function listOf(paths: readonly RawPath[]): string {
  const names = paths.slice(0, PATHS_SHOWN).map((path) => oneLine(fromRaw(path), 200))
  return names.join(', ') + (paths.length > PATHS_SHOWN ? ` and ${paths.length - PATHS_SHOWN} more` : '')
}

async function planFor(
  store: SnapshotStore,
  pairs: readonly SnapshotPair[],
  options: PlanOptions & { readonly isWhole: boolean },
): Promise<RestorePlan> {
  const { cwd } = store.workspace
  const named = new Set(options.paths?.map((path) => toRaw(inWorkspace(cwd, path))))
  const isWanted = ({ path }: { path: RawPath }): boolean =>
    !options.paths || named.has('.') || isCoveredBy(named, path)
  const now = await store.capture()
  const journey = { pairs, now, isWhole: options.isWhole, byOtherSessions: await changedBySessions(store, options) }
  const planned = (await planRestoration(store, journey)).filter(isWanted)
  const deleted = new Set(planned.flatMap(({ path, target, isUnseen }) => (target || isUnseen ? [] : path)))
  const notes: string[] = []
  const ignoredNow: RawPath[] = []
  const isRegular = (path: RawPath): boolean => statIfThere(onDisk(cwd, path))?.isFile() === true
  // By identity, since a path that is not UTF-8 doesn't survive being shown.
  const restorations = new Map<FileRestoration, Restoration>()
  for (const file of planned) {
    const obstacle = file.target && !file.current ? obstacleTo(cwd, file.path, deleted) : undefined
    if (obstacle) notes.push(`${fromRaw(file.path)} can't come back while ${fromRaw(obstacle)} is in its way.`)
    const isSkipped = obstacle !== undefined || (file.isUnseen && !canBeSaved(store, file, named))
    if (isSkipped && !obstacle && file.target && !file.current && isRegular(file.path)) ignoredNow.push(file.path)
    restorations.set(describe(file, isSkipped), file)
  }
  if (ignoredNow.length > 0)
    notes.push(`A file that is ignored now goes back only if it is restored by its name: ${listOf(ignoredNow)}.`)
  const left = (await changesLeft(store, journey, planned)).filter((path) => isWanted({ path }))
  if (left.length > 0)
    notes.push(
      `Changes that you or a background job made between turns stay, and only a restore takes them back: ${listOf(left)}.`,
    )
  const listed = new Set(planned.map(({ path }) => path))
  const isKnown = (name: RawPath): boolean =>
    statIfThere(onDisk(cwd, name)) !== undefined || planned.some(({ path }) => isCoveredBy(new Set([name]), path))
  const unknown = [...named].filter((name) => !isKnown(name))
  if (unknown.length > 0) notes.push(`Neither the workspace nor that point's snapshot has ${listOf(unknown)}.`)
  const then = pairs[0]?.before ?? now
  const gitChange = options.paths ? undefined : describeGitChange(store, now, then)
  const movedBranch = gitChange && (await findBranchMove(store, now, then))
  if (movedBranch) notes.push(describeBranchMove(movedBranch))
  const applying =
    (saved: Snapshot, git?: Snapshot): RestorePlan['apply'] =>
    (files, beforeChange) => {
      const due = files.flatMap((file) => (file.action === 'skip' ? [] : (restorations.get(file) ?? [])))
      return apply(store, { now: saved, files: due, git, since: options.since ?? 0 }, beforeChange)
    }
  return {
    files: [...restorations.keys()],
    fingerprint: createHash('sha256').update(JSON.stringify(planned)).digest('hex'),
    lost: lostChanges(cwd, journey)
      .filter((lost) => isWanted(lost) && !listed.has(lost.path))
      .map((lost) => ({ ...lost, path: fromRaw(lost.path) })),
    notes,
    git: gitChange,
    apply: applying(now),
    applyWithGit: applying({ ...now, repository: now.repository && { ...now.repository, movedBranch } }, then),
  }
}

/** Reads and restores the snapshots that are kept in `home`. It needs no agent. */
export function snapshotService({ home, limits }: SnapshotConfig): Required<SnapshotService> {
  async function use<T>(cwd: string, job: (store: SnapshotStore) => Promise<T>): Promise<T> {
    if (!existsSync(cwd)) throw new ReinsError('NO_SNAPSHOT', `the session's folder, ${cwd}, no longer exists`)
    return SnapshotStore.use({ cwd, home, limits: { ...DEFAULT_LIMITS, ...limits } }, job)
  }
  return {
    plan: (cwd, refs, job) =>
      use(cwd, async (store) => {
        const pairs = refs.map((ref) => find(store, ref, `from before ${ref.label}`))
        return job(await planFor(store, pairs, { isWhole: false }))
      }),
    planRestore: (cwd, point, options, job) =>
      use(cwd, async (store) => {
        // Only a pair tells which files its work changed. A restore of the whole workspace needn't know.
        if (!options.isWhole)
          for (const ref of [point.snapshot, ...point.later]) find(store, ref, `from before ${ref.label}`)
        return job(await planFor(store, pairsFrom(store, point), options))
      }),
    finish: (cwd, id) => use(cwd, (store) => finish(store, id)),
    compare: (cwd, from, to, path) =>
      use(cwd, async (store) => {
        const treeAt = async (point: SnapshotPoint | 'now'): Promise<string> =>
          ((point === 'now' ? undefined : pairsFrom(store, point)[0]?.before) ?? (await store.capture())).tree
        const only = path === undefined ? [] : ['--', inWorkspace(cwd, path)]
        return fromRaw(await store.git([...DIFF, await treeAt(from), await treeAt(to), ...only]))
      }),
    diff: (cwd, ref, until) =>
      use(cwd, async (store) => {
        const { before, after } = find(store, ref, 'to compare with')
        const end = (until === 'end' ? after : undefined) ?? (await store.capture())
        return fromRaw(await store.git([...DIFF, before.tree, end.tree]))
      }),
  }
}
