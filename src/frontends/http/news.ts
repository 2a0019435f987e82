// What each session waits for, or how its last work ended. It comes from the log, so a page that polls misses nothing.
import type { SessionEvent } from '../../core/session/events.ts'
import { AttentionTracker } from '../../protocol/attention.ts'
import { TurnOutcomeTracker } from '../../protocol/display.ts'
import type { News, SessionSummary } from '../../protocol/http.ts'
import type { Backend } from './backend.ts'

/** Only the newest sessions are looked into, so that a long list stays cheap. */
const MAX_SESSIONS = 50
/** A holder that is suspended must not hold up the list. */
const PATIENCE_MS = 1000

const isEnding = ({ type }: SessionEvent): boolean => type === 'turn/end' || type === 'review/finished'

interface Reading {
  /** The news is read again once this changes. */
  readonly version: string
  readonly news: Promise<Dated | undefined>
}

interface Dated extends News {
  readonly time: number
}

export class NewsReader {
  private readonly backend: Backend
  private readings = new Map<string, Reading>()

  constructor(backend: Backend) {
    this.backend = backend
  }

  /** Gives each session its open ask, or its last ending if that came after `since`. */
  async addTo(sessions: readonly SessionSummary[], since: number): Promise<SessionSummary[]> {
    const recent = sessions
      .filter(({ spawnedBy, status }) => !spawnedBy && status !== 'running' && status !== 'unreadable')
      .filter(({ status, updatedAt }) => status === 'asking' || updatedAt >= since)
      .slice(0, MAX_SESSIONS)
    const readings = new Map(recent.map((session) => [session.id, this.readingOf(session)]))
    this.readings = readings
    const tooLate = new Promise<undefined>((resolve) => setTimeout(resolve, PATIENCE_MS, undefined).unref())
    return Promise.all(
      sessions.map(async (session) => {
        const found = await Promise.race([readings.get(session.id)?.news, tooLate])
        if (!found || found.time < since) return session
        return { ...session, news: { key: found.key, kind: found.kind, text: found.text } }
      }),
    )
  }

  private readingOf(session: SessionSummary): Reading {
    const version = `${session.status} ${session.updatedAt}`
    const known = this.readings.get(session.id)
    // A subagent's ask leaves no trace in this session's log.
    if (known?.version === version && session.status !== 'asking') return known
    // A session that was deleted meanwhile, or is damaged, has no news.
    return { version, news: this.read(session).catch(() => undefined) }
  }

  private async read({ id, status, updatedAt }: SessionSummary): Promise<Dated | undefined> {
    const tracker = new AttentionTracker()
    if (status === 'asking') {
      const state = await this.backend.withClient(id, (client) => client.state())
      tracker.update(state)
      return state.asks[0] && { ...tracker.current, key: state.asks[0].id, time: Infinity }
    }
    const { header, context, events, lastSeq } = await this.backend.manager.store.page(id, 1)
    const log = [...context, ...events]
    const ending = status === 'crashed' ? undefined : log.findLast(isEnding)
    // A fork copies endings that its source has already told of.
    if (status !== 'crashed' && (!ending || ending.time < header.createdAt)) return undefined
    const outcomes = new TurnOutcomeTracker()
    for (const event of log) outcomes.observe(event)
    const state = { asks: [], isBusy: false, isUnfinished: !ending, outcome: ending && outcomes.last }
    tracker.update({ ...state, status: 'running' })
    const attention =
      ending?.type === 'review/finished'
        ? tracker.finish('The review is done')
        : tracker.update({ ...state, status: 'idle' })
    return attention && { ...attention, key: String(ending?.seq ?? lastSeq), time: ending?.time ?? updatedAt }
  }
}
