// The list of sessions, kept up to date, and searches of it.
import { useEffect, useState } from 'react'
import type { SessionSummary } from '../../../src/protocol/http.ts'
import { api, PATIENCE_MS } from '../common/api.ts'
import { firstVisit } from './seen.ts'

export interface SessionList {
  /** Absent until the first answer. */
  readonly sessions?: readonly SessionSummary[]
  readonly error?: Error
}

const TYPING_PAUSE_MS = 200
/** A search reads every log, so it may take longer than other requests. */
const SEARCH_PATIENCE_MS = 60_000

const getSessions = (query: string, signal: AbortSignal): Promise<SessionList> =>
  api('GET', `/sessions?${query}`, undefined, signal)

/** All sessions, with their news. One request is under way at a time, so a slow server gets no pile of them. */
export function useSessionList(): SessionList & { readonly refresh: () => void } {
  const [list, setList] = useState<SessionList>({})
  const [refresh] = useState(() => {
    let [isLoading, isDue] = [false, false]
    async function load(): Promise<void> {
      isLoading = true
      while (isDue) {
        isDue = false
        await getSessions(`newsSince=${firstVisit()}`, AbortSignal.timeout(PATIENCE_MS)).then(setList, (error: Error) =>
          setList(({ sessions }) => ({ sessions, error })),
        )
      }
      isLoading = false
    }
    return (): void => {
      isDue = true
      if (!isLoading) void load()
    }
  })
  useEffect(() => {
    const ticker = new Worker(new URL('ticker.ts', import.meta.url))
    ticker.addEventListener('message', refresh)
    addEventListener('focus', refresh)
    refresh()
    return () => {
      ticker.terminate()
      removeEventListener('focus', refresh)
    }
  }, [refresh])
  return { ...list, refresh }
}

/** The sessions that have this text, never those of an earlier one. It searches again when `revision` changes. */
export function useSearch(text: string, revision: unknown): SessionList {
  const [found, setFound] = useState<SessionList & { readonly text: string }>()
  useEffect(() => {
    if (text === '') return undefined
    const request = new AbortController()
    const settle = (list: SessionList): void => void (request.signal.aborted || setFound({ ...list, text }))
    const timer = setTimeout(() => {
      const signal = AbortSignal.any([request.signal, AbortSignal.timeout(SEARCH_PATIENCE_MS)])
      getSessions(`q=${encodeURIComponent(text.toWellFormed())}`, signal).then(settle, (error: Error) =>
        settle({ error }),
      )
    }, TYPING_PAUSE_MS)
    return () => {
      clearTimeout(timer)
      request.abort()
    }
  }, [text, revision])
  return found?.text === text ? found : {}
}
