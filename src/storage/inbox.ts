// What a stored session's inbox holds, read without a replay.
import type { Message } from '../core/llm/message.ts'
import type { SessionEvent } from '../core/session/events.ts'
import { SessionState } from '../core/session/state.ts'
import type { ReadFilter, SessionStore } from '../core/session/store.ts'

async function splicesIn(
  store: SessionStore,
  id: string,
  prefilter?: ReadFilter['prefilter'],
): Promise<Extract<SessionEvent, { type: 'agent/inbox/spliced' }>[]> {
  const splices = []
  for await (const events of store.read(id, { types: ['agent/inbox/spliced'], prefilter, onDamage() {} }))
    for (const event of events) if (event.type === 'agent/inbox/spliced') splices.push(event)
  return splices
}

/** Whether a message has ever entered the inbox, whatever became of it. */
export async function hasMessage(store: SessionStore, id: string, messageId: string): Promise<boolean> {
  // Other messages may hold large images, and need not be parsed.
  const quoted = JSON.stringify(messageId)
  const splices = await splicesIn(store, id, (json) => json.includes(quoted))
  return splices.some(({ data }) => data.inserted.some((message) => message.id === messageId))
}

/** The messages in the inbox, in the order in which they would run. */
export async function waitingIn(store: SessionStore, id: string): Promise<Message[]> {
  const state = new SessionState()
  for (const event of await splicesIn(store, id)) state.apply(event)
  return [...state.queues['next-step'].list(), ...state.queues['next-turn'].list()]
}
