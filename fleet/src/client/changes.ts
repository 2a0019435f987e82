// Compares a session's files at two points from its packs, so that looking at a diff needs no worker.
import { ReinsError, type SessionClient, type SessionStore } from 'reins'

type DiffOptions = Parameters<SessionClient['diff']>[0]

/** Each end is the seq that the log had reached. `Infinity` is now. */
export interface SeqRange {
  readonly fromSeq: number
  readonly toSeq: number
}

const MAX_PATCH_LENGTH = 4 * 2 ** 20

interface Points {
  readonly turns: Map<number, SeqRange>
  /** Just before each rewind. */
  readonly rewinds: number[]
}

async function pointsIn(store: SessionStore, id: string): Promise<Points> {
  const points: Points = { turns: new Map(), rewinds: [] }
  for await (const events of store.read(id, { types: ['turn/start', 'turn/end', 'session/rewound'] })) {
    for (const { type, data, seq } of events) {
      if (type === 'session/rewound') points.rewinds.push(seq)
      if (type === 'turn/start') points.turns.set(data.turn, { fromSeq: seq, toSeq: Infinity })
      if (type === 'turn/end')
        points.turns.set(data.turn, { fromSeq: points.turns.get(data.turn)?.fromSeq ?? 0, toSeq: seq + 1 })
    }
  }
  return points
}

/** From a turn's start to its end or, without `turn`, from the first turn's start until now. */
export async function rangeOfTurn(store: SessionStore, id: string, turn?: number): Promise<SeqRange | undefined> {
  const { turns } = await pointsIn(store, id)
  if (turn !== undefined) return turns.get(turn)
  const [first] = turns.values()
  return first && { fromSeq: first.fromSeq, toSeq: Infinity }
}

export async function rangeBetween(store: SessionStore, id: string, { from, to }: DiffOptions): Promise<SeqRange> {
  const { turns, rewinds } = await pointsIn(store, id)
  const find = (point: DiffOptions['from']): number | undefined => {
    if (point === 'now') return Infinity
    if (typeof point === 'string') return rewinds[Number(/^r(\d+)$/.exec(point)?.[1]) - 1]
    return point === 0 ? (turns.values().next().value?.fromSeq ?? Infinity) : turns.get(point)?.toSeq
  }
  const seqOf = (point: DiffOptions['from']): number => {
    const seq = find(point)
    if (seq === undefined) throw new ReinsError('USAGE', `the session has no point ${point}`)
    return seq
  }
  return { fromSeq: seqOf(from), toSeq: seqOf(to) }
}

/** Cuts a long patch at the end of a line, as a holder does. */
export function asDiffResult(patch: string): Awaited<ReturnType<SessionClient['diff']>> {
  if (patch.length <= MAX_PATCH_LENGTH) return { patch }
  return { patch: patch.slice(0, patch.lastIndexOf('\n', MAX_PATCH_LENGTH) + 1), isCut: true }
}
