import { visibleWidth } from '@earendil-works/pi-tui/dist/utils.js'
import { Lexer, type MarkedToken, type Token, type Tokens } from 'marked'

/** A column that has to wrap is hard to read below this width, which holds six Chinese characters. */
const MIN_COLUMN = 12
const BORDER = ' │ '.length

function fits({ header, rows }: Tokens.Table, width: number): boolean {
  const columns = header.map((cell, index) =>
    rows.reduce((widest, row) => Math.max(widest, visibleWidth(row[index]?.text ?? '')), visibleWidth(cell.text)),
  )
  return rows.length === 0 || columns.reduce((sum, one) => sum + Math.min(one, MIN_COLUMN) + BORDER, 1) <= width
}

function asList({ header, rows }: Tokens.Table): string[] {
  const field = ({ text }: Tokens.TableCell, index: number): string =>
    (index === 0 ? '- ' : '  ') + [header[index]?.text, text].filter(Boolean).join(': ')
  return rows.flatMap((row) => row.map(field))
}

/** The blocks that hold no others, in order. */
function leavesOf(tokens: readonly Token[]): MarkedToken[] {
  return (tokens as MarkedToken[]).flatMap((token) => {
    if (token.type === 'list') return token.items.flatMap((item) => leavesOf(item.tokens))
    return token.type === 'blockquote' ? leavesOf(token.tokens) : token
  })
}

/** Rewrites each table that is too wide as a list, with an item for each row and a line for each cell. */
export function withoutWideTables(markdown: string, width: number): string {
  if (!/-\s*:?\s*\||\|\s*:?-/.test(markdown)) return markdown
  const lines = markdown.split('\n')
  let next = 0
  for (const token of leavesOf(Lexer.lex(markdown))) {
    // Code is looked for too, so that a copy of the table inside it is passed over.
    if (token.type !== 'table' && token.type !== 'code') continue
    // Inside a list or a quote, a token's lines lack the indentation and the marks that they have in the source.
    const own = token.raw
      .trim()
      .split('\n')
      .map((line) => line.trim())
    const start = lines.findIndex(
      (_, at) => at >= next && own.every((line, offset) => lines[at + offset]?.trimEnd().endsWith(line)),
    )
    if (start < 0) continue
    next = start + own.length
    const [first = '', margin = ''] = own.map((line, offset) => lines[start + offset]?.trimEnd().slice(0, -line.length))
    if (token.type !== 'table' || fits(token, width - margin.length)) continue
    const list = asList(token).map((line, index) => (index === 0 ? first : margin) + line)
    lines.splice(start, own.length, ...list)
    next = start + list.length
  }
  return lines.join('\n')
}
