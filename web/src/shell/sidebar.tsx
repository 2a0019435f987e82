import { type ReactNode, useEffect, useRef, useState } from 'react'
import type { SessionSummary } from '../../../src/protocol/http.ts'
import { Problem } from '../common/dialog.tsx'
import { linkTo } from '../common/route.ts'
import { NotificationSwitch } from './attention.tsx'
import { type SessionList, useSearch } from './session-list.ts'

interface Props {
  readonly list: SessionList
  readonly unseen: readonly SessionSummary[]
  readonly current: string | undefined
  readonly onNewIn: (cwd: string) => void
  /** Shows the list on a screen that is too narrow to keep it there. */
  readonly onOpen: () => void
  readonly onLeave: () => void
}

interface WorkspaceProps extends Omit<Props, 'list' | 'onOpen'> {
  readonly cwd: string
  readonly name: string
  readonly sessions: readonly SessionSummary[]
}

const SHOWN_AT_FIRST = 12
const STATUS: Partial<Record<SessionSummary['status'], string>> = {
  running: 'running',
  asking: 'needs you',
  crashed: 'crashed',
  unreadable: 'damaged',
}

/** A session in a worktree is listed under the folder that this was made from. */
export const workspaceOf = ({ cwd, worktree }: SessionSummary): string | undefined => worktree?.mainFolder ?? cwd

export const folderName = (cwd: string): string => cwd.split('/').at(-1) || cwd

/** A workspace's name, with its parent folder's in front if another workspace has the same name. */
function nameAmong(folders: readonly string[], cwd: string): string {
  const isShared = folders.some((other) => other !== cwd && folderName(other) === folderName(cwd))
  return isShared ? cwd.split('/').slice(-2).join('/') : folderName(cwd)
}

function ago(time: number): string {
  const minutes = (Date.now() - time) / 60_000
  if (minutes < 1) return 'now'
  return minutes < 60
    ? `${Math.floor(minutes)}m`
    : minutes < 1440
      ? `${Math.floor(minutes / 60)}h`
      : `${Math.floor(minutes / 1440)}d`
}

/** A session's row. A fork has its source's title, so its id tells it apart. */
function Row({ session, result }: { readonly session: SessionSummary; readonly result?: string }): ReactNode {
  const { id, title, status, updatedAt, excerpt, match: [start, end] = [0, 0], parent, worktree } = session
  const marks = [worktree && `worktree ${worktree.name}`, parent && `fork at turn ${parent.turn} · ${id.slice(0, 6)}`]
  return (
    <>
      <span className={result ? 'title unseen' : 'title'}>{title || 'New session'}</span>
      <span className={`status ${status} ${result ?? ''}`}>{STATUS[status] ?? result ?? ago(updatedAt)}</span>
      {(worktree || parent) && <span className="marks">{marks.filter(Boolean).join(' · ')}</span>}
      {excerpt && (
        <span className="excerpt">
          {excerpt.slice(0, start)}
          <mark>{excerpt.slice(start, end)}</mark>
          {excerpt.slice(end)}
        </span>
      )}
    </>
  )
}

function Workspace({ cwd, name, sessions, unseen, current, onNewIn, onLeave }: WorkspaceProps): ReactNode {
  const [shown, setShown] = useState(SHOWN_AT_FIRST)
  return (
    <section>
      <header>
        <h2 title={cwd}>{name}</h2>
        <a href="#/" aria-label={`New session in ${name}`} onClick={() => (onNewIn(cwd), onLeave())}>
          +
        </a>
      </header>
      {sessions.slice(0, shown).map((session) => (
        <a
          key={session.id}
          href={linkTo(session.id)}
          aria-current={session.id === current ? 'page' : undefined}
          onClick={onLeave}
        >
          <Row session={session} result={unseen.find(({ id }) => id === session.id)?.news?.kind} />
        </a>
      ))}
      {sessions.length > shown && (
        <button className="quiet" onClick={() => setShown(shown * 4)}>
          {sessions.length - shown} more
        </button>
      )}
    </section>
  )
}

export function Sidebar({ list, unseen, current, onNewIn, onOpen, onLeave }: Props): ReactNode {
  const [typed, setTyped] = useState('')
  const query = typed.trim()
  // A search is made again when a session comes or goes, and when the server is back.
  const found = useSearch(query, list.error ? undefined : list.sessions?.length)
  const { sessions, error } = query ? found : list
  const search = useRef<HTMLInputElement>(null)
  useEffect(() => {
    const onKeyDown = (event: KeyboardEvent): void => {
      if (event.key !== 'k' || !(navigator.platform.startsWith('Mac') ? event.metaKey : event.ctrlKey)) return
      event.preventDefault()
      onOpen()
      search.current?.focus()
    }
    addEventListener('keydown', onKeyDown)
    return () => removeEventListener('keydown', onKeyDown)
  }, [])
  const byWorkspace = new Map<string, SessionSummary[]>()
  for (const session of (sessions ?? []).filter(({ spawnedBy }) => query || !spawnedBy)) {
    const cwd = workspaceOf(session) ?? 'unknown'
    if (!byWorkspace.has(cwd)) byWorkspace.set(cwd, [])
    byWorkspace.get(cwd)?.push(session)
  }
  return (
    <nav className="sidebar" aria-label="Sessions">
      <header>
        <strong>reins</strong>
        <a className="new" href="#/" onClick={onLeave}>
          + New session
        </a>
      </header>
      <input
        ref={search}
        type="search"
        placeholder="Search sessions"
        aria-label="Search sessions"
        maxLength={1000}
        value={typed}
        onChange={({ target }) => setTyped(target.value)}
      />
      <Problem text={error && `${query ? 'The search failed' : 'This list is out of date'}. ${error.message}`} />
      <div className="workspaces">
        {Array.from(byWorkspace, ([cwd, own]) => (
          <Workspace
            key={cwd}
            name={nameAmong([...byWorkspace.keys()], cwd)}
            {...{ cwd, unseen, current, onNewIn, onLeave }}
            sessions={own}
          />
        ))}
        {query && !sessions && !error && <p className="faint">Searching…</p>}
        {sessions && byWorkspace.size === 0 && (
          <p className="faint">{query ? 'Nothing matches.' : 'No sessions yet.'}</p>
        )}
      </div>
      <NotificationSwitch />
    </nav>
  )
}
