import type { ReactNode } from 'react'
import type { SessionClient } from '../../../src/protocol/client.ts'
import { codeOf } from '../../../src/protocol/display.ts'
import { showInSession } from '../chat/feed.ts'
import { Dialog, Problem } from '../common/dialog.tsx'
import { useAction, useResult } from '../common/loading.ts'
import { goTo } from '../common/route.ts'
import { assertNothingParked } from '../review/parked.ts'
import { Patch } from '../text/diff.tsx'
import { visible } from '../text/visible.ts'

interface Props {
  readonly client: SessionClient
  readonly onClose: () => void
}

const Report = ({ text }: { readonly text: string }): ReactNode => (
  <pre className="plain-text" role="status">
    {visible(text)}
  </pre>
)

/** What `/worktree diff` prints, without its last line, which names the command that the button runs. */
function partsOf(output: string): { readonly summary: string; readonly patch: string } {
  const text = output.slice(0, output.lastIndexOf('\n'))
  const [summary = ''] = text.split('\ndiff --git ', 1)
  return { summary, patch: text.slice(summary.length + 1) }
}

function Conflicts({ client, onClose }: Props): ReactNode {
  const { value, error } = useResult(() => client.runCommand('/worktree diff'), [client])
  const { run, isBusy, problem } = useAction()
  if (!value) return error ? <Problem text={error.message} /> : <Report text="Reading the conflicts…" />
  const { summary, patch } = partsOf(value.output ?? '')

  async function resolve(): Promise<void> {
    await assertNothingParked(client)
    const { output } = await client.runCommand('/worktree resolve')
    if (output) showInSession(client.id, { kind: 'remark', text: output })
    // The agent may need an approval, which the dialog or another tab would hide.
    onClose()
    goTo(client.id)
  }

  return (
    <>
      <Report text={summary} />
      <Patch patch={patch} />
      <Problem text={problem} />
      <footer>
        <button className="primary" disabled={isBusy} onClick={() => void run(resolve)}>
          Have the agent resolve them
        </button>
      </footer>
    </>
  )
}

/** Brings a worktree's changes to the main checkout as it opens, and shows what came of that. */
export function MergeDialog({ client, onClose }: Props): ReactNode {
  const { value, error } = useResult(() => client.runCommand('/worktree merge'), [client])
  const hasConflicts = error !== undefined && codeOf(error) === 'MERGE_CONFLICT'
  return (
    <Dialog
      title={hasConflicts ? 'Nothing was merged' : 'Bring the changes back'}
      isWide={hasConflicts}
      onClose={onClose}
    >
      {hasConflicts ? (
        <Conflicts {...{ client, onClose }} />
      ) : error ? (
        <Problem text={visible(error.message)} />
      ) : (
        <Report text={value?.output ?? 'Merging…'} />
      )}
    </Dialog>
  )
}
