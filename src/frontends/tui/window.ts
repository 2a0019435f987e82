import { printable } from '../../util/printable.ts'
import { oneLine } from '../../util/text.ts'

const [REPORT_FOCUS, STOP_REPORTS] = ['\u001B[?1004h', '\u001B[?1004l']
const [FOCUS_IN, FOCUS_OUT] = ['\u001B[I', '\u001B[O']
const [PUSH_TITLE, POP_TITLE] = ['\u001B[22;0t', '\u001B[23;0t']
const MAX_TITLE = 100

const titled = (text: string): string => `\u001B]0;${text}\u0007`

/** The window or tab that the terminal is in: its title, and whether the person is at it. */
export class TerminalWindow {
  /** Undefined until the terminal reports it, which some never do. */
  hasFocus: boolean | undefined
  lastKeyAt = -Infinity
  /** Hears of each change of `hasFocus`. */
  onFocus: () => void = () => {}
  onKey: () => void = () => {}
  private readonly write: (text: string) => void
  private title: string | undefined
  private isOurs = false

  constructor(write: (text: string) => void) {
    this.write = write
  }

  take(): void {
    this.isOurs = true
    this.write(REPORT_FOCUS + (this.title === undefined ? '' : PUSH_TITLE + titled(this.title)))
  }

  /** Leaves the window as it was found. A terminal that can't keep the earlier title is left with none. */
  release(): void {
    if (!this.isOurs) return
    this.isOurs = false
    this.write(STOP_REPORTS + (this.title === undefined ? '' : titled('') + POP_TITLE))
    // Whoever takes the terminal back is at it, but no report may say so.
    if (this.hasFocus === false) this.hasFocus = undefined
  }

  setTitle(text: string): void {
    const title = printable(oneLine(text, MAX_TITLE))
    if (title === this.title) return
    if (this.isOurs) this.write((this.title === undefined ? PUSH_TITLE : '') + titled(title))
    this.title = title
  }

  /** Takes all input, and returns whether this was a report and not a key. */
  read(data: string): boolean {
    const isReport = data === FOCUS_IN || data === FOCUS_OUT
    if (!isReport) {
      this.lastKeyAt = performance.now()
      this.onKey()
    } else if (this.hasFocus !== (data === FOCUS_IN)) {
      this.hasFocus = data === FOCUS_IN
      this.onFocus()
    }
    return isReport
  }
}
