import { setTimeout as delay } from 'node:timers/promises'
import { codeOf, ReinsError } from '../../util/errors.ts'
import { oneLine } from '../../util/text.ts'
import type { Undo } from '../../util/values.ts'
import type { SessionEvent } from './events.ts'
import { damage, malformed, noSuchSession, reportDamage } from './store-errors.ts'
import type {
  EventVisitor,
  FollowOptions,
  OpenedLog,
  ReadFilter,
  ReadOptions,
  Replayer,
  SessionHeader,
  SessionInfo,
  SessionPage,
  SessionStore,
  SessionWriter,
  StoreObserver,
} from './store.ts'
import { MAX_TITLE_LENGTH } from './title.ts'

/** The most characters of a title that is taken from the first prompt. */
export const PROMPT_TITLE_LENGTH = 80
export const FOLLOW_POLL_MS = 50
const MAX_CANDIDATES_SHOWN = 5

/** The only one of `ids` that is `prefix`, or that starts with it. */
export function matchPrefix(prefix: string, ids: readonly string[]): string {
  if (ids.includes(prefix)) return prefix
  const matches = prefix === '' ? [] : ids.filter((id) => id.startsWith(prefix))
  if (matches[0] === undefined) throw noSuchSession(prefix)
  if (matches.length === 1) return matches[0]
  const some = matches.slice(0, MAX_CANDIDATES_SHOWN).join(', ')
  throw new ReinsError('SESSION_AMBIGUOUS', `${matches.length} sessions start with "${prefix}", such as ${some}`)
}

/**
 * A `SessionStore` that needs only its abstract methods written. The others are built on those, and a store
 * overrides the ones that it can do faster. `sessionStoreContract` of `reins/testing` checks the result.
 *
 * @example
 * class PostgresStore extends BaseSessionStore {
 *   async *read(id: string, { from = 0 }: ReadOptions = {}) { ... }
 *   // Also create, open, import, list, info, saveTitle and remove.
 * }
 */
export abstract class BaseSessionStore implements SessionStore {
  private readonly observers = new Set<StoreObserver>()

  abstract create(header: SessionHeader): Promise<SessionWriter>
  abstract open(id: string, replayer: Replayer): Promise<OpenedLog>
  abstract import(header: SessionHeader, batches: AsyncIterable<readonly SessionEvent[]>): Promise<void>
  abstract list(filter?: { readonly cwd?: string }): Promise<SessionInfo[]>
  abstract info(id: string): Promise<SessionInfo | undefined>
  abstract read(id: string, options?: ReadOptions & ReadFilter): AsyncIterable<readonly SessionEvent[]>
  /** Stores the title that a person gave, or forgets it if it is undefined. */
  protected abstract saveTitle(id: string, title: string | undefined): Promise<void>
  /** Deletes a session and its subagents at any depth. It calls `onRemoved` for each as it goes. */
  protected abstract remove(id: string, onRemoved: (session: Pick<SessionInfo, 'id' | 'cwd'>) => void): Promise<void>

  async newest(cwd: string): Promise<string | undefined> {
    return (await this.list({ cwd })).find(({ spawnedBy }) => !spawnedBy)?.id
  }

  async header(id: string): Promise<SessionHeader> {
    const { createdAt, cwd, parent, spawnedBy, problem = 'the header is missing' } = await this.existing(id)
    if (createdAt === undefined || cwd === undefined) throw damage(`session ${id}`, 1, problem)
    return { id, createdAt, cwd, ...(parent && { parent }), ...(spawnedBy && { spawnedBy }) }
  }

  async resolve(prefix: string): Promise<string> {
    if (await this.info(prefix)) return prefix
    const ids = (await this.list()).map(({ id }) => id)
    return matchPrefix(prefix, ids)
  }

