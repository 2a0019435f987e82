import { lazy, type ReactNode, Suspense, useEffect, useState } from 'react'
import { api } from '../api.ts'
import { Chat } from '../chat/chat.tsx'
import { useFeed } from '../chat/follow.ts'
import { Dialog, Problem } from './dialog.tsx'
import { useAction } from './loading.ts'
import { goTo, linkTo, type Route } from './route.ts'
import { folderName } from './sidebar.tsx'

const Trajectory = lazy(() => import('../trajectory/index.tsx'))

interface Props {
  readonly id: string
  readonly tab: Route['tab']
  readonly menu: ReactNode
  /** The list of sessions is out of date. */
  readonly onChange: () => void
}

interface DialogProps {
  readonly id: string
  readonly title: string
  readonly onDone: (title: string) => void
  readonly onClose: () => void
}

function Rename({ id, title, onDone, onClose }: DialogProps): ReactNode {
  const [text, setText] = useState(title)
  const { run, problem } = useAction()
  const save = (): void => void run(() => api('PATCH', `/sessions/${id}`, { title: text }).then(() => onDone(text)))
  return (
    <Dialog title="Rename the session" onClose={onClose}>
      <form action={save}>
        <input
          aria-label="Title"
          required
          maxLength={200}
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
        <Problem text={problem} />
        <footer>
          <button className="primary">Rename</button>
        </footer>
      </form>
    </Dialog>
  )
}

function Delete({ id, title, onDone, onClose }: DialogProps): ReactNode {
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

export function SessionPage({ id, tab, menu, onChange }: Props): ReactNode {
  const feed = useFeed(id)
  const [dialog, setDialog] = useState<'rename' | 'delete'>()
  const [renamed, setRenamed] = useState<string>()
  const { header, isRunning, live } = feed
  const title = renamed ?? feed.title
  const close = (): void => setDialog(undefined)
  const needsPerson = live.asks.length > 0
  useEffect(onChange, [onChange, isRunning, needsPerson, renamed])
  useEffect(() => void (document.title = `${needsPerson ? '● ' : ''}${title || 'reins'}`), [title, needsPerson])

  return (
    <main className="page">
      <header className="bar">
        {menu}
        <div className="heading">
          <h1>{title || 'New session'}</h1>
          <span className="faint" title={header?.cwd}>
            {header && `${folderName(header.cwd)} · ${id}`}
            {header?.parent && (
              <>
                {' '}
                · fork of <a href={linkTo(header.parent.id)}>{header.parent.id}</a>
              </>
            )}
            {header?.spawnedBy && (
              <>
                {' '}
                · subagent of <a href={linkTo(header.spawnedBy)}>{header.spawnedBy}</a>
              </>
            )}
          </span>
        </div>
        <nav className="tabs" aria-label="View">
          <a href={linkTo(id)} aria-current={tab === 'chat' ? 'page' : undefined}>
            Chat
          </a>
          <a href={linkTo(id, 'trajectory')} aria-current={tab === 'trajectory' ? 'page' : undefined}>
            Trajectory
          </a>
        </nav>
        <button className="quiet" onClick={() => setDialog('rename')}>
          Rename
        </button>
        <button className="quiet" onClick={() => setDialog('delete')}>
          Delete
        </button>
      </header>
      {feed.problem && (
        <p className="banner" role="status">
          {feed.problem}
        </p>
      )}
      {tab === 'chat' ? (
        <Chat feed={feed} />
      ) : (
        <div className="pane">
          <Suspense>
            <Trajectory id={id} revision={feed.transcript.nextSeq} />
          </Suspense>
        </div>
      )}
      {dialog === 'rename' && (
        <Rename {...{ id, title }} onClose={close} onDone={(text) => (setRenamed(text), close())} />
      )}
      {dialog === 'delete' && <Delete {...{ id, title }} onClose={close} onDone={() => (onChange(), goTo())} />}
    </main>
  )
}
