import { ReinsError } from '../kernel/errors.ts'
import type { Awaitable } from '../kernel/values.ts'
import type { ImageBlock } from './message.ts'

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

/** An image that a server refuses would fail every later request too, so it is checked before it enters. */
export async function checkedImage(name: string, size: number, read: () => Awaitable<Buffer>): Promise<ImageBlock> {
  const refuse = (why: string): Error => new ReinsError('IMAGE_NOT_SHOWN', `the image ${name} is ${why}.`)
  if (size > MAX_BYTES) throw refuse(`${size} bytes, over the limit of ${MAX_BYTES}. Make a smaller copy`)
  const bytes = await read()
  const mediaType = imageTypeOf(bytes)
  if (!mediaType) throw refuse('not a PNG, JPEG, GIF or WebP')
  const { width, height } = await sizeOf(bytes)
  if (!width || !height || !bytes.includes(TRAILERS[mediaType] ?? '', 0, 'latin1')) throw refuse('damaged')
  if (Math.max(width, height) > MAX_SIDE)
    throw refuse(`over the limit of ${MAX_SIDE} pixels a side. Make a smaller copy`)
  return { type: 'image', mediaType, data: bytes.toString('base64') }
}

/** In pixels; zero if the bytes don't tell. */
export function sizeOf(bytes: Buffer): Promise<{ width: number; height: number }> {
  return import('image-size').then(({ imageSize }) => imageSize(bytes)).catch(() => ({ width: 0, height: 0 }))
}
