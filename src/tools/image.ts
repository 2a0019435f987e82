import { ReinsError } from '../kernel/errors.ts'
import { userMessage } from '../llm/message.ts'
import type { ToolExecution } from './tool.ts'

/** The strictest provider takes 5 MB of base64, and 8,000 pixels a side. */
const MAX_BYTES = 3_750_000
const MAX_SIDE = 8000

const SIGNATURES = Object.entries({
  'image/png': /^\x89PNG\r\n/,
  'image/jpeg': /^\xFF\xD8\xFF/,
  'image/gif': /^GIF8[79]a/,
  'image/webp': /^RIFF.{4}WEBP/s,
})

/** A file without these was cut short. */
const TRAILERS: Record<string, string> = { 'image/png': 'IEND', 'image/jpeg': '\xFF\xD9' }

export function imageTypeOf(sample: Buffer): string | undefined {
  const start = sample.toString('latin1', 0, 12)
  return SIGNATURES.find(([, signature]) => signature.test(start))?.[0]
}

export interface Image {
  readonly name: string
  readonly size: number
  readonly mediaType: string
  readonly load: () => Promise<Buffer>
}

/** An image that a server refuses would fail every later request too, so it is checked before it enters. */
export async function showImage(
  { name, size, mediaType, load }: Image,
  plugin: string,
  { agent }: ToolExecution,
): Promise<string> {
  const refuse = (why: string): Error =>
    new ReinsError('IMAGE_NOT_SHOWN', `${name} is an image (${mediaType}, ${size} bytes), and ${why}.`)
  if (!agent.session.requestContext?.images) throw refuse('this model takes no images')
  if (size > MAX_BYTES) throw refuse(`over the limit of ${MAX_BYTES} bytes. Make a smaller copy`)
  const [bytes, { imageSize }] = await Promise.all([load(), import('image-size')])
  const { width, height } = await Promise.resolve(bytes)
    .then(imageSize)
    .catch(() => ({ width: 0, height: 0 }))
  if (!width || !height || !bytes.includes(TRAILERS[mediaType] ?? '', 0, 'latin1')) throw refuse('damaged')
  if (Math.max(width, height) > MAX_SIDE)
    throw refuse(`over the limit of ${MAX_SIDE} pixels a side. Make a smaller copy`)
  // Chat completions take images from the user only, so it follows the step's results as a message of its own.
  const image = { type: 'image', mediaType, data: bytes.toString('base64') } as const
  agent.inject(userMessage([{ type: 'text', text: `The image ${name}:` }, image], { kind: 'plugin', plugin }))
  return `An image of ${width} by ${height} pixels. It follows these results.`
}
