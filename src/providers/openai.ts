// What chat completions and Responses have in common.
import type { ImageBlock } from '../llm/message.ts'
import type { Shown } from './valid/turn.ts'

/** In base64 characters. */
export const MAX_IMAGE_LENGTH = 20 * 2 ** 20

export const bearerHeaders = (apiKey: string): Record<string, string> =>
  apiKey ? { authorization: `Bearer ${apiKey}` } : {}

export const dataUrl = ({ mediaType, data }: ImageBlock): string => `data:${mediaType};base64,${data}`

export const hasImages = (content: readonly Shown[]): boolean => content.some((block) => block.type === 'image')

export const linesOf = (content: readonly Shown[]): string =>
  content
    .filter((block) => block.type === 'text')
    .map(({ text }) => text)
    .join('\n')
