import { createContext, Script } from 'node:vm'
import { Markdown, type MarkdownTheme } from '@earendil-works/pi-tui/dist/components/markdown.js'
import { renderWithCjkHints } from '../../protocol/transcript/cjk.ts'
import { type TokenKind, tokensOf } from '../../protocol/transcript/syntax.ts'
import { proseLines } from './markdown-blocks.ts'
import { withoutWideTables } from './markdown-tables.ts'
import {
  blue,
  bold,
  cyan,
  dim,
  green,
  italic,
  magenta,
  paragraph,
  plain,
  red,
  safe,
  struck,
  type Style,
  underline,
} from './style.ts'

const SYNTAX: Record<TokenKind, Style> = {
  comment: dim,
  keyword: magenta,
  string: green,
  value: cyan,
  name: blue,
  addition: green,
  deletion: red,
}

function highlight(code: string, language?: string): string[] {
  return tokensOf(code, language)
    .map(({ text, kind }) => (kind ? SYNTAX[kind](text) : text))
    .join('')
    .split('\n')
}

const THEME: MarkdownTheme = {
  heading: bold,
  link: (text) => underline(blue(text)),
  linkUrl: dim,
  code: cyan,
  codeBlock: plain,
  codeBlockBorder: dim,
  quote: italic,
  quoteBorder: dim,
  hr: dim,
  listBullet: dim,
  bold,
  italic,
  strikethrough: struck,
  underline,
  highlightCode: highlight,
  // So that what is copied from the screen is the code as it is.
  codeBlockIndent: '',
}

const MAX_LENGTH = 100_000
/** The parser looks for the partner of each `*` or `_` through the rest of its paragraph. This bounds those looks. */
const MAX_MARK_PAIRS = 100_000
const TIME_LIMIT_MS = 1000

const EMPHASIS_MARK = /\*+|(?<![a-z\d_])_+/gi
/** A blank line, a list item, a heading or a row of a table. */
const PARAGRAPH_START = /^\s*(?:$|\||(?:[-*+]|\d+[.)]|#+) )/

function hasTooManyMarks(text: string): boolean {
  let [pairs, marks] = [0, 0]
  for (const line of proseLines(text)) {
    if (PARAGRAPH_START.test(line)) marks = 0
    const found = line.match(EMPHASIS_MARK)?.length ?? 0
    marks += found
    pairs += found * marks
  }
  return pairs > MAX_MARK_PAIRS
}

const timedContext = createContext()
const timedCall = new Script('job()')

/** Throws once the limit is reached. Only `node:vm` can interrupt synchronous code, such as a regular expression. */
function withTimeLimit(job: () => string[]): string[] {
  timedContext.job = job
  return timedCall.runInContext(timedContext, { timeout: TIME_LIMIT_MS }) as string[]
}

/**
 * Markdown as styled lines. Some text takes the parser or the highlighter far longer than its length suggests, and is
 * shown as it is: the known kinds are found by counting, and any other runs into the time limit.
 */
export function renderMarkdown(text: string, width: number): string[] {
  if (text.length > MAX_LENGTH || hasTooManyMarks(text)) return paragraph(text, width)
  const options = { preserveOrderedListMarkers: true, renderLatex: false, transform: withoutWideTables }
  try {
    return withTimeLimit(() =>
      renderWithCjkHints(safe(text), (source) =>
        new Markdown(source, 0, 0, THEME, undefined, options).render(Math.max(1, width - 2)),
      ).map((line) => `  ${line}`.trimEnd()),
    )
  } catch {
    // The time ran out, or deep nesting overflowed the parser's stack.
    return paragraph(text, width)
  }
}
