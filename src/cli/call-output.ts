import { oneLine } from '../kernel/text.ts'

const MAX_LINES = 8
const WIDTH = 156

/** Picks the first lines out of one call's live output. The rest would bury what the agent does next. */
export class CallOutput {
  /** The last line with anything on it, for a status line. */
  latest = ''
  private unfinished = ''
  private shown = 0

  /** The lines to show, of those that this text completes. */
  take(text: string): string[] {
    const lines = (this.unfinished + text).split('\n')
    this.unfinished = (lines.pop() ?? '').slice(-WIDTH)
    const filled = lines.filter((line) => line.trim() !== '')
    this.latest = this.unfinished.trim() || (filled.at(-1) ?? this.latest)
    const due = filled.slice(0, Math.max(0, MAX_LINES + 1 - this.shown))
    return due.map((line) => (++this.shown > MAX_LINES ? '…' : oneLine(line, WIDTH)))
  }
}
