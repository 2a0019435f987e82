import { statSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { absolutePath } from '../../util/paths.ts'
import { readImageFile } from '../../host/image-file.ts'
import type { ImageInput } from '../../protocol/client.ts'
import type { Draft } from './input-router.ts'

const MENTION = /(?<![\w.])@(?:"([^"\n]+)"|(\S+?\.(?:png|jpe?g|gif|webp))(?!\w|\.\w))/gi
const IMAGE_NAME = /\.(png|jpe?g|gif|webp)$/i
/** A word as terminals write a dropped file's path: in quotes, or with backslashes. */
const SHELL_WORD = /(?:'[^']*'|"[^"]*"|\\.|[^\s'"\\])+/g
const MAX_DROPPED_LENGTH = 4096

export const readImages = (paths: readonly string[]): Promise<ImageInput[]> => Promise.all(paths.map(readImageFile))

const unquoted = (word: string): string => word.replaceAll(/'([^']*)'|"([^"]*)"|\\(.)/g, '$1$2$3')

function imagePathOf(word: string, cwd: string): string | undefined {
  try {
    const path = word.startsWith('file://') ? fileURLToPath(word) : absolutePath(word, cwd)
    return IMAGE_NAME.test(path) && statSync(path).isFile() ? path : undefined
  } catch {
    // Most pasted text is no path at all.
    return undefined
  }
}

/** If a paste is nothing but paths of images, those paths. A bare name is more likely a word of the prompt. */
export function droppedImages(pasted: string, cwd: string): string[] {
  if (pasted.length > MAX_DROPPED_LENGTH || !pasted.includes('/')) return []
  const whole = imagePathOf(pasted.trim(), cwd)
  if (whole) return [whole]
  const paths = Array.from(pasted.matchAll(SHELL_WORD), ([word]) => imagePathOf(unquoted(word), cwd))
  return paths.every((path) => path !== undefined) ? paths : []
}

/** The images that a prompt names with `@`. The `files` plugin attaches other files. */
function imagesMentionedIn(text: string, cwd: string): Promise<ImageInput[]> {
  const paths = Array.from(text.matchAll(MENTION), ([, quoted, bare]) => absolutePath(quoted ?? bare ?? '', cwd))
  const images = [...new Set(paths)].filter(
    (path) => IMAGE_NAME.test(path) && statSync(path, { throwIfNoEntry: false })?.isFile(),
  )
  return readImages(images)
}

/** The images of a draft. One that came back with a message is still named in its text, and must not go twice. */
export async function imagesFor({ text, images = [] }: Draft, cwd: string): Promise<ImageInput[]> {
  const mentioned = await imagesMentionedIn(text, cwd)
  return [...images.filter(({ data }) => !mentioned.some((other) => other.data === data)), ...mentioned]
}
