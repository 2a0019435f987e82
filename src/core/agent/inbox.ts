import type { Dispatcher } from '../scope/dispatcher.ts'
import { ReinsError } from '../../util/errors.ts'
import { assertMessage, type Message } from '../llm/message.ts'
import type { ClaimedMessage, InboxTarget } from '../session/events.ts'
import type { Session } from '../session/session.ts'
import type { Agent } from './agent.ts'

const TARGETS = ['next-step', 'next-turn'] as const

const isPassive = ({ source }: Message): boolean => source.kind === 'plugin' && source.isPassive === true

/**
 * Input that is not yet in an agent's history: two queues, and what a turn has claimed from them. All three are a fold
 * of the log, so no change to them can go unrecorded.
 */
export class Inbox {
  /** @internal Set by the driver while only a hold keeps it from starting a turn. */
  onRelease: (() => void) | undefined
  private readonly held = new Set<string>()
  private readonly session: Session
  private readonly events: Dispatcher
  private readonly owner: () => Agent

  /** @internal */
  constructor(session: Session, events: Dispatcher, owner: () => Agent) {
    this.session = session
    this.events = events
    this.owner = owner
  }

  /** Prompts that each get a turn of their own. */
  get nextTurn(): readonly Message[] {
    return this.session.queue('next-turn').list()
  }

  /** Input that joins the next step. It is empty unless some of it calls for a step, as held or passive input doesn't. */
  get nextStep(): readonly Message[] {
    const ready = this.readyForStep()
    return ready.every(isPassive) ? [] : ready
  }

  /** @internal Both queues whole, in the order in which they would run. */
  get all(): readonly Message[] {
    return TARGETS.flatMap((target) => this.session.queue(target).list())
  }

  /** Input that a turn has taken from the queues, and that waits for `agent/pre-step` to let it into history. */
  get claimed(): readonly ClaimedMessage[] {
    return [...this.session.claimed.values()]
  }

  /** Whether either queue has input that calls for a turn, as held or passive input doesn't. */
  get hasPending(): boolean {
    return this.isTurnReady() || this.nextStep.length > 0
  }

  /** @internal The ids of the messages that are held. */
  get holds(): ReadonlySet<string> {
    return this.held
  }

  /** @internal Whether a turn will start as soon as a hold ends. */
  get awaitsRelease(): boolean {
    return this.held.size > 0 && this.onRelease !== undefined
  }

  /** @internal Keeps a message from being claimed, with the turns and the person's messages behind it. It is not logged. */
  hold(id: string): void {
    this.held.add(id)
  }

  /** @internal */
  release(id: string): void {
    if (this.held.delete(id)) this.onRelease?.()
  }

  /** Whether a message is still pending. */
  has(id: string): boolean {
    return this.find(id) !== undefined
  }

  /** Drops a pending message. It returns false if the message is no longer pending. */
  remove(id: string): boolean {
    return this.edit(id, [])
  }

  /** Puts `message` in the place of a pending one. It returns false if that one is no longer pending. */
  replace(id: string, message: Message): boolean {
    this.assertInsertable(message, id)
    return this.edit(id, [message])
  }

  /** For drivers; everyone else calls `agent.send()`. */
  append(target: InboxTarget, message: Message): void {
    this.insert(target, Infinity, message)
  }

  /** Puts a message ahead of all that are pending in its queue. It wakes nothing. */
  prepend(target: InboxTarget, message: Message): void {
    this.insert(target, 0, message)
  }

  /** For drivers: takes all of next-step and, for a turn's first step, one of next-turn, as far as holds allow. */
  claim(turn: number, isFirstStep: boolean): Message[] {
    const takesTurn = isFirstStep && this.isTurnReady()
    const messages = [...this.takeForStep(), ...this.take('next-turn', 0, takesTurn ? 1 : 0)]
    for (const message of messages) this.events.emit('agent/inbox/claimed', { agent: this.owner(), message, turn })
    return messages
  }

  /**
   * Returns claimed messages to the front of the queues that they came from: all of them, or those that `matches`
   * accepts. The step that claimed them goes on without them. It wakes nothing.
   */
  unclaim(matches: (message: Message) => boolean = () => true): void {
    this.events.together(() => {
      for (const { target, message } of this.claimed.toReversed()) if (matches(message)) this.prepend(target, message)
    })
  }

