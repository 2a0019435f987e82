// What `/copy` offers: the model's last answer, and the code blocks in it.
import { Lexer, type MarkedToken, type Token } from 'marked'
import { ReinsError } from '../../util/errors.ts'
import { count } from '../../util/text.ts'
import type { Item } from './reducer.ts'

export interface CodeBlock {
  /** Empty if the fence names none. */
  readonly language: string
  readonly code: string
}

/** A noncharacter, which Unicode keeps for a program's own use. */
const TAB_STAND_IN = '\uFDD0'
const STRUCTURE = /^(?:\s*(?:```|~~~)|(?:[-*+]|\d+[.)])\t)/

/** The Markdown of the last finished reply that has any text. */
export function lastAnswer(items: readonly Item[]): string | undefined {
  const reply = items.findLast((item) => item.kind === 'reply' && !item.isOpen && item.text.trim() !== '')
  return reply?.kind === 'reply' ? reply.text : undefined
}

function blocksIn(tokens: readonly Token[]): CodeBlock[] {
  return (tokens as MarkedToken[]).flatMap((token) => {
    if (token.type === 'code') return { language: token.lang?.split(/\s/, 1)[0] ?? '', code: token.text }
    if (token.type === 'list') return token.items.flatMap((item) => blocksIn(item.tokens))
    return token.type === 'blockquote' ? blocksIn(token.tokens) : []
  })
}

/**
 * The code blocks of a text in order, with those in lists and quotes. Inline Markdown, which can be slow to parse, is
 * not looked at.
 *
 * @example
 * codeBlocksOf('Run:\n```sh\nmake\n```') // [{ language: 'sh', code: 'make' }]
 */
export function codeBlocksOf(markdown: string): CodeBlock[] {
  // The lexer turns tabs in a list item into spaces. Only those that indent a fence or follow a bullet are Markdown's.
  const hidden = markdown
    .replaceAll('\r\n', '\n')
    .replaceAll(/.+/g, (line) => (STRUCTURE.test(line) ? line : line.replaceAll('\t', TAB_STAND_IN)))
  return blocksIn(new Lexer().blockTokens(hidden, [])).map(({ language, code }) => ({
    language,
    code: code.replaceAll(TAB_STAND_IN, '\t'),
  }))
}

/** What `/copy` means by the words after it: nothing for the answer, `code` for its last block, or a block's number. */
export function textToCopy(items: readonly Item[], words: string): { readonly text: string; readonly name: string } {
  if (!/^(|code|[1-9]\d*)$/.test(words))
    throw new ReinsError('USAGE', `/copy takes "code" or the number of a code block, not "${words}"`)
  const answer = lastAnswer(items)
  if (answer === undefined) throw new ReinsError('USAGE', 'there is no answer to copy yet')
  if (words === '') return { text: answer, name: 'the last answer' }
  const blocks = codeBlocksOf(answer)
  const number = words === 'code' ? blocks.length : Number(words)
  const block = blocks[number - 1]
  if (!block) throw new ReinsError('USAGE', `the last answer has ${count(blocks.length, 'code block')}`)
  return { text: block.code, name: `code block ${number} of ${blocks.length}` }
}
