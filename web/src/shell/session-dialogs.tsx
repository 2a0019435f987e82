import { type ReactNode, useState } from 'react'
import type { SessionClient } from '../../../src/protocol/client.ts'
import { api } from '../common/api.ts'
import { Dialog, Problem } from '../common/dialog.tsx'
import { useAction } from '../common/loading.ts'

interface Props {
  readonly client: SessionClient
  readonly title: string
  readonly onDone: () => void
  readonly onClose: () => void
}

export function Rename({ client, title, onDone, onClose }: Props): ReactNode {
  const [text, setText] = useState(title)
  const { run, problem } = useAction()
  const save = (): void => void run(() => client.rename(text).then(onDone))
  return (
    <Dialog title="Rename the session" onClose={onClose}>
      <form action={save}>
        <input aria-label="Title" maxLength={200} value={text} onChange={({ target }) => setText(target.value)} />
        <Problem text={problem} />
        <footer>
          <button className="primary">Rename</button>
        </footer>
      </form>
    </Dialog>
  )
}

export function Delete({
  client: { id },
  title,
  worktree,
  onDone,
  onClose,
}: Props & { readonly worktree?: string }): ReactNode {
  const { run, isBusy, problem } = useAction()
  return (
    <Dialog title="Delete the session?" onClose={onClose}>
      <p>“{title || id}” and its subagents’ logs go for good. The files in its workspace stay.</p>
      {worktree && (
        <p>
          The worktree {worktree} stays too if it has unmerged work. <code>reins worktree merge {worktree}</code> then
          brings that back.
        </p>
      )}
      <Problem text={problem} />
      <footer>
        <button onClick={onClose}>Keep it</button>
        <button
          className="danger"
          disabled={isBusy}
          onClick={() => void run(() => api('DELETE', `/sessions/${id}`).then(onDone))}
        >
          Delete for good
        </button>
      </footer>
    </Dialog>
  )
}