  /**
   * Removes the matching messages that the model has not seen, whether claimed or pending, and returns them in the order
   * in which they would have run.
   *
   * @example
   * const unsent = agent.inbox.withdraw(({ source }) => source.kind === 'user')
   * agent.cancel({ kind: 'user' }, { keepInbox: true })
   */
  withdraw(matches: (message: Message) => boolean): Message[] {
    const messages = [...this.claimed.map(({ message }) => message), ...this.all].filter(matches)
    this.events.together(() => {
      this.unclaim(matches)
      for (const { id } of messages) this.remove(id)
    })
    return messages
  }

  /** For drivers, once a step's input is in history: gives up the claimed messages that were left out of it. */
  dropClaimed(): void {
    const { claimed } = this.session
    if (claimed.size > 0) this.session.append('agent/inbox/dropped', { ids: [...claimed.keys()] })
  }

  /** Discards all pending input. */
  clear(): void {
    for (const target of TARGETS) this.splice(target, 0, this.session.queue(target).length, [])
  }

  private insert(target: InboxTarget, index: number, message: Message): void {
    if (!TARGETS.includes(target)) throw new TypeError('the target must be "next-turn" or "next-step"')
    this.assertInsertable(message)
    this.splice(target, Math.min(index, this.session.queue(target).length), 0, [message])
  }

  /** Plugins' messages pass a held one, since the turn that is under way may need them. */
  private readyForStep(): readonly Message[] {
    const queue = this.session.queue('next-step').list()
    const first = this.held.size > 0 ? queue.findIndex(({ id }) => this.held.has(id)) : -1
    if (first < 0) return queue
    return queue.filter(({ id, source }, index) => index < first || (source.kind === 'plugin' && !this.held.has(id)))
  }

  private isTurnReady(): boolean {
    const [first] = this.session.queue('next-turn').slice(0, 1)
    const steps = this.session.queue('next-step')
    return first !== undefined && ![...this.held].some((id) => id === first.id || steps.indexOf(id) >= 0)
  }

  private takeForStep(): Message[] {
    if (this.held.size === 0) return this.take('next-step', 0, Infinity)
    const queue = this.session.queue('next-step')
    return this.readyForStep().flatMap(({ id }) => (this.has(id) ? this.take('next-step', queue.indexOf(id), 1) : []))
  }

  private take(target: InboxTarget, start: number, count: number): Message[] {
    const taken = this.session.queue(target).slice(start, count)
    if (taken.length > 0) {
      this.session.append('agent/inbox/spliced', { target, start, removedCount: taken.length, inserted: [] })
    }
    return taken
  }

  private edit(id: string, inserted: Message[]): boolean {
    const place = this.find(id)
    if (place && this.session.queue(place.target).slice(place.index, 1)[0] !== inserted[0]) {
      this.splice(place.target, place.index, 1, inserted)
    }
    return place !== undefined
  }

  private splice(target: InboxTarget, start: number, removedCount: number, inserted: Message[]): void {
    if (removedCount === 0 && inserted.length === 0) return
    const discarded = this.session.queue(target).slice(start, removedCount)
    const removal = removedCount > 0 && ({ removedCount, outcome: 'canceled' } as const)
    const agent = this.owner()
    this.events.together(() => {
      this.session.append('agent/inbox/spliced', { target, start, inserted, ...removal })
      for (const message of discarded) this.events.emit('agent/inbox/discarded', { agent, message })
      for (const message of inserted) this.events.emit('agent/inbox/inserted', { agent, message })
    })
  }

  private find(id: string): { target: InboxTarget; index: number } | undefined {
    for (const target of TARGETS) {
      const index = this.session.queue(target).indexOf(id)
      if (index >= 0) return { target, index }
    }
    return undefined
  }

  private assertInsertable(message: Message, replacedId?: string): void {
    assertMessage(message)
    if (message.id !== replacedId && this.has(message.id)) {
      throw new ReinsError('DUPLICATE_MESSAGE', `message ${message.id} is already in the inbox`)
    }
  }
}
