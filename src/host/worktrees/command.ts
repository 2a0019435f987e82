import { type Agent, userMessage } from '../../core/index.ts'
import { ReinsError } from '../../util/errors.ts'
import { conflictError, describeMerge } from './describe.ts'
import { bringConflictsIn, mergeWorktree } from './merge.ts'
import { LABELS } from './trees.ts'
import { Worktree } from './worktree.ts'

const MAX_PATCH_LENGTH = 100_000

const resolvePrompt = (folder: string, conflicts: readonly string[]): string =>
  `The main checkout's changes were merged into this worktree, and these files of ${folder} conflict:
${conflicts.map((path) => `- ${path}`).join('\n')}

Resolve each so that the intent of both sides is kept, and remove the conflict markers. A file that has no markers was deleted on one side, or is binary: decide what should stay. A file whose name ends in ~${LABELS.main} or ~${LABELS.worktree} is that side's version, so move it into place or delete it. Git knows nothing of this merge, so there is none to continue or abort. Then run the tests, and say what you chose.`

async function resolve(worktree: Worktree, agent: Agent): Promise<string> {
  const conflicts = await agent.runMaintenance(() => bringConflictsIn(worktree))
  if (conflicts.length === 0)
    return 'Nothing here needs resolving. If /worktree merge names an untracked file of the main checkout, move that away.'
  agent.followup(userMessage(resolvePrompt(worktree.folder, conflicts)))
  return 'The conflicts are now in the worktree, for the agent to resolve. After that, run /worktree merge.'
}

async function merge(worktree: Worktree, agent: Agent): Promise<string> {
  const result = await agent.runMaintenance(() => mergeWorktree(worktree))
  if (result.conflicts.length === 0) return describeMerge(result, worktree.record.main)
  throw conflictError(result, 'See how with /worktree diff, or hand it to the agent with /worktree resolve')
}

async function show(worktree: Worktree, withPatch: boolean): Promise<string> {
  const result = await mergeWorktree(worktree, { dryRun: true })
  const { patch = '' } = result
  const cut = patch.length > MAX_PATCH_LENGTH ? `\nThe rest: reins worktree merge --dry-run ${worktree.name}` : ''
  return [
    `This is the worktree ${worktree.name}, in ${worktree.folder}.`,
    describeMerge(result, worktree.record.main),
    withPatch && patch && `\n${patch.slice(0, MAX_PATCH_LENGTH)}${cut}`,
    result.conflicts.length > 0
      ? '/worktree resolve hands that to the agent.'
      : result.changes.length > 0 && '/worktree merge does it.',
  ]
    .filter(Boolean)
    .join('\n')
}

export function runWorktreeCommand(folder: string, action: string, agent: Agent): Promise<string> {
  const worktree = new Worktree(folder)
  if (action === 'merge') return merge(worktree, agent)
  if (action === 'resolve') return resolve(worktree, agent)
  if (action === '' || action === 'diff') return show(worktree, action === 'diff')
  throw new ReinsError('USAGE', '/worktree takes merge, diff or resolve')
}
