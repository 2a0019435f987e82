import { readFileSync, statSync } from 'node:fs'
import { readImageBlock } from '../core/llm/image.ts'
import type { ImageInput } from '../protocol/client.ts'

/** Reads an image for a front end to send, scaled down if need be. It rejects with `IMAGE_NOT_SHOWN`, naming the file. */
export function readImageFile(path: string): Promise<ImageInput> {
  return readImageBlock(path, statSync(path).size, () => readFileSync(path))
}

/** The same for an image that is in no file. `name` follows "the image" in an error. */
export const readImageBytes = (name: string, bytes: Buffer): Promise<ImageInput> =>
  readImageBlock(name, bytes.length, () => bytes)
