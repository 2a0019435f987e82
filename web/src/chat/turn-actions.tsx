import { type ReactNode, useEffect, useState } from 'react'
import { count, oneLine } from '../../../src/kernel/text.ts'
import type { Rewind, Rewound } from '../../../src/server/api.ts'
import { api } from '../api.ts'
import { Dialog, Problem } from '../shell/dialog.tsx'
import { useAction, useLoaded } from '../shell/loading.ts'
import { goTo } from '../shell/route.ts'
import { Patch } from '../text/diff.tsx'

interface Props {
  readonly session: string
  readonly turn: number
  /** Gets the prompt of the first turn that a rewind took back. */
  readonly onRewound: (prompt: string) => void
}

function Changes({ session, turn, onClose }: Omit<Props, 'onRewound'> & { readonly onClose: () => void }): ReactNode {
  const { value, error } = useLoaded<{ patch: string }>(`/sessions/${session}/changes?turn=${turn}`)
  return (
    <Dialog title={`What turn ${turn} changed`} isWide onClose={onClose}>
      <Problem text={error?.message} />
      {value?.patch ? (
        <Patch patch={value.patch} />
      ) : (
        !error && <p className="faint">{value ? 'No file changed.' : 'Comparing…'}</p>
      )}
    </Dialog>
  )
}

/** Without a `turn`, it undoes the last rewind. */
export function RewindDialog({
  session,
  turn,
  onRewound,
  onClose,
}: Omit<Props, 'turn'> & { readonly turn?: number; readonly onClose: () => void }): ReactNode {
  const [plan, setPlan] = useState<Rewound['plan']>()
  const { run, isBusy, problem } = useAction()
  const ask = (rewind: Rewind): Promise<Rewound> => api('POST', `/sessions/${session}/rewind`, { turn, ...rewind })
  useEffect(() => void run(async () => setPlan((await ask({ dryRun: true })).plan)), [])

  const go = (rewind: Rewind): void =>
    void run(async () => {
      const { plan: done, failures } = await ask(rewind)
      if (turn && done.prompts[0]) onRewound(done.prompts[0])
      if (failures.length > 0) throw new Error(`It is rewound, but these could not be restored: ${failures.join('; ')}`)
      onClose()
    })
  const hasEdits = plan?.files.some(({ isEdited }) => isEdited)
  return (
    <Dialog title={turn ? `Take back turn ${turn}, and all after it?` : 'Undo the last rewind?'} onClose={onClose}>
      {plan && (
        <>
          <p>
            The conversation loses {count(plan.removedMessages, 'message')}
            {plan.restoredMessages > 0 && `, and gets ${plan.restoredMessages} back`}. This can be undone.
          </p>
          <ul className="plan">
            {plan.prompts.map((prompt, index) => (
              <li key={index} className="faint">
                “{oneLine(prompt, 100)}”
              </li>
            ))}
            {plan.files.map(({ path, action, isEdited }) => (
              <li key={path}>
                <span className="chip">{action}</span> <code>{path}</code>{' '}
                {isEdited && <span className="bad">may hold edits of yours</span>}
              </li>
            ))}
          </ul>
        </>
      )}
      <Problem text={problem} />
      <footer>
        <button disabled={isBusy} onClick={() => go({ files: false })}>
          The conversation only
        </button>
        {hasEdits && (
          <button disabled={isBusy} onClick={() => go({ edits: 'overwrite' })}>
            My edits too
          </button>
        )}
        <button className="primary" disabled={isBusy || !plan} onClick={() => go(hasEdits ? { edits: 'keep' } : {})}>
          {hasEdits ? 'Take back, keeping my edits' : 'Take it back'}
        </button>
      </footer>
    </Dialog>
  )
}

export function TurnActions(props: Props & { readonly isIdle: boolean }): ReactNode {
  const { session, turn, isIdle } = props
  const [dialog, setDialog] = useState<'changes' | 'rewind'>()
  const { run, problem } = useAction()
  const close = (): void => setDialog(undefined)
  const fork = async (): Promise<void> =>
    goTo((await api<{ id: string }>('POST', `/sessions/${session}/fork`, { turn })).id)
  return (
    <footer className="turn-actions">
      <span className="faint">Turn {turn}</span>
      <button className="quiet" onClick={() => setDialog('changes')}>
        Changes
      </button>
      <button className="quiet" onClick={() => void run(fork)}>
        Fork
      </button>
      <button className="quiet" disabled={!isIdle} onClick={() => setDialog('rewind')}>
        Rewind
      </button>
      <Problem text={problem} />
      {dialog === 'changes' && <Changes {...{ session, turn }} onClose={close} />}
      {dialog === 'rewind' && <RewindDialog {...props} onClose={close} />}
    </footer>
  )
}
