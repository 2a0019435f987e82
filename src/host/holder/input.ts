// A person's messages: how they are made, shown and changed while they wait.
import {
  type Agent,
  readImageBlock,
  currentModelOf,
  type ImageBlock,
  type InboxTarget,
  type Message,
  modelName,
  textOf,
  userMessage,
} from '../../core/index.ts'
import type {
  ImageInput,
  InboxChange,
  InboxChangeResult,
  OutgoingMessage,
  UnsentMessage,
  WaitingMessage,
} from '../../protocol/client.ts'
import { ReinsError } from '../../util/errors.ts'
import { notPending } from './holder.ts'

export const isFromPerson = ({ source }: Message): boolean => source.kind === 'user'

const imagesOf = ({ content }: Message): ImageBlock[] => content.filter((block) => block.type === 'image')

export function asUnsent(message: Message): UnsentMessage {
  return { id: message.id, text: textOf(message.content), images: imagesOf(message) }
}

export function asWaiting(target: InboxTarget, message: Message): WaitingMessage {
  const { id, text, images } = asUnsent(message)
  return { id, target, text, imageCount: images.length, isFromPerson: isFromPerson(message) }
}

export function checkImages(images: readonly ImageInput[] = []): Promise<ImageBlock[]> {
  return Promise.all(
    images.map(({ data }, index) => {
      const bytes = Buffer.from(data, 'base64')
      return readImageBlock(`number ${index + 1}`, bytes.length, () => bytes)
    }),
  )
}

/** Checks the images and, if the agent `hasModel`, refuses them unless that model would see them. */
export async function acceptImages(
  agent: Agent,
  images: readonly ImageInput[] | undefined,
  hasModel: boolean,
): Promise<ImageBlock[]> {
  if (!images?.length) return []
  const checked = await checkImages(images)
  const model = currentModelOf(agent)
  if (!hasModel || (await agent.ctx.llm.prepareCall(model)).images) return checked
  throw new ReinsError('IMAGE_NOT_SHOWN', `${modelName(model)} takes no images. If it does, start with --images`)
}

export function assertNotEmpty({ text, images = [] }: OutgoingMessage): void {
  if (text.trim() === '' && images.length === 0) throw new ReinsError('USAGE', 'the message is empty')
}

export function toMessage({ id, text }: OutgoingMessage, images: readonly ImageBlock[]): Message {
  const message = userMessage([{ type: 'text', text }, ...images])
  return id === undefined ? message : { ...message, id }
}

/** The message with new text and a new id. Its images stay. */
export const withText = (message: Message, text: string): Message =>
  userMessage([{ type: 'text', text }, ...imagesOf(message)])

export function targetOf(as: OutgoingMessage['as'], isRunning: boolean): InboxTarget {
  return as === 'steer' || as === 'inject' || (as === 'prompt' && isRunning) ? 'next-step' : 'next-turn'
}

export function findWaiting(waiting: readonly Message[], id: string): Message {
  const message = waiting.find((candidate) => candidate.id === id)
  if (!message) throw notPending(id)
  return message
}

/** Applies all of a change or, if one of its messages no longer waits, none of it. */
export function changeInbox(agent: Agent, change: InboxChange, canWake: boolean): InboxChangeResult {
  const { inbox } = agent
  const waiting = inbox.all
  if (change.action === 'edit') {
    const message = withText(findWaiting(waiting, change.id), change.text)
    inbox.replace(change.id, message)
    return { id: message.id, dropped: [] }
  }
  if (change.action === 'promote') {
    const message = findWaiting(waiting, change.id)
    inbox.remove(message.id)
    agent.send(message, 'next-step', canWake)
    return { id: message.id, dropped: [] }
  }
  const messages = [...new Set(change.ids)].map((id) => findWaiting(waiting, id))
  for (const message of messages.toReversed()) {
    inbox.remove(message.id)
    if (change.action === 'defer') inbox.prepend('next-turn', message)
  }
  return { dropped: change.action === 'drop' ? messages.map(asUnsent) : [] }
}

/** Stops the turn, a compaction and any slash command. With `unclaim`, what the turn had taken and not used goes back. */
export function stopKeepingInput(agent: Agent, unclaim: boolean): void {
  if (unclaim) agent.inbox.unclaim()
  agent.ctx.commands.cancel(agent)
  agent.cancel({ kind: 'user' }, { keepInbox: true })
}
