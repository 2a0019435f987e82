import { stripVTControlCharacters } from 'node:util'
import { oneLine } from '../kernel/text.ts'

const FIRST_LINES = 4
const LAST_LINES = 5
const WIDTH = 156

const tidy = (line: string): string => oneLine(stripVTControlCharacters(line.slice(0, WIDTH * 8)), WIDTH)

/** Picks the first and the last lines out of one call's live output. The rest would bury what the agent does next. */
export class CallOutput {
  private unfinished = ''
  private lineCount = 0
  private last: string[] = []

  /** For a status line. */
  get latest(): string {
    return tidy(this.unfinished) || tidy(this.last.at(-1) ?? '')
  }

  /** The lines to show at once, of those that this text completes. */
  take(text: string): string[] {
    const lines = (this.unfinished + text).split('\n')
    this.unfinished = (lines.pop() ?? '').slice(-WIDTH * 8)
    const filled = lines.filter((line) => line.trim() !== '')
    const due = filled.splice(0, Math.max(0, FIRST_LINES - this.lineCount))
    this.lineCount += due.length + filled.length
    this.last = [...this.last, ...filled].slice(-LAST_LINES)
    return due.map(tidy)
  }

  /** The lines to show when the call has ended. */
  finish(): string[] {
    const due = this.take('\n')
    return [...due, ...(this.lineCount > FIRST_LINES + LAST_LINES ? ['…'] : []), ...this.last.map(tidy)]
  }
}
