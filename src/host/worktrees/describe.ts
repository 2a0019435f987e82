// A merge in words, for the slash command and the command line alike.
import { ReinsError } from '../../util/errors.ts'
import { count } from '../../util/text.ts'
import type { MergeResult } from './merge.ts'

const MAX_LISTED = 30

function listOf(lines: readonly string[]): string[] {
  const more = lines.length - MAX_LISTED
  return [...lines.slice(0, MAX_LISTED), ...(more > 0 ? [`and ${more} more`] : [])]
}

export function describeMerge({ changes, conflicts, leftBehind, patch }: MergeResult, main: string): string {
  const files = count(changes.length, 'file')
  const heading =
    conflicts.length > 0
      ? `A merge into ${main} conflicts in ${count(conflicts.length, 'file')}:`
      : changes.length === 0
        ? `Nothing to merge: ${main} has all of this worktree's changes.`
        : patch === undefined
          ? `Merged ${files} into ${main}, as uncommitted changes:`
          : `A merge would change ${files} in ${main}:`
  const lines = conflicts.length > 0 ? conflicts : changes.map(({ kind, path }) => `${kind.padEnd(7)} ${path}`)
  const notes = leftBehind.map((path) => `${path} is a repository of its own, and stays in the worktree.`)
  return [heading, ...listOf(lines).map((line) => `  ${line}`), ...notes].join('\n')
}

export const conflictError = ({ conflicts }: MergeResult, advice: string): ReinsError =>
  new ReinsError(
    'MERGE_CONFLICT',
    `nothing was merged, because the main checkout conflicts in ${listOf(conflicts).join(', ')}. ${advice}`,
  )
