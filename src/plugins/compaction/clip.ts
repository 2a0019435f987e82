import { randomUUID } from 'node:crypto'
import { figure } from '../../kernel/text.ts'
import { deepFreeze } from '../../kernel/values.ts'
import type { Block, Message } from '../../llm/message.ts'
import { tokensOfBlocks, tokensOfText } from './tokens.ts'

/** The start and the end of a text that is over `limit` tokens. */
export function clipText(text: string, limit: number, advice = ''): string {
  const tokens = tokensOfText(text)
  if (tokens <= limit) return text
  const kept = Math.floor((text.length * Math.max(0, limit)) / tokens)
  const [head, tail] = [text.slice(0, Math.ceil(kept * 0.7)), text.slice(text.length - Math.floor(kept * 0.3))]
  return `${head}\n[${figure(text.length - kept)} characters are left out here to fit the context.${advice}]\n${tail}`.toWellFormed()
}

const PAGING_ADVICE = ' To see them, ask for less at a time, as with the offset and limit of read.'

/** Calls and reasoning stay whole: a provider may have signed them. */
export function clipBlocks(blocks: readonly Block[], limit: number, advice = ''): readonly Block[] {
  const tokens = tokensOfBlocks(blocks)
  if (tokens <= limit) return blocks
  return blocks.map((block): Block => {
    const share = (limit * tokensOfBlocks([block])) / tokens
    if (block.type === 'tool-result') return { ...block, content: clipResult(block.content, share) }
    if (block.type === 'image') return { type: 'text', text: '[An image is left out here to fit the context.]' }
    return block.type === 'text' ? { ...block, text: clipText(block.text, share, advice) } : block
  })
}

export function clipResult(content: readonly Block[], limit: number): readonly Block[] {
  return clipBlocks(content, limit, PAGING_ADVICE)
}

/** A message that is cut is another message, so it gets another id. */
export function clipMessage(message: Message, limit: number): Message {
  const content = clipBlocks(message.content, limit)
  return content === message.content ? message : deepFreeze({ ...message, id: randomUUID(), content })
}
