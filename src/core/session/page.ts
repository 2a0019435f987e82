// Which events make up a `SessionPage`. Stores find them in different ways, but all by these rules.
import type { SessionEvent } from './events.ts'

const EVERY = ['agent/inbox/spliced', 'turn/start', 'session/rewound'] as const
const LAST = [
  'model/selected',
  'request/context',
  'permissions/state',
  'todo/list',
  'subagent/list',
  'usage/spent',
  'turn/end',
  'session/moved',
] as const
/** A turn's summary covers all of the turn, even if the page starts in the middle of it. */
const SINCE_LAST_TURN = ['tool/effects'] as const

export const CONTEXT_TYPES: readonly string[] = [...EVERY, ...LAST, ...SINCE_LAST_TURN]

/** Picks a page's context. `earlier` lists the events of a type that come before the page, and `placeOf` orders them. */
export function pickContext<T>(earlier: (type: string) => readonly T[], placeOf: (event: T) => number): T[] {
  const [lastTurnEnd = -1] = earlier('turn/end').slice(-1).map(placeOf)
  return [
    ...EVERY.flatMap((type) => earlier(type)),
    ...LAST.flatMap((type) => earlier(type).slice(-1)),
    ...SINCE_LAST_TURN.flatMap((type) => earlier(type).filter((event) => placeOf(event) > lastTurnEnd)),
  ].toSorted((a, b) => placeOf(a) - placeOf(b))
}

/** How to look into a stored event. Asking for its type must be cheap; parsing it need not be. */
interface EventAccess<T> {
  isOfType(stored: T, type: SessionEvent['type']): boolean
  parse(stored: T): SessionEvent | undefined
}

const isFinishChunk = (event: SessionEvent): boolean =>
  event.type === 'assistant/chunk' && event.data?.chunk?.type === 'finish'

/**
 * Leaves out request headers, and the chunks that a later message of their step repeats. In a turn that reached the
 * token limit, `finish` chunks stay: only they tell whether its last reply was cut off.
 */
export function pickShown<T>(stored: readonly T[], access: EventAccess<T>): SessionEvent[] {
  const shown: SessionEvent[] = []
  let [hasMessage, needsFinish] = [false, false]
  for (const item of stored.toReversed()) {
    const isRepeated = hasMessage && access.isOfType(item, 'assistant/chunk')
    if ((isRepeated && !needsFinish) || access.isOfType(item, 'request/header')) continue
    const event = access.parse(item)
    if (!event || (isRepeated && !isFinishChunk(event))) continue
    if (event.type === 'assistant/message' || event.type === 'step/start') hasMessage = event.type !== 'step/start'
    if (event.type === 'turn/end') needsFinish = event.data?.reason?.kind === 'max-tokens'
    shown.push(event)
  }
  return shown.toReversed()
}
