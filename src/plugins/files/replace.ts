import { randomUUID } from 'node:crypto'
import type { Stats } from 'node:fs'
import { access, constants, type FileHandle, mkdir, open, rename, rm } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { getAttr, listAttrs, setAttr } from 'fs-native-extensions'
import { realPath } from '../../kernel/paths.ts'
import { statFile } from './access.ts'

const ignore = (): void => {}

/** Some of this only root may set; anyone else gets what they would with any editor that renames. */
async function copyMetadata(from: string, old: Stats, to: FileHandle): Promise<void> {
  await to.chown(old.uid, old.gid).catch(ignore)
  await to.chmod(old.mode)
  const source = await open(from, 'r')
  try {
    for (const name of await listAttrs(source.fd).catch(() => [])) {
      await getAttr(source.fd, name)
        .then((value) => (value ? setAttr(to.fd, name, value) : undefined))
        .catch(ignore)
    }
  } finally {
    await source.close()
  }
}

/** A rename would part a file from its other hard links. It grows first, so that a full disk stops it while it is whole. */
async function overwrite(path: string, old: Stats, content: Buffer): Promise<void> {
  const file = await open(path, 'r+')
  const writeFrom = async (start: number, end: number): Promise<void> => {
    while (start < end) start += (await file.write(content, start, end - start, start)).bytesWritten
  }
  try {
    await writeFrom(old.size, content.length).catch(async (error: unknown) => {
      await file.truncate(old.size)
      throw error
    })
    await writeFrom(0, Math.min(old.size, content.length))
    await file.truncate(content.length)
    await file.datasync()
  } finally {
    await file.close()
  }
}

/** Writes beside the file and renames, so that a crash or a full disk leaves the old content whole. */
export async function replaceFile(given: string, content: Buffer): Promise<void> {
  const path = realPath(given)
  const old = statFile(path)
  if (old && old.nlink > 1) return overwrite(path, old, content)
  // A rename would get around a file's being read-only.
  if (old) await access(path, constants.W_OK)
  else await mkdir(dirname(path), { recursive: true })
  const draft = join(dirname(path), `.reins-${randomUUID()}.tmp`)
  const file = await open(draft, 'wx', old ? 0o600 : 0o666)
  try {
    await file.writeFile(content)
    if (old) await copyMetadata(path, old, file)
    await file.datasync()
    await rename(draft, path)
  } catch (error) {
    await rm(draft, { force: true })
    throw error
  } finally {
    await file.close()
  }
}
