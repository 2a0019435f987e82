import type { Agent } from '../../core/index.ts'
import type { MessageHold } from '../../protocol/client.ts'
import { ReinsError } from '../../util/errors.ts'
import { notPending } from './holder.ts'

/** Far more than the editors that one person has open. */
const MAX_KEYS = 32

/** The waiting messages that people are editing. Each hold runs out unless it is renewed, since its client may die. */
export class Holds {
  private readonly agent: Agent
  private readonly onChange: () => void
  /** The timer that ends each hold, by the message's id and then by the hold's key. */
  private readonly timers = new Map<string, Map<string, NodeJS.Timeout>>()

  constructor(agent: Agent, onChange: () => void) {
    this.agent = agent
    this.onChange = onChange
    agent.ctx.on('agent/inbox/discarded', ({ message: { id } }) => {
      // The change must be complete before anything wakes, and may put the message back in another place.
      if (this.timers.has(id)) queueMicrotask(() => agent.inbox.has(id) || this.release(id))
    })
  }

  get isEmpty(): boolean {
    return this.timers.size === 0
  }

  set({ id, key, seconds }: MessageHold): void {
    if (seconds === 0) return this.end(id, key)
    if (!this.agent.inbox.has(id)) throw notPending(id)
    const byKey = this.timers.get(id) ?? new Map<string, NodeJS.Timeout>()
    if (!byKey.has(key) && byKey.size >= MAX_KEYS)
      throw new ReinsError('TOO_MANY', `message ${id} has ${MAX_KEYS} holds already`)
    clearTimeout(byKey.get(key))
    byKey.set(key, setTimeout(() => this.end(id, key), seconds * 1000).unref())
    if (this.timers.has(id)) return
    this.timers.set(id, byKey)
    this.agent.inbox.hold(id)
    this.onChange()
  }

  /** Stops the timers, and lets no message go. */
  close(): void {
    for (const byKey of this.timers.values()) byKey.forEach((timer) => clearTimeout(timer))
    this.timers.clear()
  }

  private end(id: string, key: string): void {
    const byKey = this.timers.get(id)
    clearTimeout(byKey?.get(key))
    if (byKey?.delete(key) && byKey.size === 0) this.release(id)
  }

  private release(id: string): void {
    this.timers.get(id)?.forEach((timer) => clearTimeout(timer))
    if (!this.timers.delete(id)) return
    this.agent.inbox.release(id)
    this.onChange()
  }
}
