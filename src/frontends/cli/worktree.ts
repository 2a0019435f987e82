// `reins worktree`.
import { realpathSync } from 'node:fs'
import { mainCheckoutOf, worktreeNamed, worktreesAround } from '../../host/worktrees/create.ts'
import { conflictError, describeMerge } from '../../host/worktrees/describe.ts'
import { mergeWorktree } from '../../host/worktrees/merge.ts'
import { describeRemoval, removeWorktree } from '../../host/worktrees/remove.ts'
import { unmergedIn } from '../../host/worktrees/unmerged.ts'
import type { Worktree } from '../../host/worktrees/worktree.ts'
import { ReinsError } from '../../util/errors.ts'
import { defaultHome } from '../../util/home.ts'
import { count } from '../../util/text.ts'
import { worktreeAround } from '../../util/worktree-paths.ts'
import { EXIT } from './output/exit.ts'
import { printJson, printVerbatim, say } from './output/print.ts'

interface Flags {
  readonly json?: boolean
  readonly dryRun?: boolean
  readonly force?: boolean
}

/** Without a name, the worktree that the current folder is in, or else the only one. */
async function choose(given: string | undefined): Promise<Worktree> {
  const home = defaultHome()
  const names = (await worktreesAround(process.cwd(), home)).map(({ name }) => name)
  const name = given ?? worktreeAround(realpathSync('.'), home)?.name ?? (names.length === 1 ? names[0] : undefined)
  const worktree = name === undefined ? undefined : worktreeNamed(name, await mainCheckoutOf(process.cwd(), home), home)
  if (worktree?.isKnown) return worktree
  const problem = name === undefined ? 'name a worktree' : `there is no worktree "${name}"`
  throw new ReinsError('USAGE', `${problem}. This repository has ${names.join(', ') || 'none'}`)
}

export async function list({ json }: Flags): Promise<number> {
  const worktrees = await worktreesAround(process.cwd(), defaultHome())
  const width = Math.max(...worktrees.map(({ name }) => name.length))
  for (const worktree of worktrees) {
    await worktree.locked(async () => {
      if (!worktree.isPresent) return
      const { name, folder, record } = worktree
      const [unmerged, isInUse] = [await unmergedIn(worktree), worktree.isInUse()]
      const state = `${count(unmerged.length, 'file')} unmerged${isInUse ? ', in use' : ''}`
      if (json) printJson({ name, path: folder, branch: record.branch, unmerged, isInUse })
      else printVerbatim(`${name.padEnd(width)}  ${state.padEnd(26)}  ${folder}\n`)
    })
  }
  if (worktrees.length === 0 && !json) say('This repository has no worktrees. Start one with "reins --worktree".')
  return EXIT.done
}

export async function merge(name: string | undefined, { json, dryRun }: Flags): Promise<number> {
  const worktree = await choose(name)
  const result = await mergeWorktree(worktree, { dryRun })
  if (json) printJson({ name: worktree.name, ...result })
  else printVerbatim(`${describeMerge(result, worktree.record.main)}\n${result.patch ? `\n${result.patch}` : ''}`)
  if (result.conflicts.length === 0) return EXIT.done
  throw conflictError(result, `Hand it to the agent with: reins run -c --worktree ${worktree.name} "/worktree resolve"`)
}

export async function remove(name: string, { json, force }: Flags): Promise<number> {
  const keptBranch = await removeWorktree(await choose(name), { force })
  if (json) printJson({ name, keptBranch })
  else say(describeRemoval(name, keptBranch))
  return EXIT.done
}
