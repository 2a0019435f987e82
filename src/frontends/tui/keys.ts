// The one table of keys. It decides what a key does, and is what /help prints. A test holds the manual to it.
import { isKeyRelease, type KeyId, matchesKey } from '@earendil-works/pi-tui/dist/keys.js'
import type { Component, Focusable } from '@earendil-works/pi-tui/dist/tui.js'
import type { App } from './app.ts'
import type { Chat } from './chat.ts'
import { KeyActions } from './key-actions.ts'
import { DOUBLE_ESCAPE } from './panels.ts'
import { pastedIn } from './pasted-text.ts'

interface Binding {
  /** A space separates keys that are pressed one after the other. */
  readonly keys: readonly (KeyId | 'esc esc')[]
  readonly does: string
  /** At the prompt. It returns false to leave the key to the editor, which also has those with no action. */
  readonly run?: (actions: KeyActions) => unknown
  /** Whatever has the focus. It returns false to leave the key to that. */
  readonly runAnywhere?: (app: App) => unknown
}

const BINDINGS: readonly Binding[] = [
  { keys: ['enter'], does: 'send; while the agent works, steer its next step', run: (to) => to.carryOn() },
  { keys: ['tab'], does: 'complete; while the agent works, queue a turn', run: (to) => to.queueIfBusy() },
  { keys: ['alt+enter'], does: 'queue a turn of its own', run: (to) => to.queue() },
  { keys: ['ctrl+j', 'shift+enter'], does: 'start a new line, as a \\ before enter does' },
  { keys: ['esc'], does: 'stop, and get back what was not sent', run: (to) => to.escape() },
  { keys: ['esc esc'], does: 'edit an earlier prompt, and send it again', run: (to) => to.editEarlierPrompt() },
  { keys: ['up'], does: 'open the waiting messages, or else the prompt before', run: (to) => to.openInbox() },
  { keys: ['down'], does: 'go to the prompt after' },
  { keys: ['ctrl+r'], does: 'search earlier prompts, or open a question that waits', run: (to) => to.search() },
  { keys: ['ctrl+g'], does: 'edit the prompt in $VISUAL or $EDITOR', run: (to) => to.openExternalEditor() },
  { keys: ['ctrl+v'], does: 'attach the image on the clipboard', run: (to) => to.pasteImage() },
  { keys: ['ctrl+x'], does: 'drop the attached images', run: (to) => to.dropImages() },
  { keys: ['ctrl+p'], does: 'pick the model', run: (to) => to.pickModel() },
  { keys: ['ctrl+t'], does: 'go to the next effort, and round to the default', run: (to) => to.nextEffort() },
  { keys: ['shift+tab'], does: 'go to the next mode: workspace, plan, ask', run: (to) => to.nextMode() },
  { keys: ['ctrl+o'], does: 'show reasoning and results in full', runAnywhere: (app) => app.toggleFullView() },
  {
    keys: ['ctrl+l'],
    does: 'clear the screen; the scrollback stays',
    runAnywhere: ({ screen }) => screen.scrollAway(),
  },
  { keys: ['ctrl+a', 'ctrl+e'], does: 'move to the start or the end of the line' },
  { keys: ['alt+b', 'alt+f'], does: 'move a word back or forward' },
  { keys: ['ctrl+w', 'ctrl+u', 'ctrl+k'], does: "cut a word, to the line's start, or to its end" },
  { keys: ['ctrl+y'], does: 'put back what was cut' },
  { keys: ['ctrl+z'], does: 'suspend', runAnywhere: ({ screen }) => void screen.suspend() },
  {
    keys: ['ctrl+c'],
    does: 'stop, or clear the prompt; twice, quit',
    run: (to) => to.interrupt(),
    runAnywhere: ({ screen, quit }) => !screen.takesKeys && quit(),
  },
  { keys: ['ctrl+d'], does: 'quit, if the prompt is empty', run: (to) => to.quitIfEmpty() },
]

/** The keys, and what they do. */
export const keyRows = (): [keys: string, does: string][] =>
  BINDINGS.map(({ keys, does }) => [keys.join(', ').replace('up', '↑').replace('down', '↓'), does])

/** `first` is the key that has begun a sequence, if one has. */
function bindingOf(data: string, first?: KeyId): Binding | undefined {
  const matches = (key: string): boolean => {
    const [last, before] = key.split(' ').toReversed()
    return before === first && matchesKey(data, last as KeyId)
  }
  // To a plain terminal, a newline and Enter are close enough for the matcher to confuse them.
  return data === '\n' ? undefined : BINDINGS.find(({ keys }) => keys.some(matches))
}

/** Handles the keys that work whatever has the focus, and returns whether this was one. */
export function handleGlobalKey(app: App, data: string): boolean {
  const run = isKeyRelease(data) ? undefined : bindingOf(data)?.runAnywhere
  return run !== undefined && run(app) !== false
}

/** What has the focus while no panel is open: our keys first, then the editor's. */
export function keyboardFor(chat: Chat, quit: () => void): Component & Focusable {
  const actions = new KeyActions(chat, quit)
  const { editor } = chat

  function handleInput(data: string): void {
    if (data === DOUBLE_ESCAPE) return data.split('').forEach(handleInput)
    actions.beginKey()
    const pasted = pastedIn(data)
    if (pasted === undefined) {
      const run = ((actions.followsIdleEscape && bindingOf(data, 'esc')) || bindingOf(data))?.run
      if (run && run(actions) !== false) return
    } else actions.attachDropped(pasted)
    chat.questions.noteTyping()
    editor.handleInput(data)
  }

  return {
    get focused() {
      return editor.focused
    },
    set focused(isFocused) {
      editor.focused = isFocused
    },
    render: (width) => editor.render(width),
    invalidate() {},
    handleInput,
  }
}
