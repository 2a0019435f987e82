// Every key of the chat, once. The handlers, `/help` and the manual all go by this table.

export const KEYS = {
  send: { keys: 'Enter', does: 'Send, or steer an agent that is at work' },
  queue: { keys: 'Alt+Enter', does: 'Queue a turn of its own' },
  newLine: { keys: 'Shift+Enter', does: 'Start a new line' },
  complete: { keys: 'Tab', does: 'Complete a command' },
  up: { keys: '↑', does: 'In the empty editor, go to what waits for an answer, or else recall an earlier prompt' },
  down: { keys: '↓', does: 'Recall a later prompt' },
  search: { keys: 'Ctrl+R', does: 'In the editor, search earlier prompts' },
  stop: { keys: 'Esc', does: 'Close a list or an edit, or else stop the work and get back what was not sent' },
  editEarlier: { keys: 'Esc Esc', does: 'Edit an earlier prompt, with or without the files going back' },
  model: { keys: 'Alt+P', does: 'Choose the model' },
  effort: { keys: 'Alt+T', does: 'Go to the next effort' },
  sessions: { keys: 'Ctrl+K', does: 'Search the sessions (⌘K on a Mac)' },
} as const

export type KeyAction = keyof typeof KEYS

type Pressed = Record<'key' | 'code', string> & Record<'ctrlKey' | 'altKey' | 'shiftKey' | 'metaKey', boolean>

const NAMES: Record<string, string> = { Escape: 'Esc', ArrowUp: '↑', ArrowDown: '↓' }

export function actionOf({ key, code, ctrlKey, altKey, shiftKey, metaKey }: Pressed): KeyAction | undefined {
  // Option on a Mac, or a layout in another script, gives another character, so the key's place names it then.
  const letter = /^[a-z]$/i.test(key) ? key.toUpperCase() : /^Key(.)$/.exec(code)?.[1]
  const name = [ctrlKey && 'Ctrl', metaKey && 'Meta', altKey && 'Alt', shiftKey && 'Shift', NAMES[key] ?? letter ?? key]
  const keys = name.filter(Boolean).join('+')
  if (keys === 'Ctrl+Enter' || keys === 'Meta+Enter') return 'send'
  return (Object.keys(KEYS) as KeyAction[]).find((action) => KEYS[action].keys === keys)
}
