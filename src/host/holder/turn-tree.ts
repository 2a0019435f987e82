// Every state that a session has had, read from its log: its turns as a tree, its rewinds, and the snapshots of each.
import type { Message, SessionEvent, SessionStore, SnapshotService } from '../../core/index.ts'
import type { HistoryPoint } from '../../core/session/events.ts'
import { noSuchTurn } from '../../core/session/store-errors.ts'
import type { SnapshotPoint } from '../../core/snapshots/index.ts'
import type { DiffOptions, DiffResult, RewindOptions, SessionHistory } from '../../protocol/client.ts'
import { workspaceOf } from '../../core/session/move.ts'
import { ReinsError } from '../../util/errors.ts'
import { asUnsent, isFromPerson } from './input.ts'

/** A session, and where its past is kept. */
export interface RewindSource {
  readonly id: string
  readonly store: SessionStore
  readonly snapshots: SnapshotService
}

/** The state of a session just before the event at `seq`. */
export interface Moment {
  readonly seq: number
  readonly time: number
  /** The last turn of the conversation, or 0. */
  readonly tip: number
  /** How many snapshots had been logged. */
  readonly snapshotCount: number
  /** Whether the work of the last of those ended here. If not, the next snapshot is the nearest to this moment. */
  readonly endsSnapshot?: boolean
}

interface Turn {
  readonly turn: number
  readonly start: Moment
  end?: Moment
  readonly prompts: Message[]
  hasFiles: boolean
}

const EVENT_TYPES = [
  'turn/start',
  'turn/end',
  'user/message',
  'history/spliced',
  'session/rewound',
  'workspace/snapshot',
] as const
const MAX_PATCH_LENGTH = 4 * 2 ** 20

export class TurnTree {
  /** Oldest first. A `label` names the work that began at the snapshot. */
  readonly snapshots: SnapshotPoint['snapshot'][] = []
  readonly rewinds: { readonly before: Moment; readonly data: SessionEvent<'session/rewound'>['data'] }[] = []
  /** The seq of the last event that changed the turns or the history. */
  lastChange = -1
  private readonly turns = new Map<number, Turn>()
  private last: Turn | undefined
  private tip = 0

  apply(event: SessionEvent): void {
    const here: Moment = { seq: event.seq, time: event.time, tip: this.tip, snapshotCount: this.snapshots.length }
    const open = this.last?.end ? undefined : this.last
    this.lastChange = event.seq
    switch (event.type) {
      case 'turn/start':
        this.tip = event.data.turn
        this.last = { turn: this.tip, start: here, prompts: [], hasFiles: false }
        this.turns.set(this.tip, this.last)
        break
      case 'turn/end':
        if (open) open.end = { ...here, seq: event.seq + 1, endsSnapshot: open.hasFiles }
        break
      case 'user/message':
        if (isFromPerson(event.data)) this.last?.prompts.push(event.data)
        break
      case 'workspace/snapshot':
        this.snapshots.push({ ...event.data, label: `turn ${event.data.turn}` })
        if (open) open.hasFiles = true
        break
      case 'session/rewound': {
        const { turn, restored, filesOnly, snapshot } = event.data
        // After a repair, the point may be gone.
        if (!filesOnly) this.tip = this.find({ turn, restore: restored })?.tip ?? this.tip
        this.rewinds.push({ before: here, data: event.data })
        if (snapshot) this.snapshots.push({ id: snapshot, label: 'a rewind' })
        break
      }
      default:
    }
  }

  /** Where a rewind goes: to a point, to the start of a turn or, with neither, to the last rewind. */
  target(options: Pick<RewindOptions, 'turn' | 'restore'>): Moment {
    const moment = this.find(options)
    if (moment) return moment
    const wanted = options.restore ?? options.turn
    if (wanted === undefined) throw new ReinsError('USAGE', 'this session has no rewind to undo')
    if (typeof wanted === 'number') throw noSuchTurn(wanted, this.last?.turn ?? 0)
    throw new ReinsError('USAGE', `there is no point "${wanted}": the session has had ${this.rewinds.length} rewinds`)
  }

