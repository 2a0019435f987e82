// What the person has seen and been told of. It is in the browser's storage, so that all tabs agree.
import { useSyncExternalStore } from 'react'
import type { SessionSummary } from '../../../src/protocol/http.ts'

const FIRST_VISIT = 'reins-first-visit'
const MAX_REMEMBERED = 500

/** What ended before this time is no news. */
export function firstVisit(): number {
  if (!localStorage.getItem(FIRST_VISIT)) localStorage.setItem(FIRST_VISIT, String(Date.now()))
  return Number(localStorage.getItem(FIRST_VISIT))
}

const entryOf = ({ id, news }: SessionSummary): string => `${id}/${news?.key}`

/** A stored set of the sessions' news. */
class NewsSet {
  private readonly name: string

  constructor(name: string) {
    this.name = name
  }

  readonly stored = (): string => localStorage.getItem(this.name) ?? ''

  has(session: SessionSummary): boolean {
    return this.stored().split(' ').includes(entryOf(session))
  }

  add(session: SessionSummary): void {
    if (this.has(session)) return
    const others = this.stored()
      .split(' ')
      .filter((entry) => !entry.startsWith(`${session.id}/`))
    localStorage.setItem(this.name, [...others.slice(-MAX_REMEMBERED), entryOf(session)].join(' '))
    // The browser tells only the other tabs.
    dispatchEvent(new StorageEvent('storage', { key: this.name }))
  }
}

export const seen = new NewsSet('reins-seen')
export const announced = new NewsSet('reins-announced')

function subscribe(onChange: () => void): () => void {
  addEventListener('storage', onChange)
  return () => removeEventListener('storage', onChange)
}

/** The sessions that wait for the person, or have a result that no tab has shown them. */
export function useUnseen(sessions: readonly SessionSummary[]): SessionSummary[] {
  useSyncExternalStore(subscribe, seen.stored)
  return sessions.filter((session) => session.news && (session.news.kind === 'needs-you' || !seen.has(session)))
}
