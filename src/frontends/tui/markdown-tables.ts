import { visibleWidth } from '@earendil-works/pi-tui/dist/utils.js'
import { Lexer, type MarkedToken, type Tokens } from 'marked'

/** A column that has to wrap is hard to read below this width, which holds six Chinese characters. */
const MIN_COLUMN = 12
const BORDER = ' │ '.length

function fits({ header, rows }: Tokens.Table, width: number): boolean {
  const columns = header.map((cell, index) =>
    rows.reduce((widest, row) => Math.max(widest, visibleWidth(row[index]?.text ?? '')), visibleWidth(cell.text)),
  )
  return rows.length === 0 || columns.reduce((sum, one) => sum + Math.min(one, MIN_COLUMN) + BORDER, 1) <= width
}

function asList({ header, rows }: Tokens.Table): string {
  const field = ({ text }: Tokens.TableCell, index: number): string =>
    [header[index]?.text, text].filter(Boolean).join(': ')
  return `${rows.map((row) => `- ${row.map(field).join('\n  ')}`).join('\n')}\n\n`
}

/** Rewrites each table that is too wide as a list, with an item for each row and a line for each cell. */
export function withoutWideTables(markdown: string, width: number): string {
  if (!/-\s*:?\s*\||\|\s*:?-/.test(markdown)) return markdown
  let [done, rest] = ['', markdown]
  for (const token of Lexer.lex(markdown) as MarkedToken[]) {
    const start = rest.indexOf(token.raw)
    if (start < 0) continue
    done += rest.slice(0, start) + (token.type === 'table' && !fits(token, width) ? asList(token) : token.raw)
    rest = rest.slice(start + token.raw.length)
  }
  return done + rest
}