  /** The files at a moment. If the session has taken no snapshot since, they are as they are now. */
  filesAt({ snapshotCount, endsSnapshot }: Moment): SnapshotPoint | 'now' {
    const [snapshot, ...later] = this.snapshots.slice(endsSnapshot ? snapshotCount - 1 : snapshotCount)
    return snapshot ? { snapshot, side: endsSnapshot ? 'end' : 'start', later } : 'now'
  }

  /** The person's messages in the turns that the conversation has now, and did not have then. */
  promptsSince({ tip }: Moment): Message[] {
    const kept = new Set(this.lineOf(tip))
    return this.lineOf(this.tip).flatMap((turn) => (kept.has(turn) ? [] : turn.prompts))
  }

  describe(): SessionHistory {
    const live = new Set(this.lineOf(this.tip))
    return {
      turns: Array.from(this.turns.values(), (entry) => ({
        turn: entry.turn,
        parent: entry.start.tip,
        prompt: entry.prompts[0] ? asUnsent(entry.prompts[0]).text : '',
        time: entry.start.time,
        isLive: live.has(entry),
        hasFiles: entry.hasFiles,
      })),
      rewinds: this.rewinds.map(({ before, data }, index) => ({
        point: `r${index + 1}`,
        time: before.time,
        from: before.tip,
        hasFiles: data.snapshot !== undefined,
      })),
      current: this.tip,
    }
  }

  private find({ turn, restore }: Pick<RewindOptions, 'turn' | 'restore'>): Moment | undefined {
    if (restore === undefined) return turn ? this.turns.get(turn)?.start : this.rewinds.at(-1)?.before
    if (typeof restore === 'string') return this.rewinds[Number(/^r(\d+)$/.exec(restore)?.[1]) - 1]?.before
    if (restore === 0) return this.turns.values().next().value?.start
    const found = this.turns.get(restore)
    if (!found || found.end) return found?.end
    // The turn is still running, or was killed and has not been closed yet.
    const snapshotCount = this.snapshots.length
    return { seq: Infinity, time: Date.now(), tip: restore, snapshotCount, endsSnapshot: found.hasFiles }
  }

  /** The turns of the conversation that ends in `tip`, oldest first. */
  private lineOf(tip: number): Turn[] {
    const line = new Set<Turn>()
    for (let turn = this.turns.get(tip); turn && !line.has(turn); turn = this.turns.get(turn.start.tip)) line.add(turn)
    return [...line].toReversed()
  }
}

export async function readTurnTree(store: SessionStore, id: string): Promise<TurnTree> {
  const tree = new TurnTree()
  for await (const events of store.read(id, { types: EVENT_TYPES })) for (const event of events) tree.apply(event)
  return tree
}

export const unsupported = (what: string): ReinsError =>
  new ReinsError('NO_SNAPSHOT', `the plugin that keeps the snapshots can't ${what}`)

export async function diffBetween(
  { id, store, snapshots }: RewindSource,
  { from, to, path }: DiffOptions,
): Promise<DiffResult> {
  const tree = await readTurnTree(store, id)
  const filesAt = (point: HistoryPoint | 'now'): SnapshotPoint | 'now' =>
    point === 'now' ? point : tree.filesAt(tree.target({ restore: point }))
  const [start, end] = [filesAt(from), filesAt(to)]
  if (start === 'now' && end === 'now') return { patch: '' }
  if (!snapshots.compare) throw unsupported('compare two points')
  const patch = await snapshots.compare(await workspaceOf(store, id), start, end, path)
  if (patch.length <= MAX_PATCH_LENGTH) return { patch }
  return { patch: patch.slice(0, patch.lastIndexOf('\n', MAX_PATCH_LENGTH) + 1), isCut: true }
}
