import { lazy, type ReactNode, Suspense, useEffect, useState } from 'react'
import type { SessionSummary } from '../../../src/protocol/http.ts'
import { Chat } from '../chat/chat.tsx'
import { draftOf } from '../chat/draft.ts'
import { useFeed } from '../chat/follow.ts'
import { ErrorBoundary } from '../common/error-boundary.tsx'
import { goTo, linkTo, type Route } from '../common/route.ts'
import { History } from '../history/index.tsx'
import { MergeDialog } from './merge-dialog.tsx'
import { Delete, Rename } from './session-dialogs.tsx'
import { folderName } from './sidebar.tsx'

const Trajectory = lazy(() => import('../trajectory/index.tsx'))

interface Props {
  readonly id: string
  readonly tab: Route['tab']
  /** Its row in the list. On a fleet, that names the repository where the log names a worker's folder. */
  readonly summary: SessionSummary | undefined
  readonly menu: ReactNode
  /** Why the server can't be reached. A stalled one keeps the session's stream open, so only the list notices. */
  readonly outage: string | undefined
  /** The list of sessions is out of date. */
  readonly onChange: () => void
}

export function SessionPage({ id, tab, summary, menu, outage, onChange }: Props): ReactNode {
  const worktree = summary?.worktree
  const feed = useFeed(id)
  const [dialog, setDialog] = useState<'rename' | 'delete' | 'merge'>()
  const { client, header, title, isBusy, asks, state } = feed
  const close = (): void => setDialog(undefined)
  const problem = feed.problem ?? outage
  const needsPerson = asks.length > 0
  useEffect(onChange, [
    onChange,
    isBusy,
    needsPerson,
    title,
    state?.holder,
    feed.isGone,
    feed.isConnected,
    feed.lastChangeSeq,
  ])

  if (feed.isGone) {
    return (
      <main className="page">
        <header className="bar">{menu}</header>
        <div className="welcome">
          <h1>There is no such session</h1>
          <p>
            It may have been deleted. <a href="#/">Start a new one</a>.
          </p>
          {draftOf(id).text && (
            <pre className="plain-text" aria-label="Unsent text">
              {draftOf(id).text}
            </pre>
          )}
        </div>
      </main>
    )
  }
  return (
    <main className="page">
      <header className="bar">
        {menu}
        <div className="heading">
          <h1>{title || 'New session'}</h1>
          <span className="faint" title={header?.cwd}>
            {header && `${folderName(worktree?.mainFolder ?? summary?.cwd ?? header.cwd)} · ${id}`}
            {worktree && ` · worktree ${worktree.name}`}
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
            {needsPerson && tab !== 'chat' && (
              <span className="needs-you" role="img" aria-label="needs you">
                {' '}
                ●
              </span>
            )}
          </a>
          <a href={linkTo(id, 'history')} aria-current={tab === 'history' ? 'page' : undefined}>
            History
          </a>
          <a href={linkTo(id, 'trajectory')} aria-current={tab === 'trajectory' ? 'page' : undefined}>
            Trajectory
          </a>
        </nav>
        {worktree && (
          <button
            disabled={isBusy}
            title={`Bring the changes back to ${worktree.mainFolder}`}
            onClick={() => setDialog('merge')}
          >
            Merge
          </button>
        )}
        <button className="quiet" onClick={() => setDialog('rename')}>
          Rename
        </button>
        <button className="quiet" onClick={() => setDialog('delete')}>
          Delete
        </button>
      </header>
      {problem && (
        <p className="banner" role="status">
          {problem}
        </p>
      )}
      <ErrorBoundary key={tab}>
        {tab === 'chat' && <Chat feed={feed} />}
        {tab === 'history' && <History feed={feed} />}
        {tab === 'trajectory' && (
          <div className="pane">
            <Suspense>
              <Trajectory id={id} revision={feed.transcript.nextSeq} />
            </Suspense>
          </div>
        )}
      </ErrorBoundary>
      {dialog === 'merge' && <MergeDialog client={client} onClose={close} />}
      {dialog === 'rename' && <Rename {...{ client, title }} onClose={close} onDone={close} />}
      {dialog === 'delete' && (
        <Delete {...{ client, title }} worktree={worktree?.name} onClose={close} onDone={() => (onChange(), goTo())} />
      )}
    </main>
  )
}
