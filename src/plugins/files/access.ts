import { randomUUID } from 'node:crypto'
import { type Stats, statSync } from 'node:fs'
import { access, constants, mkdir, open, readlink, realpath, rename, rm } from 'node:fs/promises'
import { dirname, join, resolve } from 'node:path'
import { codeOf, ReinsError } from '../../kernel/errors.ts'

/** Refuses whatever is not a regular file. Opening a pipe or a device could hang, or never reach an end. */
export function statFile(path: string): Stats | undefined {
  const stats = statSync(path, { throwIfNoEntry: false })
  if (!stats || stats.isFile()) return stats
  const what = stats.isDirectory() ? 'a folder; list it with glob' : 'a device, pipe or socket'
  throw new ReinsError('NOT_A_FILE', `${path} is ${what}.`)
}

export function statExistingFile(path: string): Stats {
  const stats = statFile(path)
  if (!stats) throw new ReinsError('NOT_FOUND', `${path} does not exist.`)
  return stats
}

/** A BOM is kept, for an edit to write back. With `isPrefix`, the bytes may stop in the middle of a character. */
export function decodeText(bytes: Uint8Array, path: string, isPrefix = false): string {
  if (bytes.includes(0)) throw new ReinsError('NOT_TEXT', `${path} has NUL bytes: it is binary, or UTF-16 text.`)
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes, { stream: isPrefix })
  } catch {
    throw new ReinsError('NOT_TEXT', `${path} is not UTF-8. If it is text in another encoding, use iconv through bash.`)
  }
}

async function followLinks(path: string): Promise<string> {
  try {
    return await realpath(path)
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') throw error
    const target = await readlink(path).catch(() => undefined)
    return target === undefined ? path : followLinks(resolve(await realpath(dirname(path)), target))
  }
}

/** Writes beside the file and renames, so that a crash or a full disk leaves the old content whole. */
export async function replaceFile(given: string, content: string): Promise<void> {
  const path = await followLinks(given)
  const old = statFile(path)
  // A rename would get around a file's being read-only.
  if (old) await access(path, constants.W_OK)
  else await mkdir(dirname(path), { recursive: true })
  const draft = join(dirname(path), `.reins-${randomUUID()}.tmp`)
  const file = await open(draft, 'wx', old ? 0o600 : 0o666)
  try {
    await file.writeFile(content)
    if (old) {
      // Only root may give a file away; anyone else ends up owning it, as with any editor that renames.
      await file.chown(old.uid, old.gid).catch(() => {})
      await file.chmod(old.mode)
    }
    await file.datasync()
    await rename(draft, path)
  } catch (error) {
    await rm(draft, { force: true })
    throw error
  } finally {
    await file.close()
  }
}
