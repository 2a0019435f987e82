// Removes worktrees: at the person's word, or when nothing would be lost with them.
import { existsSync, readFileSync, rmSync, statSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { dirname, join, resolve } from 'node:path'
import { ReinsError } from '../../util/errors.ts'
import { isFile, namesIn } from '../../util/files.ts'
import { count } from '../../util/text.ts'
import { stateFolderIn } from '../../util/worktree-paths.ts'
import { isOpenInTerminal } from './terminals.ts'
import { Trees } from './trees.ts'
import { ignoredWorkIn, stashOf, unmergedIn } from './unmerged.ts'
import { lineOf, Worktree } from './worktree.ts'

const STALE_MS = 24 * 60 * 60 * 1000

/** The worktrees that have a record in `parent`, the removed ones too. */
export function worktreesIn(parent: string): Worktree[] {
  return namesIn(stateFolderIn(parent))
    .toSorted()
    .filter((name) => !name.includes('.'))
    .map((name) => new Worktree(join(parent, name)))
    .filter((worktree) => worktree.isKnown)
}

/** Deletes the folder and git's entry for it. `git worktree remove` would follow the `.git` file, and run filters. */
export async function deleteCheckout({ folder, record }: Worktree): Promise<void> {
  const entries = join(record.commonDir, 'worktrees')
  for (const entry of namesIn(entries).map((name) => join(entries, name))) {
    const pointer = join(entry, 'gitdir')
    if (isFile(pointer) && resolve(entry, readFileSync(pointer, 'utf8').trim()) === join(folder, '.git'))
      await rm(entry, { recursive: true, force: true })
  }
  await rm(folder, { recursive: true, force: true })
}

/** The branches and tags that have `commit`. A stash doesn't count, since it is soon dropped. */
async function refsWith(worktree: Worktree, commit: string): Promise<string> {
  const kinds = ['refs/heads', 'refs/tags', 'refs/remotes']
  return lineOf(await worktree.mainGit('for-each-ref', '--format=%(refname)', '--contains', commit, ...kinds))
}

/** Gives the commits on a detached HEAD a branch, since they would be lost with it. It returns the commit of HEAD. */
async function keepHead(worktree: Worktree): Promise<string> {
  const { branch, start } = worktree.record
  const head = await worktree.git('rev-parse', '--quiet', '--verify', 'HEAD').then(lineOf, () => start)
  if (await refsWith(worktree, head)) return head
  await dropBranch(worktree)
  worktree.update({ branch: `${branch}-${head.slice(0, 7)}` })
  await worktree.mainGit('update-ref', `refs/heads/${worktree.record.branch}`, head)
  return head
}

/** Deletes the worktree's branch, unless it has commits that no other ref has or is checked out. It returns it if kept. */
async function dropBranch(worktree: Worktree): Promise<string | undefined> {
  const { branch } = worktree.record
  const ref = `refs/heads/${branch}`
  const found = branch && (await worktree.mainGit('for-each-ref', '--format=%(objectname) %(worktreepath)', ref))
  const [, commit, checkout] = /^(\w+) (.*)/.exec(found) ?? []
  if (!commit) return undefined
  const holders = await refsWith(worktree, commit)
  if (checkout || (holders === ref && commit !== worktree.record.start)) return branch
  await worktree.mainGit('update-ref', '-d', ref, commit)
  return undefined
}

/** Deletes a worktree and its record, whatever it holds. It returns its branch, if that is kept. */
export async function discard(worktree: Worktree): Promise<string | undefined> {
  if (worktree.isPresent) await worktree.withMainLocked(() => keepHead(worktree))
  await deleteCheckout(worktree)
  const kept = await worktree.withMainLocked(() => dropBranch(worktree))
  rmSync(worktree.stateFolder, { recursive: true, force: true })
  return kept
}

/** Removes a worktree so that it can be made again. It returns its branch, if that is kept. */
async function putAway(worktree: Worktree): Promise<string | undefined> {
  const head = await worktree.withMainLocked(() => keepHead(worktree))
  worktree.update({ status: 'removed', head })
  await deleteCheckout(worktree)
  new Trees(worktree).shrink()
  return worktree.withMainLocked(() => dropBranch(worktree))
}

export const describeRemoval = (name: string, branch: string | undefined): string =>
  `Removed the worktree ${name}.${branch ? ` Its commits stay on the branch ${branch}.` : ''}`

/** Removes a worktree at the person's word. It returns its branch, if that is kept. */
export function removeWorktree(worktree: Worktree, { force = false } = {}): Promise<string | undefined> {
  const { name } = worktree
  return worktree.locked(async () => {
    if (worktree.isInUse())
      throw new ReinsError('WORKTREE_IN_USE', `a session is open in the worktree ${name}. End it first`)
    if (force || !worktree.isPresent) return discard(worktree)
    const unmerged = await unmergedIn(worktree)
    if (unmerged.length > 0)
      throw new ReinsError(
        'UNMERGED_WORK',
        `the worktree ${name} has unmerged work in ${count(unmerged.length, 'file')}, such as ${unmerged[0]}. Merge it with "reins worktree merge ${name}", or add --force to lose it`,
      )
    const ignored = await ignoredWorkIn(worktree)
    if (ignored)
      throw new ReinsError(
        'UNMERGED_WORK',
        `${join(worktree.folder, ignored)} is ignored by git, so no merge brings it back. Move it away, or add --force to lose it`,
      )
    return putAway(worktree)
  })
}

/** Removes a worktree that no session has open and that holds no unmerged work. It returns what to tell the person. */
export function tidy(worktree: Worktree): Promise<string | undefined> {
  const { name } = worktree
  return worktree.locked(async () => {
    if (!worktree.isPresent || worktree.isInUse()) return undefined
    const { length } = await unmergedIn(worktree)
    if (length > 0)
      return `The worktree ${name} has unmerged work in ${count(length, 'file')}. Bring it back with: reins worktree merge ${name}`
    const ignored = await ignoredWorkIn(worktree)
    if (ignored)
      return `The worktree ${name} is kept for ${ignored}, which git ignores and no merge brings back. It is in ${worktree.folder}`
    const stash = await stashOf(worktree)
    if (stash)
      return `The worktree ${name} is kept, since ${stash} has work from it. See it with: git stash show -p ${stash}`
    if (isOpenInTerminal(worktree.folder)) return `The worktree ${name} is kept, since a terminal is open in it.`
    return `${describeRemoval(name, await putAway(worktree))} It had no unmerged work.`
  })
}

/** Clears up, beside `current`, what killed processes and servers have left for a day. */
export async function sweep(current: Worktree, hasSessions: (folder: string) => Promise<boolean>): Promise<void> {
  for (const worktree of worktreesIn(dirname(current.folder))) {
    if (statSync(worktree.stateFolder).mtimeMs > Date.now() - STALE_MS || worktree.name === current.name) continue
    await tidy(worktree)
    const isWanted = await hasSessions(worktree.folder)
    await worktree.locked(async () => {
      const { status } = worktree.record
      if (status === 'creating' || (!isWanted && !existsSync(worktree.folder))) await discard(worktree)
    })
  }
}
