// What a session's log says of it, read without its lease.
import type { Selection, SessionEvents, SessionStore, SnapshotRef, SnapshotService } from '../../core/index.ts'
import { workspaceOf } from '../../core/session/move.ts'
import { SessionState } from '../../core/session/state.ts'
import type { SessionInfo } from '../../core/session/store.ts'
import type { LiveState } from '../../protocol/client.ts'
import { Transcript } from '../../protocol/transcript/reducer.ts'
import { stated } from '../../util/values.ts'
import { WaitingList } from '../holder/waiting-list.ts'
import type { PromptedTurn } from './types.ts'

/** A page has only the end of the conversation, to which these can't be applied. */
const HISTORY_EVENTS = new Set(['user/message', 'assistant/message', 'tool/result', 'history/spliced'])

/** The state of a session that nobody holds, or whose holder serves no clients. Its mode is the one that was logged. */
export async function storedState(store: SessionStore, info: SessionInfo): Promise<LiveState> {
  const { header, context, events } = await store.page(info.id, 1)
  const state = new SessionState()
  for (const event of [...context, ...events]) if (!HISTORY_EVENTS.has(event.type)) state.apply(event)
  const { isUnfinished, lastTurn, requestContext } = state.marks
  const latest = state.marks.latest as Partial<SessionEvents>
  const inbox = new WaitingList((target) => state.queues[target].list()).messages
  const isRunning = info.isHeld && info.isTurnOpen
  const selected = latest['model/selected']
  // A stand-in serves only until the end of its turn.
  const own: Selection | undefined = selected?.standsInFor ?? selected?.selection ?? requestContext
  return {
    holder: info.isHeld ? 'elsewhere' : 'nobody',
    status: isRunning ? 'running' : 'idle',
    isBusy: isRunning,
    cwd: latest['session/moved']?.to ?? header.cwd,
    title: info.title,
    mode: latest['permissions/state']?.mode ?? 'workspace',
    inbox,
    isUnfinished,
    isEmpty: lastTurn === 0 && !latest['subagent/list'] && inbox.length === 0,
    jobs: [],
    asks: [],
    warnings: [],
    ...stated({
      isLimited: info.isHeld || undefined,
      model: isRunning ? (selected?.selection ?? own) : own,
      standsInFor: isRunning ? selected?.standsInFor : undefined,
      contextWindow: requestContext?.contextWindow,
    }),
  }
}

export async function changesIn(
  store: SessionStore,
  id: string,
  snapshots: SnapshotService,
  turn?: number,
): Promise<string> {
  const cwd = await workspaceOf(store, id)
  // The diff starts after the reading has ended. Returned from within that loop, its failure would go unhandled.
  const snapshot = await firstSnapshot(store, id, turn)
  return snapshot ? snapshots.diff(cwd, snapshot, turn === undefined ? 'now' : 'end') : ''
}

async function firstSnapshot(store: SessionStore, id: string, turn?: number): Promise<SnapshotRef | undefined> {
  for await (const events of store.read(id, { types: ['workspace/snapshot'] }))
    for (const { type, data } of events)
      if (type === 'workspace/snapshot' && (turn === undefined || data.turn === turn)) return data
  return undefined
}

export async function promptedTurnsIn(store: SessionStore, id: string): Promise<PromptedTurn[]> {
  const transcript = new Transcript()
  await store.scan(id, (event) => void transcript.apply(event), { onDamage() {} })
  const turns: PromptedTurn[] = []
  let unprompted: Omit<PromptedTurn, 'prompt'> | undefined
  for (const item of transcript.items) {
    if (item.kind === 'turn') unprompted = { turn: item.turn, time: item.time }
    if (item.kind !== 'input' || item.plugin || !unprompted) continue
    turns.push({ ...unprompted, prompt: item.text })
    unprompted = undefined
  }
  return turns.toReversed()
}
