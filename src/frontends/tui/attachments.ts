import { statSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { absolutePath } from '../../util/paths.ts'
import { readImageFile } from '../../host/image-file.ts'
import type { ImageInput } from '../../protocol/client.ts'
import { modelName } from '../../protocol/display.ts'
import { codeOf, ReinsError } from '../../util/errors.ts'
import type { Chat } from './chat.ts'
import type { Draft } from './input-router.ts'
import { choose } from './panels.ts'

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

/**
 * Runs `send`. If the model is not known to take images, it asks the person, and on a yes runs it again. Each image was
 * checked when it was read, so only the model can be the reason for that refusal.
 */
export async function withImageQuestion<Result>(chat: Chat, send: () => Promise<Result>): Promise<Result> {
  try {
    return await send()
  } catch (error) {
    const { client, state } = chat.session
    if (codeOf(error) !== 'IMAGE_NOT_SHOWN' || !state.model || chat.app.chat !== chat) throw error
    const name = modelName(state.model)
    const choices = [
      { key: 'n', label: 'No, go back to the prompt', value: false },
      { key: 'y', label: 'Yes, send them, and remember that for this session', value: true },
    ]
    if (!(await choose(chat.screen, `Does ${name} take images? It is not known to.`, choices, { answeredAt: 0 })))
      throw new ReinsError('IMAGE_NOT_SHOWN', 'nothing was sent. Drop the images, or pick another model with ctrl+p')
    await client.configure({ images: true })
    return send()
  }
}
