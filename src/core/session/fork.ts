import type { Draft, SessionEvent } from './events.ts'
import { newSessionId, newSubagentId } from './ids.ts'
import { workspaceOf } from './move.ts'
import { Replay } from './replay.ts'
import { noSuchTurn } from './store-errors.ts'
import type { SessionHeader, SessionStore } from './store.ts'

/** The part of a log that is to be copied. */
interface Source {
  readonly id: string
  /** The state at the end of that part. */
  readonly replay: Replay
  /** Every subagent that it names. */
  readonly subagents: Set<string>
  /** The time of its last event. */
  endTime: number
}

/** The events that close a turn which the copy ends in, and empty its inbox: waiting input must not run twice. */
function* closingDrafts({ state, recovery }: Replay): Iterable<Draft> {
  yield* recovery.closeTurn(state)
  for (const target of ['next-step', 'next-turn'] as const) {
    const removedCount = state.queues[target].length
    if (removedCount > 0)
      yield { type: 'agent/inbox/spliced', data: { target, start: 0, removedCount, inserted: [], outcome: 'canceled' } }
  }
}

/**
 * The events that point a copy at its own subagents. The copied events keep the old ids, because changing their text
 * would break the hashes of past requests, and the provider's cache.
 */
function* subagentDrafts({ state }: Replay, subagents: Record<string, string>): Iterable<Draft> {
  const list = state.marks.latest['subagent/list'] as SessionEvent<'subagent/list'>['data'] | undefined
  if (!list) return
  yield { type: 'session/forked', data: { subagents } }
  const children = list.children.map((child) => ({
    ...child,
    id: subagents[child.id] ?? child.id,
    name: child.name ?? child.id,
  }))
  yield { type: 'subagent/list', data: { children } }
}

/** A copy works where its source does now, even if it ends before the source moved there. */
function* moveDrafts({ state }: Replay, firstFolder: string, to: string): Iterable<Draft> {
  const moved = state.marks.latest['session/moved'] as SessionEvent<'session/moved'>['data'] | undefined
  const from = moved?.to ?? firstFolder
  if (from !== to) yield { type: 'session/moved', data: { from, to } }
}

/** One fork of a session, with its subagents at any depth. It only reads the sources, so they may be running. */
export class Fork {
  /** The id of each copy, by the id of its source. */
  readonly copies = new Map<string, string>()
  private readonly store: SessionStore
  private readonly written: string[] = []

  constructor(store: SessionStore) {
    this.store = store
  }

  async run(id: string, at?: number, copyId = newSessionId()): Promise<SessionHeader> {
    const source = this.startSource(id)
    await this.store.scan(id, (event) => {
      const { lastTurn, isTurnOpen } = source.replay.state.marks
      return lastTurn === at && !isTurnOpen ? 'stop' : this.take(source, event)
    })
    const { lastTurn } = source.replay.state.marks
    if (at !== undefined && at !== lastTurn) throw noSuchTurn(at, lastTurn)
    const cwd = await workspaceOf(this.store, id)
    const header = { id: copyId, createdAt: Date.now(), cwd, parent: { id, turn: lastTurn } }
    try {
      await this.copy(source, header, at === undefined ? Infinity : source.endTime)
    } catch (error) {
      // The error to report is the first one.
      for (const copy of this.written) await this.store.delete(copy).catch(() => {})
      throw error
    }
    return header
  }

  private startSource(id: string): Source {
    return { id, replay: new Replay(), subagents: new Set(), endTime: 0 }
  }

  private take(source: Source, event: SessionEvent): void {
    if (event.type === 'subagent/list') for (const { id } of event.data.children) source.subagents.add(id)
    source.replay.take(event)
    source.endTime = event.time
  }

  /** Subagents are written first, so that a copy which can be seen is complete. */
  private async copy(source: Source, header: SessionHeader, untilTime: number): Promise<void> {
    this.copies.set(source.id, header.id)
    const current = await this.currentSubagents(source)
    const subagents: Record<string, string> = {}
    for (const named of source.subagents) {
      const id = current[named] ?? named
      const copy = this.copies.get(id) ?? (await this.copySubagent(id, header.id, untilTime))
      if (copy) subagents[named] = copy
    }
    await this.store.import(header, this.eventsOfCopy(source, subagents, header.cwd))
    this.written.push(header.id)
  }

  /** If the source is a fork itself, its early events name the subagents of its own source. */
  private async currentSubagents({ id, subagents }: Source): Promise<Readonly<Record<string, string>>> {
    let last: SessionEvent | undefined
    if (subagents.size > 0)
      for await (const events of this.store.read(id, { types: ['session/forked'] })) last = events.at(-1)
    return last?.type === 'session/forked' ? last.data.subagents : {}
  }

  /** Copies what the subagent had done by `untilTime`. A lost or damaged log doesn't prevent the fork. */
  private async copySubagent(id: string, spawnedBy: string, untilTime: number): Promise<string | undefined> {
    if ((await this.store.info(id))?.cwd === undefined) return undefined
    const cwd = await workspaceOf(this.store, id)
    const source = this.startSource(id)
    let isDamaged = false
    await this.store.scan(id, (event) => (isDamaged || event.time > untilTime ? 'stop' : this.take(source, event)), {
      onDamage: () => (isDamaged = true),
    })
    const parent = { id, turn: source.replay.state.marks.lastTurn }
    const header = { id: newSubagentId(), createdAt: Date.now(), cwd, parent, spawnedBy }
    await this.copy(source, header, untilTime)
    return header.id
  }

  private async *eventsOfCopy(
    { id, replay }: Source,
    subagents: Record<string, string>,
    cwd: string,
  ): AsyncIterable<readonly SessionEvent[]> {
    const { nextSeq } = replay.state.marks
    // This part was checked a moment ago. What follows it may be damaged, or may have been written since.
    for await (const events of nextSeq > 0 ? this.store.read(id, { onDamage() {} }) : []) {
      const last = events.findIndex(({ seq }) => seq >= nextSeq - 1)
      yield last < 0 ? events : events.slice(0, last + 1).filter(({ seq }) => seq < nextSeq)
      if (last >= 0) break
    }
    const added: SessionEvent[] = []
    const moves = moveDrafts(replay, (await this.store.header(id)).cwd, cwd)
    for (const drafts of [closingDrafts(replay), subagentDrafts(replay, subagents), moves]) {
      for (const { type, data } of drafts) {
        const event = { type, seq: replay.state.marks.nextSeq, time: Date.now(), data } as SessionEvent
        replay.take(event)
        added.push(event)
      }
    }
    yield added
  }
}
