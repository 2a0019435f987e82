// What a session's log says of it, read without its lease.
import type { InboxTarget, Message, Selection, SessionEvents, SessionStore, SnapshotService } from '../../core/index.ts'
import type { SessionInfo } from '../../core/session/store.ts'
import type { LiveState } from '../../protocol/client.ts'
import { Transcript } from '../../protocol/transcript/reducer.ts'
import { stated } from '../../util/values.ts'
import { asWaiting } from '../holder/input.ts'
import type { PromptedTurn } from './types.ts'

/** The state of a session that nobody holds, or whose holder serves no clients. Its mode is the one that was logged. */
export async function storedState(store: SessionStore, info: SessionInfo): Promise<LiveState> {
  const { header, context, events } = await store.page(info.id, 1)
  const latest: Partial<SessionEvents> = {}
  const queues: Record<InboxTarget, Message[]> = { 'next-step': [], 'next-turn': [] }
  let isUnfinished = false
  for (const event of [...context, ...events]) {
    Object.assign(latest, { [event.type]: event.data })
    if (event.type === 'agent/inbox/spliced') {
      const { target, start, removedCount = 0, inserted } = event.data
      queues[target].splice(start, removedCount, ...inserted)
    }
    if (event.type === 'step/start') isUnfinished = true
    if (event.type === 'turn/end') isUnfinished &&= event.data.reason.kind !== 'completed'
    if (event.type === 'session/rewound') isUnfinished = event.data.unfinished === true
  }
  const inbox = (['next-step', 'next-turn'] as const).flatMap((target) =>
    queues[target].map((message) => asWaiting(target, message)),
  )
  const isRunning = info.isHeld && info.isTurnOpen
  const selected = latest['model/selected']
  // A stand-in serves only until the end of its turn.
  const own: Selection | undefined = selected?.standsInFor ?? selected?.selection ?? latest['request/context']
  return {
    holder: info.isHeld ? 'elsewhere' : 'nobody',
    status: isRunning ? 'running' : 'idle',
    isBusy: isRunning,
    cwd: header.cwd,
    title: info.title,
    mode: latest['permissions/state']?.mode ?? 'workspace',
    inbox,
    isUnfinished,
    isEmpty: !latest['turn/start'] && !latest['subagent/list'] && inbox.length === 0,
    jobs: [],
    asks: [],
    warnings: [],
    ...stated({
      isLimited: info.isHeld || undefined,
      model: isRunning ? (selected?.selection ?? own) : own,
      standsInFor: isRunning ? selected?.standsInFor : undefined,
      contextWindow: latest['request/context']?.contextWindow,
    }),
  }
}

export async function changesIn(
  store: SessionStore,
  id: string,
  snapshots: SnapshotService,
  turn?: number,
): Promise<string> {
  const { cwd } = await store.header(id)
  for await (const events of store.read(id, { types: ['workspace/snapshot'] })) {
    for (const event of events) {
      if (event.type === 'workspace/snapshot' && (turn === undefined || event.data.turn === turn))
        return snapshots.diff(cwd, event.data, turn === undefined ? 'now' : 'end')
    }
  }
  return ''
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
