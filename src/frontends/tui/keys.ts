import { isKeyRelease, type KeyId, matchesKey } from '@earendil-works/pi-tui/dist/keys.js'
import type { Component, Focusable } from '@earendil-works/pi-tui/dist/tui.js'
import type { LiveState } from '../../protocol/client.ts'
import type { App } from './app.ts'
import type { Chat } from './chat.ts'
import { browseInbox } from './inbox.ts'

export const KEY_HELP = `enter        send; while the agent works, steer its next step
tab          while it works, queue a turn of its own (or alt+enter)
esc          stop, and get back what was not sent
↑            pending messages, or else earlier prompts
ctrl+j       a new line (or shift+enter, or \\ then enter)
ctrl+g       edit the prompt in $EDITOR
ctrl+x       drop the images that came back with a message
ctrl+o       expand or fold reasoning and results
shift+tab    next mode
ctrl+c       stop, clear the prompt, or twice to quit (or ctrl+d)
@file        name a file, or attach an image
!command     run it yourself; the model sees its output`

const QUIT_HINT = 'ctrl+c again quits'
/** `full` is never one key away. */
const NEXT_MODE = { workspace: 'plan', plan: 'ask', ask: 'workspace', full: 'workspace' } as const

/** Returns false to leave the key to the editor. */
type Action = () => unknown

function actionsFor(chat: Chat, quit: () => void): [KeyId, Action][] {
  const { editor, screen, session } = chat
  const isEmpty = (): boolean => editor.getText() === ''
  /** The mode that was last asked for, until the session has answered. A second press may come sooner than that. */
  let requestedMode: LiveState['mode'] | undefined

  function queue(): void {
    const text = editor.getExpandedText().trim()
    editor.setText('')
    chat.submit(text, 'followup')
  }

  function carryOn(): boolean {
    if (!isEmpty() || chat.images.length > 0) return false
    if (!chat.isBusy && (session.pending.length > 0 || session.state.isUnfinished))
      chat.attempt(session.client.carryOn())
    return true
  }

  async function nextMode(): Promise<void> {
    const mode = (requestedMode = NEXT_MODE[requestedMode ?? session.state.mode])
    await session.client.configure({ mode }).finally(() => {
      if (requestedMode === mode) requestedMode = undefined
    })
  }

  async function openExternalEditor(): Promise<void> {
    const { editInExternalEditor } = await import('./external-editor.ts')
    await screen.runProgram(async () => editor.setText(await editInExternalEditor(editor.getExpandedText())))
  }

  function interrupt(): void {
    if (chat.isBusy) return chat.stop()
    if (isEmpty() && chat.hint === QUIT_HINT) return quit()
    // The text stays one ↑ away, in case the key was a mistake.
    editor.addToHistory(chat.takeDraft().text)
    chat.hint = QUIT_HINT
  }

  return [
    ['ctrl+c', interrupt],
    ['ctrl+d', () => isEmpty() && quit()],
    ['escape', () => !editor.isShowingAutocomplete() && chat.isBusy && chat.stop()],
    ['enter', carryOn],
    ['alt+enter', queue],
    [
      'tab',
      () =>
        !editor.isShowingAutocomplete() && chat.isBusy && !/(^\/|(?<![\w.])@)\S*$/.test(editor.getText()) && queue(),
    ],
    ['up', () => isEmpty() && session.pending.length > 0 && browseInbox(chat)],
    ['shift+tab', () => chat.attempt(nextMode())],
    ['ctrl+g', () => chat.attempt(openExternalEditor())],
    ['ctrl+r', () => chat.questions.openNow()],
    ['ctrl+x', () => (chat.images = [])],
  ]
}

/** Handles the keys that work whatever has the focus, and returns whether this was one. */
export function handleGlobalKey({ screen, chat, quit }: App, data: string): boolean {
  if (isKeyRelease(data)) return false
  if (matchesKey(data, 'ctrl+z')) void screen.suspend()
  else if (matchesKey(data, 'ctrl+c') && !screen.takesKeys) quit()
  else if (matchesKey(data, 'ctrl+l')) screen.scrollAway()
  else if (chat && matchesKey(data, 'ctrl+o')) chat.attempt(chat.app.toggleFullView(chat))
  else return false
  return true
}

/** What has the focus while no panel is open: our keys first, then the editor's. */
export function keyboardFor(chat: Chat, quit: () => void): Component & Focusable {
  const actions = actionsFor(chat, quit)
  const { editor } = chat
  return {
    get focused() {
      return editor.focused
    },
    set focused(isFocused) {
      editor.focused = isFocused
    },
    render: (width) => editor.render(width),
    invalidate() {},
    handleInput(data) {
      const [key, action] = actions.find(([id]) => matchesKey(data, id)) ?? []
      if (key !== 'ctrl+c') chat.hint = undefined
      // To a plain terminal, a newline and Enter are close enough for the matcher to confuse them.
      if (data !== '\n' && action && action() !== false) return
      chat.questions.noteTyping()
      editor.handleInput(data)
    },
  }
}
