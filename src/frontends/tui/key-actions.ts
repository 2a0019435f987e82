import type { SessionSettings } from '../../protocol/client.ts'
import { EFFORTS, type Mode } from '../../protocol/display.ts'
import { droppedImages, readImages } from './attachments.ts'
import type { Chat } from './chat.ts'
import { browseInbox } from './inbox.ts'
import { searchHistory } from './history-search.ts'
import { tidy } from './prompt-editor.ts'

const QUIT_HINT = 'ctrl+c again quits'
const EDIT_HINT = 'esc again edits a prompt'
const SECOND_ESCAPE_MS = 2000
/** `full` is never one key away. */
const NEXT_MODE = { workspace: 'plan', plan: 'ask', ask: 'workspace', full: 'workspace' } as const
const EFFORT_CYCLE: readonly string[] = ['default', ...EFFORTS]

/** What the keys do at the prompt. A method that returns false leaves its key to the editor. */
export class KeyActions {
  private readonly chat: Chat
  private readonly quit: () => void
  /** The hint that showed when the present key came. A second press counts only while the first one's hint shows. */
  private shownHint: string | undefined
  private hintTimer: NodeJS.Timeout | undefined
  /** What was asked for, until the session has answered. A second press may come sooner than that. */
  private requested: { readonly mode?: Mode; readonly effort?: string } = {}

  constructor(chat: Chat, quit: () => void) {
    this.chat = chat
    this.quit = quit
  }

  /** Whether the key before was an Esc that had nothing to stop or close. */
  get followsIdleEscape(): boolean {
    return this.shownHint === EDIT_HINT && !this.chat.isBusy
  }

  beginKey(): void {
    clearTimeout(this.hintTimer)
    this.shownHint = this.chat.hint
    this.chat.hint = undefined
  }

  carryOn(): boolean {
    const { chat } = this
    const { session } = chat
    if (!chat.editor.isEmpty || chat.hasImages) return false
    if (!chat.isBusy && !chat.edit && (session.pending.length > 0 || session.state.isUnfinished))
      chat.attempt(session.client.carryOn())
    return true
  }

  queue(): void {
    const { editor } = this.chat
    const text = tidy(editor.text)
    editor.text = ''
    this.chat.submit(text, 'followup')
  }

  queueIfBusy(): false | void {
    const { editor, isBusy } = this.chat
    return isBusy && !editor.isCompleting && !/(^\/|(?<![\w.])@)\S*$/.test(editor.text) && this.queue()
  }

  escape(): false | void {
    const { chat } = this
    if (chat.editor.isCompleting) return false
    if (chat.edit) return chat.attempt(chat.edit.cancel())
    if (chat.isBusy) return chat.stop()
    if (chat.session.state.isEmpty) return undefined
    chat.hint = EDIT_HINT
    this.hintTimer = setTimeout(() => {
      chat.hint = undefined
      chat.screen.requestRender()
    }, SECOND_ESCAPE_MS).unref()
    return undefined
  }

  editEarlierPrompt(): void {
    this.chat.app.inputRouter.run(async (chat) => (await import('./rewind.ts')).editPrompt(chat, ''))
  }

  openInbox(): false | void {
    const { chat } = this
    return chat.editor.isEmpty && !chat.edit && chat.session.pending.length > 0 && chat.attempt(browseInbox(chat))
  }

  /** The line above the editor says so whenever this key would open a question. */
  search(): void {
    const { chat } = this
    if (chat.questions.isBehindDraft) chat.questions.openNow()
    else chat.attempt(searchHistory(chat))
  }

  openExternalEditor(): void {
    const { editor, screen } = this.chat
    this.chat.attempt(
      import('./external-editor.ts').then(({ editInExternalEditor }) =>
        screen.runProgram(async () => (editor.text = await editInExternalEditor(editor.text))),
      ),
    )
  }

  pasteImage(): void {
    this.chat.attach(async () => [await (await import('./clipboard.ts')).readClipboardImage()])
  }

  /** A file that is dropped on a terminal arrives as a paste of its path. In a `!command` it is only an argument. */
  attachDropped(pasted: string): void {
    const { chat } = this
    const paths = chat.editor.text.startsWith('!') ? [] : droppedImages(pasted, chat.session.state.cwd)
    if (paths.length > 0) chat.attach(() => readImages(paths))
  }

  dropImages(): void {
    const { chat } = this
    chat.images = []
    if (chat.edit) chat.edit.imageCount = 0
  }

  pickModel(): void {
    this.chat.app.inputRouter.run(async (chat) => (await import('./model-picker.ts')).switchModel(chat))
  }

  nextEffort(): void {
    const effort = this.requested.effort ?? this.chat.session.state.model?.reasoningEffort ?? 'default'
    this.configure({ effort: EFFORT_CYCLE[(EFFORT_CYCLE.indexOf(effort) + 1) % EFFORT_CYCLE.length] })
  }

  nextMode(): void {
    this.configure({ mode: NEXT_MODE[this.requested.mode ?? this.chat.session.state.mode] })
  }

  interrupt(): void {
    const { chat } = this
    if (chat.edit) return chat.attempt(chat.edit.cancel())
    if (chat.isBusy) return chat.stop()
    if (chat.editor.isEmpty && this.shownHint === QUIT_HINT) return this.quit()
    // The text stays one ↑ away, in case the key was a mistake.
    chat.editor.addToHistory(chat.takeDraft().text)
    chat.hint = QUIT_HINT
  }

  quitIfEmpty(): false | void {
    return this.chat.editor.isEmpty && this.quit()
  }

  private configure(settings: SessionSettings & KeyActions['requested']): void {
    const requested = (this.requested = { ...this.requested, ...settings })
    this.chat.attempt(
      this.chat.session.client.configure(settings).finally(() => {
        if (this.requested === requested) this.requested = {}
      }),
    )
  }
}
