import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { open } from 'node:fs/promises'
import { tryParseJson } from './values.ts'

/** Nothing, if the folder isn't there. */
export function namesIn(folder: string): string[] {
  return existsSync(folder) ? readdirSync(folder) : []
}

/** For files of our own that we can do without: undefined if it is missing or torn. */
export function readJsonIfSound(path: string): unknown {
  try {
    return tryParseJson(readFileSync(path, 'utf8'))
  } catch {
    return undefined
  }
}

/** A new file survives a power cut only once the folder that names it is synced too. */
export async function syncFolder(path: string): Promise<void> {
  const folder = await open(path, 'r')
  await folder.sync().finally(() => folder.close())
}
