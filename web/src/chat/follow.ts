// Keeps a feed up to date, across lost connections and within the browser's limit on open ones.
import { useEffect, useState, useSyncExternalStore } from 'react'
import type { SessionUpdate } from '../../../src/protocol/client.ts'
import { HttpError } from '../../../src/protocol/http-api.ts'
import type { LogPage } from '../../../src/protocol/http.ts'
import { api } from '../common/api.ts'
import { Feed, visibleFeeds } from './feed.ts'

/** All of a browser's tabs share six connections to a server. With a stream on each, no request would get through. */
const STREAM_SLOTS = 4
/** The wait before connecting again. A feed without a slot catches up this often. */
const RETRY_MS = 1000

const pause = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms))

/** Runs `job` while it holds a slot. It returns false if none is free. */
async function withSlot(job: () => Promise<void>): Promise<boolean> {
  for (let slot = 0; slot < STREAM_SLOTS; slot++) {
    const hasRun = await navigator.locks.request(`reins-stream-${slot}`, { ifAvailable: true }, async (lock) => {
      if (lock) await job()
      return lock !== null
    })
    if (hasRun) return true
  }
  return false
}

async function loadPage(feed: Feed): Promise<void> {
  try {
    feed.load(await api<LogPage>('GET', `/sessions/${feed.id}/log?steps=${feed.steps}`))
  } catch (error) {
    if (!(error instanceof HttpError && error.code === 'TOO_LARGE' && feed.header)) throw error
    feed.needsPage = false
    feed.show({ kind: 'notice', text: 'the earlier steps are too large to show', isProblem: true })
  }
}

/** Passes a session's updates to its feed, until `signal` aborts or, if `isBrief`, until the feed has caught up. */
async function subscribe(feed: Feed, signal: AbortSignal, isBrief: boolean): Promise<void> {
  let finish = (): void => {}
  const finished = new Promise<void>((resolve) => (finish = resolve))
  signal.addEventListener('abort', finish)
  const listener = (update: SessionUpdate): void => {
    if (update.kind === 'end') {
      // A crash or a repair may have taken the last events out of the log again.
      feed.needsPage ||= update.cause === 'failed'
      finish()
    }
    // Live output is not replayed, so brief connections would give it with holes.
    else if (!signal.aborted && !(isBrief && update.kind === 'output')) feed.update(update)
  }
  const subscription = await feed.client.events(feed.transcript.nextSeq, listener)
  if (!isBrief && !signal.aborted) await finished
  subscription.close()
}

async function listen(feed: Feed, signal: AbortSignal): Promise<void> {
  if (document.hidden || !(await withSlot(() => subscribe(feed, signal, false)))) await subscribe(feed, signal, true)
}

/** It goes on until the function that it returns is called or, unless `isLive`, until it has a page of the log. */
function follow(feed: Feed, isLive: boolean): () => void {
  let isWanted = true
  let connection = new AbortController()
  const disconnect = (): void => connection.abort()

  async function connect(): Promise<void> {
    connection = new AbortController()
    try {
      if (feed.needsPage) await loadPage(feed)
      if (!isLive) isWanted = false
      else if (!document.hidden || feed.state?.holder !== 'nobody' || !feed.isConnected)
        await listen(feed, connection.signal)
    } catch (error) {
      if (connection.signal.aborted) return
      if (!(error instanceof HttpError))
        return feed.disconnect('The server is not answering. This page will catch up once it is back.')
      feed.isGone = error.code === 'SESSION_NOT_FOUND'
      feed.disconnect(error.message)
      // A repair has left the log shorter than what the page has read.
      if (error.code === 'NO_SUCH_EVENT') feed.needsPage = true
      else if (error.status < 500) isWanted = false
    }
  }

  async function keepConnected(): Promise<void> {
    while (isWanted) {
      await connect()
      if (!connection.signal.aborted) await pause(RETRY_MS)
    }
  }

  // A hidden tab gives up its slot, and polls only while some process holds the session.
  document.addEventListener('visibilitychange', disconnect)
  feed.onPageWanted = disconnect
  feed.needsPage ||= !isLive
  visibleFeeds.set(feed.id, feed)
  void keepConnected()
  return () => {
    isWanted = false
    if (visibleFeeds.get(feed.id) === feed) visibleFeeds.delete(feed.id)
    document.removeEventListener('visibilitychange', disconnect)
    disconnect()
  }
}

/** The feed of a session, which draws the component again as it changes. Unless `isLive`, it is read only once. */
export function useFeed(id: string, isLive = true): Feed {
  const [feed] = useState(() => new Feed(id))
  useEffect(() => follow(feed, isLive), [feed, isLive])
  useSyncExternalStore(feed.subscribe, feed.snapshot)
  return feed
}
