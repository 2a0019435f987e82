import { type ReactNode, useState } from 'react'
import { api } from '../api.ts'
import { Dialog, Problem } from './dialog.tsx'
import { useAction } from './loading.ts'

interface Props {
  readonly id: string
  readonly title: string
  readonly onDone: (title: string) => void
  readonly onClose: () => void
}

export function Rename({ id, title, onDone, onClose }: Props): ReactNode {
  const [text, setText] = useState(title)
  const { run, problem } = useAction()
  const save = (): void =>
    void run(() =>
      api<{ title: string }>('PATCH', `/sessions/${id}`, { title: text }).then((done) => onDone(done.title)),
    )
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

export function Delete({ id, title, onDone, onClose }: Props): ReactNode {
  const { run, problem } = useAction()
  return (
    <Dialog title="Delete the session?" onClose={onClose}>
      <p>“{title || id}” and its subagents’ logs go for good. The files in its workspace stay.</p>
      <Problem text={problem} />
      <footer>
        <button onClick={onClose}>Keep it</button>
        <button
          className="danger"
          onClick={() => void run(() => api('DELETE', `/sessions/${id}`).then(() => onDone('')))}
        >
          Delete for good
        </button>
      </footer>
    </Dialog>
  )
}
