// Tells a person who is looking elsewhere: by the tab's title and icon, and by desktop notifications.
import { type ReactNode, useEffect, useRef, useState, useSyncExternalStore } from 'react'
import { type Attention, titleWith } from '../../../src/protocol/attention.ts'
import type { SessionSummary } from '../../../src/protocol/http.ts'
import { goTo } from '../common/route.ts'
import { announced, seen, useUnseen } from './seen.ts'

const ICON = document.querySelector('link[rel=icon]') as HTMLLinkElement
const PLAIN_ICON = ICON.href
const COLOURS = { working: '#0a62c9', 'needs-you': '#d97706', done: '#1a7f37', failed: '#c62836' }
const MOST_URGENT_FIRST = ['needs-you', 'failed', 'done'] as const
const MUTED = 'reins-muted'
/** What one tab stores reaches a tab in another process a little later, and surely within this time. */
const STORAGE_DELAY_MS = 30_000
/** Phones have no such notifications for a page. */
const CAN_NOTIFY = 'Notification' in globalThis

const isNotifying = (): boolean => CAN_NOTIFY && Notification.permission === 'granted' && !localStorage.getItem(MUTED)
/** A tab holds this lock while the person looks at the session in it. */
const watchLockOf = (id: string): string => `reins-watching-${id}`

function iconFor(kind: Attention['kind']): string {
  if (kind === 'idle') return PLAIN_ICON
  const dot = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32"><circle cx="16" cy="16" r="13" fill="${COLOURS[kind]}"/></svg>`
  return `data:image/svg+xml,${encodeURIComponent(dot)}`
}

function subscribeToFocus(onChange: () => void): () => void {
  const events = ['focus', 'blur', 'visibilitychange']
  for (const name of events) addEventListener(name, onChange)
  return () => events.forEach((name) => removeEventListener(name, onChange))
}

async function notify({ id, title, news }: SessionSummary, tag: string): Promise<void> {
  const { held = [] } = await navigator.locks.query()
  if (!isNotifying() || held.some(({ name }) => name === watchLockOf(id))) return
  const notification = new Notification(title || 'reins', { body: news?.text, tag })
  notification.addEventListener('click', () => {
    focus()
    goTo(id)
    notification.close()
  })
}

/** Every tab calls this, and one of them notifies. It keeps the lock until the others can read what it has stored. */
function announce(session: SessionSummary): Promise<void> {
  const tag = `${session.id}/${session.news?.key}`
  return navigator.locks.request(`reins-announcing-${tag}`, { ifAvailable: true }, async (lock) => {
    if (!lock || announced.has(session) || seen.has(session)) return
    announced.add(session)
    await notify(session, tag)
    await new Promise((resolve) => setTimeout(resolve, STORAGE_DELAY_MS))
  })
}

/** Returns the sessions to mark in the list. `sessions` is undefined until the list has loaded. */
export function useAttention(
  sessions: readonly SessionSummary[] | undefined,
  currentId: string | undefined,
): SessionSummary[] {
  const hasFocus = useSyncExternalStore(subscribeToFocus, () => document.hasFocus() && !document.hidden)
  const watchedId = hasFocus ? currentId : undefined
  const current = sessions?.find(({ id }) => id === currentId)
  const unseen = useUnseen(sessions ?? []).filter(({ id, news }) => id !== watchedId || news?.kind === 'needs-you')
  const hasLoaded = useRef(false)

  useEffect(() => {
    if (watchedId === undefined) return undefined
    let release = (): void => {}
    const left = new Promise<void>((resolve) => (release = resolve))
    void navigator.locks.request(watchLockOf(watchedId), { mode: 'shared' }, () => left)
    return release
  }, [watchedId])

  useEffect(() => {
    if (hasFocus && current?.news) seen.add(current)
    // What was there when the page opened is marked in the list, and needs no notification.
    for (const session of unseen) {
      if (!hasLoaded.current) announced.add(session)
      else if (!announced.has(session)) void announce(session)
    }
    hasLoaded.current = sessions !== undefined
  }, [sessions, hasFocus, currentId])

  const own =
    unseen.find(({ id }) => id === currentId)?.news?.kind ?? (current?.status === 'running' ? 'working' : 'idle')
  const others = unseen.filter(({ id }) => id !== currentId).length
  const title = (others > 0 ? `(${others}) ` : '') + titleWith({ kind: own, text: '' }, current?.title || 'reins')
  const urgent = MOST_URGENT_FIRST.find((kind) => unseen.some(({ news }) => news?.kind === kind)) ?? own
  useEffect(() => {
    document.title = title
    ICON.href = iconFor(urgent)
  }, [title, urgent])
  return unseen
}

/** Browsers let a page ask for permission only on a click. */
export function NotificationSwitch(): ReactNode {
  const [isOn, setOn] = useState(isNotifying)
  const [isBlocked, setBlocked] = useState(false)
  async function toggle(): Promise<void> {
    if (isOn) localStorage.setItem(MUTED, 'true')
    else {
      localStorage.removeItem(MUTED)
      setBlocked((await Notification.requestPermission()) === 'denied')
    }
    setOn(isNotifying())
  }
  if (!CAN_NOTIFY) return null
  return (
    <footer>
      <button className="quiet" aria-pressed={isOn} onClick={() => void toggle()}>
        Notifications: {isOn ? 'on' : 'off'}
      </button>
      {isBlocked && <p role="status">The browser blocks them. Allow them in its settings for this site.</p>}
    </footer>
  )
}
