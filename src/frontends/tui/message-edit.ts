import type { WaitingMessage } from '../../protocol/client.ts'
import { holdWhileEditing } from '../../protocol/hold.ts'
import { codeOf } from '../../util/errors.ts'
import { imagesFor, withImageQuestion } from './attachments.ts'
import type { Chat } from './chat.ts'
import type { Delivery, Draft } from './input-router.ts'

export const explainInboxError = (error: unknown): unknown =>
  codeOf(error) === 'NOT_PENDING' ? 'too late: that message no longer waits' : error

/** A waiting message that is in the editor. It keeps its place in the inbox, and doesn't run until the edit ends. */
export class MessageEdit {
  /** How many of the message's own images stay with it: all, or none once they are dropped. */
  imageCount: number
  private readonly chat: Chat
  private readonly message: WaitingMessage
  /** It gives the function that ends the hold. */
  private readonly holding: Promise<() => Promise<void>>

  constructor(chat: Chat, message: WaitingMessage) {
    this.chat = chat
    this.message = message
    this.imageCount = message.imageCount
    chat.editor.text = message.text
    this.holding = holdWhileEditing(chat.session.client, message.id).catch((error: unknown) => {
      chat.showError(explainInboxError(error))
      if (chat.edit === this) void this.cancel()
      return async () => {}
    })
  }

  /** Leaves the message as it was. What was typed stays one ↑ away. */
  async cancel(): Promise<void> {
    const { chat } = this
    chat.edit = undefined
    chat.editor.addToHistory(chat.editor.text)
    chat.editor.text = ''
    await this.release()
  }

  /** Saves it in its place. With `followup`, or with other images, it is sent anew and goes last. */
  async save(draft: Draft, delivery: Delivery): Promise<void> {
    const { chat, message } = this
    const { client, state } = chat.session
    let { images = [] } = draft
    try {
      const [before, after] = await Promise.all([imagesFor(message, state.cwd), imagesFor(draft, state.cwd)])
      const hasSameImages =
        this.imageCount === message.imageCount && after.every(({ data }) => before.some((had) => had.data === data))
      if (delivery === 'prompt' && hasSameImages)
        return void (await client.editInbox({ action: 'edit', id: message.id, text: draft.text }))
      const { dropped } = await client.editInbox({ action: 'drop', ids: [message.id] })
      if (this.imageCount > 0) images = [...dropped.flatMap((unsent) => unsent.images), ...images]
      const outgoing = {
        as: message.target === 'next-step' ? delivery : 'followup',
        text: draft.text,
        images: await imagesFor({ ...draft, images }, state.cwd),
      } as const
      await withImageQuestion(chat, () => client.send(outgoing))
    } catch (error) {
      chat.showError(explainInboxError(error))
      // The old text must not run while the new one can still be mended.
      if (chat.session.pending.some(({ id }) => id === message.id) && codeOf(error) !== 'NOT_PENDING') chat.edit = this
      chat.restoreDraft({ ...draft, images })
    } finally {
      if (chat.edit !== this) await this.release()
    }
  }

  private async release(): Promise<void> {
    const release = await this.holding
    await release()
  }
}
