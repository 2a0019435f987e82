import type { Mode, SessionStore, TurnEndReason, WaitingMessage } from 'reins'

/** What a drive must know of a session's log before it opens the session. */
export interface Past {
  /** `cut-short`: its holder died or handed over. `stopped`: a person, a budget or an error ended it. */
  readonly lastTurn: 'none' | 'completed' | 'cut-short' | 'stopped'
  /** The ids of the messages that came after the last turn, as during a `setup`. */
  readonly lateInput: ReadonlySet<string>
  readonly mode?: Mode
}

const EVENTS = ['turn/start', 'turn/end', 'agent/inbox/spliced', 'permissions/state'] as const

function endOf(reason: TurnEndReason): Past['lastTurn'] {
  if (reason.kind === 'aborted') return reason.reason.kind === 'disposed' ? 'cut-short' : 'stopped'
  if (reason.kind === 'interrupted') return 'cut-short'
  return reason.kind === 'completed' ? 'completed' : 'stopped'
}

/** It gives undefined if the session has no log yet. */
export async function pastOf(store: SessionStore, id: string): Promise<Past | undefined> {
  if (!(await store.info(id))) return undefined
  let lastTurn: Past['lastTurn'] = 'none'
  let mode: Mode | undefined
  const lateInput = new Set<string>()
  for await (const events of store.read(id, { types: EVENTS }))
    for (const event of events) {
      if (event.type === 'turn/start') lastTurn = 'cut-short'
      if (event.type === 'turn/end') {
        lastTurn = endOf(event.data.reason)
        lateInput.clear()
      }
      if (event.type === 'agent/inbox/spliced') for (const message of event.data.inserted) lateInput.add(message.id)
      if (event.type === 'permissions/state') mode = event.data.mode
    }
  return { lastTurn, lateInput, mode }
}

/** Whether the last holder would have gone on, had it stayed. What a stopped turn left in the inbox stays there. */
export function hasWorkLeft({ lastTurn, lateInput }: Past, inbox: readonly WaitingMessage[]): boolean {
  const isDue = ({ id, target, isFromPerson }: WaitingMessage): boolean =>
    (target === 'next-turn' || isFromPerson) && (lastTurn !== 'stopped' || lateInput.has(id))
  return lastTurn === 'cut-short' || inbox.some(isDue)
}
