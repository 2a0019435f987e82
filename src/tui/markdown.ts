import { Markdown, type MarkdownTheme } from '@earendil-works/pi-tui/dist/components/markdown.js'
import { highlight } from './highlight.ts'
import { blue, bold, cyan, dim, italic, paragraph, plain, safe, struck, underline } from './style.ts'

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

/** Some Markdown takes far longer than its length to parse. */
const MAX_LENGTH = 100_000

export function renderMarkdown(text: string, width: number): string[] {
  if (text.length > MAX_LENGTH) return paragraph(text, width)
  try {
    const markdown = new Markdown(safe(text), 0, 0, THEME, undefined, {
      preserveOrderedListMarkers: true,
      renderLatex: false,
    })
    return markdown.render(Math.max(1, width - 2)).map((line) => `  ${line}`.trimEnd())
  } catch {
    // Nesting without end overflows the parser's stack.
    return paragraph(text, width)
  }
}
