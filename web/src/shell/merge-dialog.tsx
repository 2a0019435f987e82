import { type ReactNode, useState } from 'react'
import type { SessionClient } from '../../../src/protocol/client.ts'
import { codeOf } from '../../../src/protocol/display.ts'
import { Dialog, Problem } from '../common/dialog.tsx'
import { useAction, useResult } from '../common/loading.ts'

interface Props {
  readonly client: SessionClient
  readonly onClose: () => void
}

/** Brings a worktree's changes to the main checkout as it opens, and shows what came of that. */
export function MergeDialog({ client, onClose }: Props): ReactNode {
  const { value, error } = useResult(() => client.runCommand('/worktree merge'), [client])
  const hasConflicts = error !== undefined && codeOf(error) === 'MERGE_CONFLICT'
  const { value: conflicts } = useResult(
    () => (hasConflicts ? client.runCommand('/worktree diff') : undefined),
    [hasConflicts],
  )
  const [answer, setAnswer] = useState<string>()
  const { run, isBusy, problem } = useAction()
  const resolve = async (): Promise<void> => setAnswer((await client.runCommand('/worktree resolve')).output)
  return (
    <Dialog title="Bring the changes back" isWide={hasConflicts} onClose={onClose}>
      <pre className="plain-text" role="status">
        {answer ?? conflicts?.output ?? value?.output ?? error?.message ?? 'Merging…'}
      </pre>
      <Problem text={problem} />
      {hasConflicts && !answer && (
        <footer>
          <button className="primary" disabled={isBusy} onClick={() => void run(resolve)}>
            Have the agent resolve them
          </button>
        </footer>
      )}
    </Dialog>
  )
}
