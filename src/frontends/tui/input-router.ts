import type { ImageInput } from '../../protocol/client.ts'
import { commandIn, isQuiet } from '../../protocol/commands.ts'
import { codeOf, ReinsError } from '../../util/errors.ts'
import { SerialQueue } from '../../util/serial.ts'
import type { App } from './app.ts'
import { imagesFor, withImageQuestion } from './attachments.ts'
import type { Chat } from './chat.ts'
import { allCommands, type OwnAction, terminalCommandFor } from './commands.ts'
import { settleParkedInput } from './inbox.ts'

/** What the editor holds. */
export interface Draft {
  readonly text: string
  readonly images?: readonly ImageInput[]
}

/** While the agent works, `prompt` steers it and `followup` waits for a turn of its own. */
export type Delivery = 'prompt' | 'followup'

/**
 * Takes what the person enters to where it belongs: the agent, a command or their shell. Input goes in the order in
 * which it was typed, so a prompt that follows `/new` reaches the new session.
 */
export class InputRouter {
  /** Whether one of the terminal's own commands is running. Esc can't stop those. */
  isRunningCommand = false
  private readonly app: App
  private readonly queue = new SerialQueue()
  private unanswered = 0
  private hasKeyAction = false

  constructor(app: App) {
    this.app = app
  }

  /** Whether a prompt or a command is on its way, and the session's state may not show it yet. */
  get isSending(): boolean {
    return this.unanswered > 0 || (!this.queue.isIdle && !this.isRunningCommand)
  }

  /** What can't be sent goes back to the editor. */
  submit(draft: Draft, delivery: Delivery): void {
    this.enqueue((chat) => this.route(chat, draft, delivery).catch((error: unknown) => this.refuse(draft, error)))
  }

  /** Runs what a key opens, as one of the terminal's own commands would run. A second press meanwhile does nothing. */
  run(action: OwnAction): void {
    if (this.hasKeyAction) return
    this.hasKeyAction = true
    this.enqueue((chat) => this.runOwn(chat, action).finally(() => (this.hasKeyAction = false)))
  }

  /** Stops the agent, and puts what the model has not seen back in the editor. */
  stop(): void {
    this.enqueue(async (chat) => chat.restoreDraft(...(await chat.session.client.cancel()).unsent))
  }

  /** Runs a job after the input that came before it. */
  enqueue(job: (chat: Chat) => Promise<void>): void {
    const { app } = this
    this.queue
      .run(() => app.chat && job(app.chat))
      .catch((error: unknown) => app.chat?.showError(error))
      .finally(() => app.screen.requestRender())
  }

  /** The client keeps its actions in order, so the queue need not wait for one that may take long. */
  private track(action: Promise<unknown>): void {
    this.unanswered++
    action
      .catch((error: unknown) => this.app.chat?.showError(codeOf(error) === 'CANCELLED' ? 'cancelled' : error))
      .finally(() => {
        this.unanswered--
        this.app.screen.requestRender()
      })
  }

  private refuse(draft: Draft, error: unknown): void {
    this.app.chat?.showError(error)
    this.app.chat?.restoreDraft(draft)
  }

  private async route(chat: Chat, draft: Draft, delivery: Delivery): Promise<void> {
    const { session } = chat
    const { text, images } = draft
    // A plugin may have added the command since the list was read.
    if (text.startsWith('/') && !terminalCommandFor(session, text)) await session.refreshCommands()
    const command = text.startsWith('!') ? '!' : commandIn(allCommands(session), text)
    if (!command) return this.sendPrompt(chat, draft, delivery)
    if (delivery === 'followup' && session.state.status === 'running')
      throw new ReinsError('USAGE', "a command can't be queued. Enter runs it now")
    const own = terminalCommandFor(session, text)
    if (command !== '!' && !own && !isQuiet(command)) return this.sendCommand(chat, draft)

    // These send the agent no message, so the images wait for the next prompt.
    chat.restoreDraft({ text: '', images })
    if (command === '!') return this.track(chat.runShell(text.slice(1).trim()))
    chat.notify(text)
    if (!own) return this.track(this.runCommand(chat, text, []))
    return this.runOwn(chat, own)
  }

  private async runOwn(chat: Chat, action: OwnAction): Promise<void> {
    this.isRunningCommand = true
    try {
      const output = await action(chat)
      if (output) chat.show({ kind: 'remark', text: output })
    } catch (error) {
      this.app.chat?.showError(error)
    } finally {
      this.isRunningCommand = false
    }
  }

  private async sendPrompt(chat: Chat, draft: Draft, delivery: Delivery): Promise<void> {
    const { client, state } = chat.session
    const images = await imagesFor(draft, state.cwd)
    const place = this.unanswered > 0 ? 'last' : await settleParkedInput(chat, { canGoFirst: true })
    if (!place) return chat.restoreDraft(draft)
    const sending = withImageQuestion(chat, () =>
      client.send({ as: place === 'first' ? 'first' : delivery, text: draft.text, images }),
    )
    this.track(sending.catch((error: unknown) => this.refuse(draft, error)))
  }

  /** For a command that may send the agent a message, as `/plan TEXT` does. */
  private async sendCommand(chat: Chat, draft: Draft): Promise<void> {
    const images = await imagesFor(draft, chat.session.state.cwd)
    if (this.unanswered === 0 && !(await settleParkedInput(chat, { canGoFirst: false })))
      return chat.restoreDraft(draft)
    chat.notify(draft.text)
    this.track(this.runCommand(chat, draft.text, images))
  }

  private async runCommand(chat: Chat, line: string, images: readonly ImageInput[]): Promise<void> {
    const { session } = chat
    const running = withImageQuestion(chat, () => session.client.runCommand(line, { images }))
    const { output, hasUnusedImages } = await running.catch((error: unknown) => {
      chat.onCommandFailed(line, error)
      chat.restoreDraft({ text: '', images })
      throw error
    })
    if (output) chat.show({ kind: 'remark', text: output })
    if (hasUnusedImages) chat.restoreDraft({ text: '', images })
    void session.refreshCommands()
  }
}
