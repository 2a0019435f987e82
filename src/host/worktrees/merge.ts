// Brings a worktree's changes to the main checkout, as a three-way merge of the files on disk.
import { readFileSync } from 'node:fs'
import { codeOf, ReinsError } from '../../util/errors.ts'
import { fromRaw, onDisk, type RawPath } from '../../util/git.ts'
import { type Change, LABELS, type Side, statIn, Trees } from './trees.ts'
import type { Worktree } from './worktree.ts'
import { copyInto, obstaclesTo, writeFiles } from './write-files.ts'

export interface MergeResult {
  /** What changes in the main checkout. With any conflict, none of it was written. */
  readonly changes: readonly { readonly path: string; readonly kind: Change['kind'] }[]
  readonly conflicts: readonly string[]
  /** The repositories within the worktree, whose files are not merged. */
  readonly leftBehind: readonly string[]
  /** The changes, with each conflict between markers. Only a dry run and a conflict have it. */
  readonly patch?: string
}

interface Plan extends Record<Side, string> {
  readonly merged: string
  readonly changes: readonly Change[]
  readonly conflicts: readonly RawPath[]
}

const MARKER = new RegExp(`^(<{7} ${LABELS.main}|>{7} ${LABELS.worktree})\\b`, 'm')
/** Git puts a file aside under such a name where the other side has a folder. */
const SET_ASIDE = new RegExp(`~(${LABELS.main}|${LABELS.worktree})$`)

function isUnresolved(folder: string, path: RawPath): boolean {
  const stats = statIn(folder, path)
  if (stats && SET_ASIDE.test(path)) return true
  return stats?.isFile() === true && MARKER.test(readFileSync(onDisk(folder, path), 'latin1'))
}

const unresolvedIn = ({ folder, record }: Worktree): RawPath[] =>
  (record.conflicts ?? []).filter((path) => isUnresolved(folder, path))

/** Writes the merge that the record has as pending. The base moves only once every file is in place. */
async function writePending(worktree: Worktree, trees: Trees): Promise<void> {
  const { pending } = worktree.record
  if (!pending) return
  try {
    await writeFiles(trees, 'main', pending)
  } catch (error) {
    if (codeOf(error) === 'PLAN_CHANGED') worktree.update({ pending: undefined })
    throw error
  }
  worktree.update({ base: pending.base, pending: undefined, conflicts: undefined })
}

/** If the person has since edited a file of the interrupted merge, the next plan takes that into account. */
function finishInterrupted(worktree: Worktree, trees: Trees): Promise<void> {
  return writePending(worktree, trees).catch((error: unknown) => {
    if (codeOf(error) !== 'PLAN_CHANGED') throw error
  })
}

async function planOf(worktree: Worktree, trees: Trees): Promise<Plan> {
  const { base } = worktree.record
  const own = await trees.capture('worktree', [base])
  const sides = { worktree: own, main: await trees.capture('main', [base, own]) }
  const { tree, conflicts } = await trees.merge(base, sides)
  return { ...sides, merged: tree, conflicts, changes: await trees.changes(sides.main, tree) }
}

function withBothLocked<T>(worktree: Worktree, job: (trees: Trees) => Promise<T>): Promise<T> {
  return worktree.locked(async () => {
    if (!worktree.isPresent) throw new ReinsError('USAGE', `the worktree ${worktree.name} no longer exists`)
    return worktree.withMainLocked(() => job(new Trees(worktree)))
  })
}

/** Writes all of the worktree's unmerged work into the main checkout or, if anything conflicts, none. */
export function mergeWorktree(worktree: Worktree, { dryRun = false } = {}): Promise<MergeResult> {
  return withBothLocked(worktree, async (trees) => {
    const { main, pending } = worktree.record
    const resumed = pending && !dryRun ? await trees.changes(pending.from, pending.to) : []
    if (!dryRun) await finishInterrupted(worktree, trees)
    const plan = await planOf(worktree, trees)
    const conflicts = new Set([...plan.conflicts, ...unresolvedIn(worktree), ...obstaclesTo(plan.changes, main)])
    const changes = new Map([...resumed, ...plan.changes].map(({ path, kind }) => [fromRaw(path), kind]))
    const result = {
      changes: Array.from(changes, ([path, kind]) => ({ path, kind })),
      conflicts: Array.from(conflicts, fromRaw),
      leftBehind: await trees.nestedRepositories(),
    }
    if (dryRun || conflicts.size > 0) return { ...result, patch: await trees.patch(plan.main, plan.merged) }
    worktree.update({ pending: { from: plan.main, to: plan.merged, base: plan.worktree } })
    await writePending(worktree, trees)
    return result
  })
}

/**
 * Merges the other way, into the worktree, and gives the files that are left with conflicts. Once those are resolved
 * there, `mergeWorktree` goes through.
 */
export function bringConflictsIn(worktree: Worktree): Promise<string[]> {
  return withBothLocked(worktree, async (trees) => {
    await finishInterrupted(worktree, trees)
    const unresolved = unresolvedIn(worktree)
    if (unresolved.length > 0) return unresolved.map(fromRaw)
    const plan = await planOf(worktree, trees)
    if (plan.conflicts.length === 0) return []
    // Where it can't set markers, as in a binary file, git takes the main checkout's version. Both must survive.
    const changed = new Set(plan.changes.map(({ path }) => path))
    const replaced = (await trees.changes(plan.worktree, plan.merged)).filter(({ kind }) => kind === 'changed')
    const unmarked = replaced
      .map(({ path }) => path)
      .filter((path) => plan.conflicts.includes(path) && !changed.has(path))
    const asideOf = (path: RawPath): RawPath => `${path}~${LABELS.main}`
    const conflicts = [...plan.conflicts, ...unmarked.map(asideOf)]
    worktree.update({ conflicts })
    await writeFiles(trees, 'worktree', { from: plan.worktree, to: plan.merged }, new Set(unmarked))
    await trees.withFiles(plan.main, unmarked, async (staging) => {
      for (const path of unmarked) copyInto(worktree.folder, asideOf(path), onDisk(staging, path))
    })
    worktree.update({ base: plan.main })
    return conflicts.map(fromRaw)
  })
}
