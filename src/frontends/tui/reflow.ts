// After a resize the terminal has wrapped its lines again. This works out where that left those that are redrawn.
import { stripVTControlCharacters } from 'node:util'
import { visibleWidth } from '@earendil-works/pi-tui/dist/utils.js'

export interface Caret {
  readonly row: number
  readonly col: number
}

/** xterm, st and the Linux console cut a line that no longer fits. Inside tmux, its own `TERM` applies. */
function cutsLines({ TERM = '', XTERM_VERSION }: NodeJS.ProcessEnv): boolean {
  return /^(linux|st)(-|$)/.test(TERM) || (TERM.startsWith('xterm') && XTERM_VERSION !== undefined)
}

/**
 * How many rows lie between the start of `lines` and the caret, now that the terminal has `columns`. Where terminals
 * differ it counts too few, which leaves a stale row behind, since too many would erase a row that is not ours.
 */
export function rowsAboveCaret(lines: readonly string[], caret: Caret, columns: number, env = process.env): number {
  if (cutsLines(env)) return caret.row
  const widthOf = (line = ''): number => visibleWidth(stripVTControlCharacters(line).trimEnd())
  const above = lines.slice(0, caret.row).reduce((sum, line) => sum + (Math.ceil(widthOf(line) / columns) || 1), 0)
  // VS Code leaves the caret's own line to the program.
  if (env.TERM_PROGRAM === 'vscode') return above
  return above + Math.floor(Math.max(0, Math.min(caret.col, widthOf(lines[caret.row]) - 1)) / columns)
}