  async *follow(id: string, options: FollowOptions = {}): AsyncIterable<readonly SessionEvent[]> {
    const { signal, whileHeld, onDamage } = options
    let from = options.from ?? 0
    // The lease is looked at before each read, so that the last read has all that the holder wrote.
    for (let info: SessionInfo | undefined = await this.existing(id); info; info = await this.info(id)) {
      try {
        for await (const events of this.read(id, { from, onDamage })) {
          if (signal?.aborted) return
          from = (events.at(-1)?.seq ?? from - 1) + 1
          yield events
        }
      } catch (error) {
        if (codeOf(error) !== 'SESSION_NOT_FOUND') throw error
      }
      if (signal?.aborted || (whileHeld && !info.isHeld)) return
      await delay(FOLLOW_POLL_MS)
    }
  }

  async scan(id: string, visit: EventVisitor, options: FollowOptions = {}): Promise<void> {
    for await (const events of options.whileHeld ? this.follow(id, options) : this.read(id, options)) {
      for (const event of events) {
        const line = event.seq + 2
        try {
          if (visit(event, line) === 'stop') return
        } catch (error) {
          reportDamage(damage(`session ${id}`, line, malformed(event, error)), options)
        }
      }
    }
  }

  async page(id: string, steps: number): Promise<SessionPage> {
    const { CONTEXT_TYPES, pickContext, pickShown } = await import('./page.ts')
    const header = await this.header(id)
    const types = [...CONTEXT_TYPES, 'step/start'] as SessionEvent['type'][]
    const outline = await this.readAll(id, { types })
    const starts = outline.filter(({ type }) => type === 'step/start')
    const from = starts.length > steps ? (starts.at(-steps)?.seq ?? 0) : 0
    const events = await this.readAll(id, { from })
    return {
      header,
      context: pickContext(
        (wanted) => outline.filter(({ type, seq }) => type === wanted && seq < from),
        ({ seq }) => seq,
      ),
      events: pickShown(events, { isOfType: (event, type) => event.type === type, parse: (event) => event }),
      isWhole: from === 0,
      lastSeq: events.at(-1)?.seq ?? -1,
    }
  }

  fork(id: string, at?: number): Promise<SessionHeader>
  fork(id: string, at: number | undefined, copyId: string): Promise<SessionHeader>
  async fork(id: string, at?: number, copyId?: string): Promise<SessionHeader> {
    const fork = new (await import('./fork.ts')).Fork(this)
    const header = await fork.run(id, at, copyId)
    for (const observer of this.observers) await observer.forked?.(fork.copies)
    return header
  }

  async rename(id: string, title: string): Promise<string> {
    await this.existing(id)
    await this.saveTitle(id, oneLine(title, MAX_TITLE_LENGTH) || undefined)
    return (await this.existing(id)).title
  }

  async delete(id: string): Promise<void> {
    const removed: Pick<SessionInfo, 'id' | 'cwd'>[] = []
    try {
      await this.remove(id, (session) => removed.push(session))
    } finally {
      if (removed.length > 0) for (const observer of this.observers) await observer.deleted?.(removed)
    }
  }

  observe(observer: StoreObserver): Undo {
    this.observers.add(observer)
    return () => this.observers.delete(observer)
  }

  /** The title that this event gives a session that has none yet: the start of what a person said in it. */
  protected titleIn(event: SessionEvent): string | undefined {
    const isSplice = event.type === 'agent/inbox/spliced' || event.type === 'history/spliced'
    const messages = isSplice ? event.data.inserted : event.type === 'user/message' ? [event.data] : []
    const blocks = messages.flatMap(({ source, content }) => (source.kind === 'plugin' ? [] : content))
    const text = blocks.find((block) => block.type === 'text')?.text
    return text === undefined ? undefined : oneLine(text, PROMPT_TITLE_LENGTH)
  }

  private async existing(id: string): Promise<SessionInfo> {
    const info = await this.info(id)
    if (!info) throw noSuchSession(id)
    return info
  }

  private async readAll(id: string, options: ReadOptions & ReadFilter): Promise<SessionEvent[]> {
    const batches: (readonly SessionEvent[])[] = []
    for await (const events of this.read(id, { ...options, onDamage() {} })) batches.push(events)
    return batches.flat()
  }
}
