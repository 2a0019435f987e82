import { type KeyboardEvent, type ReactNode, useEffect, useRef, useState } from 'react'
import { flushSync } from 'react-dom'
import { HttpError } from '../../../src/protocol/http-api.ts'
import type { Info } from '../../../src/protocol/http.ts'
import { adoptToken, api, PATIENCE_MS } from '../common/api.ts'
import { useResult } from '../common/loading.ts'
import { useRoute } from '../common/route.ts'
import { useAttention } from './attention.tsx'
import { NewSession } from './new-session.tsx'
import { useSessionList } from './session-list.ts'
import { SessionPage } from './session-page.tsx'
import { Sidebar } from './sidebar.tsx'

const RETRY_MS = 2000

function Shell({ info }: { readonly info: Info }): ReactNode {
  const route = useRoute()
  const [isMenuOpen, setMenuOpen] = useState(false)
  const [folder, setFolder] = useState<string>()
  const { refresh, ...list } = useSessionList()
  const { sessions = [] } = list
  const unseen = useAttention(list.sessions, route.id)
  const menuButton = useRef<HTMLButtonElement>(null)
  useEffect(() => setMenuOpen(false), [route.id])

  function closeMenuOnEscape(event: KeyboardEvent): void {
    // On a wide screen the list is always there, and the button is not drawn.
    if (event.key !== 'Escape' || !isMenuOpen || !menuButton.current?.offsetParent) return
    event.stopPropagation()
    setMenuOpen(false)
    menuButton.current.focus()
  }

  const menu = (
    <button
      ref={menuButton}
      className={unseen.some(({ id }) => id !== route.id) ? 'quiet menu has-news' : 'quiet menu'}
      aria-label="Sessions"
      aria-expanded={isMenuOpen}
      onClick={() => {
        flushSync(() => setMenuOpen(!isMenuOpen))
        if (!isMenuOpen) document.querySelector<HTMLElement>('.sidebar a')?.focus()
      }}
    >
      ☰
    </button>
  )
  return (
    <div className={isMenuOpen ? 'app menu-open' : 'app'} onKeyDown={closeMenuOnEscape}>
      <Sidebar
        {...{ list, unseen }}
        current={route.id}
        onNewIn={setFolder}
        onOpen={() => flushSync(() => setMenuOpen(true))}
        onLeave={() => setMenuOpen(false)}
      />
      {route.id ? (
        <SessionPage
          key={route.id}
          id={route.id}
          tab={route.tab}
          summary={sessions.find(({ id }) => id === route.id)}
          menu={menu}
          outage={list.error instanceof HttpError ? undefined : list.error?.message}
          onChange={refresh}
        />
      ) : (
        <NewSession
          key={folder}
          cwd={folder ?? info.cwd}
          isOnline={!list.error}
          {...{ sessions, menu }}
          onCreated={refresh}
        />
      )}
    </div>
  )
}

async function connect(): Promise<Info> {
  await adoptToken()
  return api('GET', '/info', undefined, AbortSignal.timeout(PATIENCE_MS))
}

/** Tries until it gets in, since the server may come back, and another tab may store a token that works. */
export function App(): ReactNode {
  const [attempt, setAttempt] = useState(0)
  const { value: info, error } = useResult(connect, [attempt])
  useEffect(() => {
    const timer = error && setTimeout(setAttempt, RETRY_MS, (last: number) => last + 1)
    return () => clearTimeout(timer)
  }, [error])

  if (info) return <Shell info={info} />
  if (!error) return null
  return (
    <main className="locked">
      <h1>reins</h1>
      <p>
        {error instanceof HttpError && error.status === 401 ? (
          <>
            Open the address that <code>reins web</code> printed. It holds the key to this page.
          </>
        ) : (
          error.message
        )}
      </p>
    </main>
  )
}
