import { type ReactNode, useEffect, useState } from 'react'
import { flushSync } from 'react-dom'
import type { RewindOptions, SessionClient } from '../../../src/protocol/client.ts'
import {
  applyPlan,
  choicesFor,
  describeTarget,
  previewRewind,
  type RewindPreview,
  type RewindTarget,
} from '../../../src/protocol/rewind-flow.ts'
import { describeGit } from '../../../src/protocol/rewind-plan.ts'
import { draftOf } from './draft.ts'
import { Dialog, Problem } from '../common/dialog.tsx'
import { useAction } from '../common/loading.ts'
import { visible } from '../text/visible.ts'
import { Plan } from './rewind-plan.tsx'

interface Props {
  readonly client: SessionClient
  readonly target: RewindTarget
  readonly onClose: () => void
  /** It is called once the dialog has closed on a rewind that worked. */
  readonly onDone?: () => void
}

const verbFor = ({ turn, restore }: RewindTarget): string =>
  restore === undefined ? (turn ? 'Take it back' : 'Undo it') : 'Restore it'

/** Previews a rewind, an undo or a restore, and carries it out. A plan that has gone stale is listed again. */
export function RewindDialog({ client, target, onClose, onDone }: Props): ReactNode {
  const [preview, setPreview] = useState<RewindPreview>()
  const [putsGitBack, setPutsGitBack] = useState(false)
  const [failures, setFailures] = useState<readonly string[]>([])
  const { run, isBusy, problem } = useAction()
  const look = async (): Promise<void> => setPreview(await previewRewind(client, target))
  useEffect(() => void run(look), [])
  const plan = preview?.plan

  const go = (options: RewindOptions) => (): void => {
    if (!plan) return
    const git = (putsGitBack && plan.git && options.files !== false) || undefined
    void run(async () => {
      const done = await applyPlan(client, { ...target, ...options, git }, plan).catch(async (error: unknown) => {
        await look()
        throw error
      })
      if (target.turn && done.unsent[0]) void draftOf(client.id).offerPrompt(target.turn, done.unsent[0])
      setFailures(done.failures)
      if (done.failures.length > 0) return
      flushSync(onClose)
      onDone?.()
    })
  }
  if (failures.length > 0) {
    return (
      <Dialog title="It is rewound, but not every file" onClose={onClose}>
        <Problem text={`These could not be restored: ${visible(failures.join('; '))}`} />
      </Dialog>
    )
  }

  const offered = new Set(preview && choicesFor(preview, target).map(({ id }) => id))
  const hasBoth = offered.has('keep') && offered.has('overwrite')
  const whose = plan?.files.some(({ editedBy }) => editedBy) ? 'those' : 'my'
  return (
    <Dialog title={`${describeTarget(target)}?`} onClose={onClose}>
      {plan ? <Plan plan={plan} target={target} /> : isBusy && <p className="faint">Comparing…</p>}
      {plan?.git && (
        <div className="git-offer">
          <p>{visible(describeGit(plan.git).join(' '))}</p>
          <label>
            <input type="checkbox" checked={putsGitBack} onChange={(event) => setPutsGitBack(event.target.checked)} />
            Put the branch and the index back too
          </label>
        </div>
      )}
      <Problem text={preview?.filesProblem} />
      <Problem text={problem} />
      <footer>
        {!target.paths && (
          <button disabled={isBusy || !plan} onClick={go({ files: false })}>
            The conversation only
          </button>
        )}
        {offered.has('overwrite') && (
          <button disabled={isBusy} onClick={go({ edits: 'overwrite' })}>
            {hasBoth ? `${whose === 'my' ? 'My' : 'Those'} edits too` : `Restore it over ${whose} edits`}
          </button>
        )}
        {(!preview || offered.has('keep')) && (
          <button className="primary" disabled={isBusy || !plan} onClick={go({ edits: 'keep' })}>
            {verbFor(target)}
            {hasBoth && `, keeping ${whose} edits`}
          </button>
        )}
      </footer>
    </Dialog>
  )
}
