import { useEffect, useState, useSyncExternalStore } from 'react'
import type { Message } from '../../../src/llm/message.ts'
import type { LiveState, LogPage } from '../../../src/server/api.ts'
import type { InboxTarget, SessionEvent, SessionEvents } from '../../../src/session/events.ts'
import { type Item, Transcript } from '../../../src/transcript/reducer.ts'
import { api, ApiError } from '../api.ts'
import { readEvents } from './stream.ts'

/** A browser opens only six connections to one server, so a nested subagent is polled instead of streamed. */
type Following = 'stream' | 'poll' | 'once'

const FIRST_STEPS = 40
const RETRY_MS = 1000
const FRAME_MS = 30

const pause = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms))

/** One session as the page knows it: the end of its log, kept up to date. */
export class Feed {
  readonly id: string
  transcript = new Transcript()
  header: LogPage['header'] | undefined
  isWhole = true
  live: LiveState = { holder: 'nobody', asks: [], warnings: [] }
  /** Whether `live` has been heard of since the connection was made. */
  isConnected = false
  problem: string | undefined
  queues: Record<InboxTarget, readonly Message[]> = { 'next-step': [], 'next-turn': [] }
  /** The data of the last event of each type. */
  latest: Partial<SessionEvents> = {}
  isTurnOpen = false
  isUnfinished = false
  isAwaitingApproval = false
  private storedTitle = ''
  private steps = FIRST_STEPS
  private revision = 0
  private isDrawDue = false
  private readonly listeners = new Set<() => void>()
  private connection = new AbortController()
  private needsPage = true

  constructor(id: string) {
    this.id = id
  }

  get title(): string {
    const first = this.storedTitle
      ? undefined
      : this.transcript.items.find((item) => item.kind === 'input' && !item.plugin)
    return first?.kind === 'input' ? first.text.slice(0, 80) : this.storedTitle
  }

  get isRunning(): boolean {
    return this.isTurnOpen && this.live.holder !== 'nobody'
  }

  readonly subscribe = (listener: () => void): (() => void) => {
    this.listeners.add(listener)
    return () => void this.listeners.delete(listener)
  }

  readonly snapshot = (): number => this.revision

  /** Shows something that is in no log, such as what a command answered. */
  show(item: Item): void {
    this.transcript.add(item)
    this.changed()
  }

  showEarlier(): void {
    this.steps *= 4
    this.needsPage = true
    this.connection.abort()
  }

  /** Keeps up with the session until the function that it returns is called. */
  follow(how: Following): () => void {
    let isWanted = true
    // A hidden tab gives its connection up, and catches up from its last event when it shows again.
    const onVisibility = (): void => void (document.hidden && !this.isRunning && this.connection.abort())
    document.addEventListener('visibilitychange', onVisibility)
    const keepUp = async (): Promise<void> => {
      while (isWanted) {
        const { signal } = (this.connection = new AbortController())
        const isFinal = (!document.hidden || this.needsPage || this.isRunning) && (await this.connect(how, signal))
        if (isFinal) return
        if (!signal.aborted) await pause(RETRY_MS)
      }
    }
    void keepUp()
    return () => {
      isWanted = false
      document.removeEventListener('visibilitychange', onVisibility)
      this.connection.abort()
    }
  }

  /** Returns true if there is no point in connecting again. */
  private async connect(how: Following, signal: AbortSignal): Promise<boolean> {
    try {
      if (this.needsPage || how !== 'stream')
        this.load(await api<LogPage>('GET', `/sessions/${this.id}/log?steps=${this.steps}`))
      if (how !== 'stream') return how === 'once'
      await readEvents(
        this.id,
        this.transcript.nextSeq - 1,
        {
          log: (event) => this.take(event),
          state: (live) => {
            Object.assign(this, { live, isConnected: true, problem: undefined })
            this.changed()
          },
          output: ({ callId, text }) => {
            this.transcript.addOutput(callId, text)
            this.changed()
          },
        },
        signal,
      )
      return false
    } catch (error) {
      if (signal.aborted) return false
      const isRefused = error instanceof ApiError && error.status < 500
      this.problem =
        error instanceof ApiError
          ? error.message
          : 'The server is not answering. This page will catch up once it is back.'
      this.isConnected = false
      this.changed()
      return isRefused
    }
  }

  private load({ header, title, context, events, isWhole, lastSeq }: LogPage): void {
    Object.assign(this, { header, isWhole, storedTitle: title, needsPage: false, problem: undefined, latest: {} })
    this.transcript = new Transcript()
    this.queues = { 'next-step': [], 'next-turn': [] }
    for (const event of context) this.take(event)
    // Of what came before the page only the turns count, so that a rewind finds its place.
    this.transcript.items = this.transcript.items.filter(({ kind }) => kind === 'turn')
    for (const event of events) this.take(event)
    this.transcript.nextSeq = lastSeq + 1
    this.changed()
  }

  private take(event: SessionEvent): void {
    if (event.seq < this.transcript.nextSeq) return
    this.transcript.apply(event)
    Object.assign(this.latest, { [event.type]: event.data })
    if (event.type === 'turn/start' || event.type === 'turn/end') this.isTurnOpen = event.type === 'turn/start'
    if (event.type === 'turn/end') this.isUnfinished = event.data.reason.kind !== 'completed'
    if (event.type === 'session/rewound') this.isUnfinished = event.data.unfinished === true
    if (event.type.startsWith('approval/') || event.type === 'turn/end')
      this.isAwaitingApproval = event.type === 'approval/asked'
    if (event.type === 'agent/inbox/spliced') {
      const { target, start, removedCount = 0, inserted } = event.data
      this.queues[target] = this.queues[target].toSpliced(start, removedCount, ...inserted)
    }
    this.changed()
  }

  /** However many events come, the page is drawn once for a frame's worth. */
  private changed(): void {
    if (this.isDrawDue) return
    this.isDrawDue = true
    const draw = (): void => {
      this.isDrawDue = false
      this.revision++
      for (const listener of this.listeners) listener()
    }
    setTimeout(draw, this.revision === 0 ? 0 : FRAME_MS)
  }
}

export function useFeed(id: string, how: Following): Feed {
  const [feed] = useState(() => new Feed(id))
  useEffect(() => feed.follow(how), [feed, how])
  useSyncExternalStore(feed.subscribe, feed.snapshot)
  return feed
}
