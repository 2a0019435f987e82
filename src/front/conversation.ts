import type { Context } from '@deepseek-ai/cordis'
import type { Agent, AgentHandle } from '../agent/agent.ts'
import { launch, type ModelChoice, type SessionChoice } from '../app/launch.ts'
import { ReinsError } from '../kernel/errors.ts'
import { type ImageBlock, type Message, textOf, userMessage } from '../llm/message.ts'
import { currentModelOf, modelName } from '../providers/selection.ts'
import type { InboxTarget, SessionEvent } from '../session/events.ts'
import { Layout } from '../store/layout.ts'
import { Transcript } from '../transcript/reducer.ts'

export interface Pending {
  readonly target: InboxTarget
  readonly message: Message
}

const isFromPerson = ({ source }: Message): boolean => source.kind === 'user'

/** An agent as a front end holds it: with its transcript, and the things that a person can do to its input. */
export class Conversation {
  readonly agent: Agent
  readonly transcript = new Transcript()
  /** Of its log, unless sessions are kept elsewhere. */
  readonly path: string | undefined
  private readonly home: string
  private readonly handle: AgentHandle
  /** Input that has left the inbox and is not yet in history. A cancel just then would lose it. */
  private readonly claimed = new Map<string, Message>()

  private constructor(handle: AgentHandle, home: string) {
    this.handle = handle
    this.agent = handle.agent
    this.home = home
    this.path = new Layout(home).find(handle.agent.id)
  }

  static async open(ctx: Context, home: string, session: SessionChoice, choice: ModelChoice): Promise<Conversation> {
    const conversation = new Conversation(await launch(ctx, session, choice), home)
    await conversation.follow()
    return conversation
  }

  /** The person's own messages that wait, in the order in which they would run. */
  get pending(): Pending[] {
    const { nextStep, nextTurn } = this.agent.inbox
    const of = (target: InboxTarget, messages: readonly Message[]): Pending[] =>
      messages.filter(isFromPerson).map((message) => ({ target, message }))
    return [...of('next-step', nextStep), ...of('next-turn', nextTurn)]
  }

  /** Makes a prompt, and refuses one with images that the model would not see. */
  async compose(text: string, images: readonly ImageBlock[] = []): Promise<Message> {
    const model = currentModelOf(this.agent)
    if (images.length > 0 && !(await this.agent.ctx.llm.prepareCall(model)).images) {
      throw new ReinsError('IMAGE_NOT_SHOWN', `${modelName(model)} takes no images. If it does, start with --images`)
    }
    return userMessage([{ type: 'text', text }, ...images])
  }

  /** Cancels the turn, and returns the text of what the person sent that the model has not seen. */
  stop(): string[] {
    const { agent } = this
    const waiting = this.pending.map(({ message }) => message)
    const unsent = [...this.claimed.values(), ...waiting]
    this.claimed.clear()
    for (const { id } of waiting) agent.inbox.remove(id)
    agent.cancel({ kind: 'user' }, { keepInbox: true })
    return unsent.map(({ content }) => textOf(content))
  }

  /** Lets a queued message join the next step, instead of waiting for a turn of its own. */
  promote({ message }: Pending): void {
    if (this.agent.inbox.remove(message.id)) this.agent.steer(message)
  }

  /** Pending input stays in the log. A session in which nothing happened is not kept. */
  async close(): Promise<{ isKept: boolean }> {
    const { agent, path, claimed } = this
    for (const message of [...claimed.values()].toReversed()) agent.inbox.prepend('next-turn', message)
    const isEmpty = agent.session.lastTurn === 0 && !agent.inbox.hasPending
    await this.handle.dispose({ keepInbox: true })
    if (isEmpty && path) await (await import('../archive/delete.ts')).deleteSession(this.home, path)
    return { isKept: !isEmpty && path !== undefined }
  }

  private async follow(): Promise<void> {
    const { agent, transcript, claimed, path } = this
    let early: SessionEvent[] | undefined = []
    agent.ctx.on('session/event', (_session, event) => {
      if (early) early.push(event)
      else transcript.apply(event)
      if (event.type === 'user/message') claimed.delete(event.data.id)
      if (event.type === 'turn/end' || event.type === 'request/body') claimed.clear()
    })
    agent.ctx.on('tools/output', ({ callId }, text) => transcript.addOutput(callId, text))
    agent.ctx.on(
      'agent/inbox/claimed',
      ({ message }) => void (isFromPerson(message) && claimed.set(message.id, message)),
    )
    agent.ctx.on('agent/inbox/inserted', ({ message }) => void claimed.delete(message.id))

    if (path && agent.session.lastTurn > 0) {
      const [{ watchLog }] = await Promise.all([import('../archive/watch.ts'), agent.session.flush()])
      const damage = ({ message }: Error): void => transcript.add({ kind: 'notice', text: message, isProblem: true })
      await watchLog(path, { begin() {}, event: (event) => transcript.apply(event), damage })
    }
    for (const event of early) transcript.apply(event)
    early = undefined
  }
}
