import { type ReactNode, useState } from 'react'
import type { SessionClient } from '../../../src/protocol/client.ts'
import { Dialog, Problem } from '../common/dialog.tsx'
import { useAction, useLoaded } from '../common/loading.ts'
import { goTo } from '../common/route.ts'
import { CopyButton } from '../text/copy.tsx'
import { CommentablePatch } from '../review/commentable-patch.tsx'
import { CommentTray } from '../review/comment-tray.tsx'
import { forkOnce } from './fork.ts'

interface Props {
  readonly client: SessionClient
  readonly turn: number
  /** The turn's last words. */
  readonly answer: string | undefined
  /** Absent while the agent is at work. */
  readonly onRewind: (() => void) | undefined
}

function Changes({
  client,
  turn,
  onClose,
}: Pick<Props, 'client' | 'turn'> & { readonly onClose: () => void }): ReactNode {
  const { value, error } = useLoaded<{ patch: string }>(`/sessions/${client.id}/changes?turn=${turn}`)
  return (
    <Dialog title={`What turn ${turn} changed`} isWide onClose={onClose}>
      <Problem text={error?.message} />
      {value?.patch ? (
        <CommentablePatch sessionId={client.id} source={`of turn ${turn}`} patch={value.patch} />
      ) : (
        !error && <p className="faint">{value ? 'No file changed.' : 'Comparing…'}</p>
      )}
      <CommentTray client={client} onSent={onClose} />
    </Dialog>
  )
}

export function TurnActions({ client, turn, answer, onRewind }: Props): ReactNode {
  const [isComparing, setComparing] = useState(false)
  const { run, problem } = useAction()
  const fork = async (): Promise<void> => goTo(await forkOnce(client, turn))
  return (
    <footer className="turn-actions">
      <span className="faint">Turn {turn}</span>
      <button className="quiet" onClick={() => setComparing(true)}>
        Changes
      </button>
      <button className="quiet" onClick={() => void run(fork)}>
        Fork
      </button>
      <button className="quiet" disabled={!onRewind} onClick={onRewind}>
        Rewind
      </button>
      {answer && <CopyButton text={answer} />}
      <Problem text={problem} />
      {isComparing && <Changes {...{ client, turn }} onClose={() => setComparing(false)} />}
    </footer>
  )
}
