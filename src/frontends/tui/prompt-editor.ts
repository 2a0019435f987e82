import type { AutocompleteProvider } from '@earendil-works/pi-tui/dist/autocomplete.js'
import { Editor, type EditorTheme } from '@earendil-works/pi-tui/dist/components/editor.js'
import { asPaste, fromStandIns, pastedIn, standInFor, toStandIns } from './pasted-text.ts'
import type { Screen } from './screen.ts'
import { bold, cyan, dim } from './style.ts'

const THEME: EditorTheme = {
  borderColor: dim,
  selectList: {
    selectedPrefix: cyan,
    selectedText: (text) => cyan(bold(text)),
    description: dim,
    scrollInfo: dim,
    noMatch: dim,
  },
}
const MAX_INLINE_PASTE = 1000

/**
 * One line is trimmed. Several stay as they are, since the indentation of the first belongs with that of the rest. So
 * does a line with a tab: it was pasted, and a tab at its end may stand for an empty cell.
 */
export function tidy(text: string): string {
  const trimmed = text.trim()
  if (trimmed.includes('\n')) return text
  return trimmed !== '' && text.includes('\t') ? text.replaceAll(/^\n+|\n+$/g, '') : trimmed
}

/** The editor for prompts. Whatever text goes in comes out unchanged, tabs and control characters included. */
export class PromptEditor {
  onSubmit: (text: string) => void = () => {}
  private readonly editor: Editor
  /** The library trims what it submits, so this is the text before the key that is being handled. */
  private beforeKey = ''

  constructor(screen: Screen, completions: AutocompleteProvider) {
    this.editor = new Editor(screen, THEME, { paddingX: 2, autocompleteMaxVisible: 8 })
    this.editor.setAutocompleteProvider(completions)
    // The two differ if Enter has also completed a command's name.
    this.editor.onSubmit = (text) =>
      this.onSubmit(tidy(fromStandIns(this.beforeKey.trim() === text ? this.beforeKey : text)))
  }

  get focused(): boolean {
    return this.editor.focused
  }

  set focused(isFocused: boolean) {
    this.editor.focused = isFocused
  }

  /** With long pastes in full. */
  get text(): string {
    return fromStandIns(this.editor.getExpandedText())
  }

  set text(text: string) {
    this.editor.setText(toStandIns(text))
  }

  get isEmpty(): boolean {
    return this.editor.getText() === ''
  }

  get isCompleting(): boolean {
    return this.editor.isShowingAutocomplete()
  }

  addToHistory(text: string): void {
    // The library would trim the entry.
    if (text.trim() !== '') this.editor.addToHistory(toStandIns(text).replaceAll(/^\s|\s$/g, standInFor))
  }

  handleInput(data: string): void {
    const pasted = pastedIn(data)
    if (pasted === undefined) {
      this.beforeKey = this.editor.getExpandedText()
      return this.editor.handleInput(data)
    }
    const text = toStandIns(pasted)
    // The library's paste folds a long text into a marker, but also puts a space before what looks like a path.
    if (text.length <= MAX_INLINE_PASTE && !text.includes('\n')) this.editor.insertTextAtCursor(text)
    else this.editor.handleInput(asPaste(text))
  }

  render(width: number): string[] {
    return this.editor.render(width)
  }
}
