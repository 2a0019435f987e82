import { Input } from '@earendil-works/pi-tui/dist/components/input.js'
import { decodePrintableKey } from '@earendil-works/pi-tui/dist/keys.js'
import { CURSOR_MARKER } from '@earendil-works/pi-tui/dist/tui.js'
import { asPaste, fromStandIns, pastedIn, standInFor, toStandIns } from './pasted-text.ts'
import { fit } from './style.ts'

export const typedIn = (data: string): string => decodePrintableKey(data) ?? (/^\P{Cc}+$/u.test(data) ? data : '')

const inverse = (text: string): string => `\u001B[7m${text}\u001B[27m`
const onOneLine = (text: string): string => toStandIns(text).replaceAll('\n', standInFor)

/** A field of one line, which keeps what is pasted into it, newlines included. */
export class LineField {
  /** The text that it opened with is selected: typing replaces it, and any other key begins to edit it. */
  isSelected: boolean
  private readonly input = new Input({ prompt: '› ' })

  constructor(initial = '') {
    this.input.focused = true
    this.input.setValue(onOneLine(initial))
    this.isSelected = initial !== ''
  }

  get text(): string {
    return fromStandIns(this.input.getValue())
  }

  handleInput(data: string): void {
    const pasted = pastedIn(data)
    if (this.isSelected && (pasted ?? typedIn(data)) !== '') this.input.setValue('')
    this.isSelected = false
    this.input.handleInput(pasted === undefined ? data : asPaste(onOneLine(pasted)))
  }

  render(width: number): string[] {
    if (!this.isSelected) return this.input.render(width)
    return [`› ${inverse(fit(this.input.getValue(), width - 3))}${CURSOR_MARKER}`]
  }
}
