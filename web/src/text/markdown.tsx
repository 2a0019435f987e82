// Markdown becomes React elements, never HTML, so nothing in it can be markup or load anything.
import type { MarkedToken, Token, Tokens } from 'marked'
import { Fragment, memo, type ReactNode } from 'react'
import { lexMarkdown } from '../../../src/protocol/transcript/lex-markdown.ts'
import { Code } from './code.tsx'

/** Longer text is shown plain, since some Markdown is very slow to parse. */
const MAX_LENGTH = 200_000
const MAX_DEPTH = 40
const CHARACTERS_A_LINE = 10

/** Decodes HTML entities with the browser's parser. That sees only the entity, in a document outside the page. */
const decoded = (text: string): string =>
  text.replaceAll(
    /&#?\w{1,32};/g,
    (entity) => new DOMParser().parseFromString(`<p>${entity}`, 'text/html').body.textContent,
  )

function link(href: string, label: ReactNode): ReactNode {
  return /^(https?|mailto):/i.test(href) ? (
    <a href={href} title={href} target="_blank" rel="noreferrer noopener">
      {label}
    </a>
  ) : (
    <span title={href}>{label}</span>
  )
}

/** CJK text can break anywhere, so a narrow page would squeeze its column to a character or two. It scrolls instead. */
function leastWidthOf(cell: string): string {
  const characters = cell.match(/[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}]/gu)?.length ?? 0
  return `${Math.min(characters, CHARACTERS_A_LINE)}em`
}

function table({ header, rows }: Tokens.Table, depth: number): ReactNode {
  const row = (cells: Tokens.TableCell[], Cell: 'th' | 'td', key?: number): ReactNode => (
    <tr key={key}>
      {cells.map(({ tokens, align, text }, index) => (
        <Cell key={index} style={{ textAlign: align ?? undefined, minWidth: leastWidthOf(text) }}>
          {all(tokens, depth)}
        </Cell>
      ))}
    </tr>
  )
  return (
    <div className="table">
      <table>
        <thead>{row(header, 'th')}</thead>
        <tbody>{rows.map((cells, index) => row(cells, 'td', index))}</tbody>
      </table>
    </div>
  )
}

function one(token: MarkedToken, depth: number): ReactNode {
  if (depth > MAX_DEPTH) return token.raw
  const inner = (): ReactNode => all('tokens' in token ? (token.tokens ?? []) : [], depth)
  switch (token.type) {
    case 'heading': {
      const Heading = `h${Math.min(6, token.depth + 2)}` as 'h3'
      return <Heading>{inner()}</Heading>
    }
    case 'paragraph':
      return <p>{inner()}</p>
    case 'blockquote':
      return <blockquote>{inner()}</blockquote>
    case 'list': {
      const items = token.items.map(({ tokens }, index) => <li key={index}>{all(tokens, depth)}</li>)
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>
    }
    case 'checkbox':
      return token.checked ? '☑ ' : '☐ '
    case 'code':
      return <Code text={token.text} language={token.lang} />
    case 'table':
      return table(token, depth)
    case 'strong':
    case 'em':
    case 'del':
      return <token.type>{inner()}</token.type>
    case 'codespan':
      return <code>{token.text}</code>
    case 'br':
    case 'hr':
      return <token.type />
    case 'link':
      return link(token.href, inner())
    case 'image':
      return link(token.href, `[image: ${token.text || token.href}]`)
    case 'text':
      return token.tokens ? inner() : decoded(token.text)
    case 'escape':
      return token.text
    case 'space':
    case 'def':
      return null
    default:
      return token.raw
  }
}

function all(tokens: readonly Token[], depth: number): ReactNode {
  return tokens.map((token, index) => <Fragment key={index}>{one(token as MarkedToken, depth + 1)}</Fragment>)
}

/** While a reply streams, only its last block is drawn again. */
const Block = memo(
  ({ token }: { readonly token: Token }): ReactNode => one(token as MarkedToken, 0),
  (a, b) => a.token.raw === b.token.raw,
)

function blocksOf(text: string): Token[] | undefined {
  try {
    return text.length > MAX_LENGTH ? undefined : lexMarkdown(text)
  } catch {
    // Nesting without end overflows the parser's stack.
    return undefined
  }
}

export function Markdown({ text }: { readonly text: string }): ReactNode {
  return (
    <div className="markdown">
      {blocksOf(text)?.map((token, index) => <Block key={index} token={token} />) ?? <pre>{text}</pre>}
    </div>
  )
}
