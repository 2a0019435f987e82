import type { Mode, SessionStore, TurnEndReason } from 'reins'

/** What a drive must know of a session's log before it opens the session. */
export interface Past {
  /** `cut-short`: its holder died or handed over. `stopped`: a person, a budget or an error ended it. */
  readonly lastTurn: 'none' | 'completed' | 'cut-short' | 'stopped'
  readonly mode?: Mode
}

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
  for await (const events of store.read(id, { types: ['turn/start', 'turn/end', 'permissions/state'] }))
    for (const event of events) {
      if (event.type === 'turn/start') lastTurn = 'cut-short'
      if (event.type === 'turn/end') lastTurn = endOf(event.data.reason)
      if (event.type === 'permissions/state') mode = event.data.mode
    }
  return { lastTurn, mode }
}
