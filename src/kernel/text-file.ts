import { readFileSync, statSync } from 'node:fs'
import { decodeAll, detectCodec } from './encoding.ts'
import { ReinsError } from './errors.ts'

const MAX_MIB = 1

/** A file that a person has written, however it was saved, with LF line endings. Undefined if there is none. */
export async function readTextFile(path: string): Promise<string | undefined> {
  const stats = statSync(path, { throwIfNoEntry: false })
  if (!stats) return undefined
  if (!stats.isFile()) throw new ReinsError('BAD_CONFIG', `${path} is not a file`)
  if (stats.size > MAX_MIB * 2 ** 20) throw new ReinsError('BAD_CONFIG', `${path} is over ${MAX_MIB} MiB`)
  const bytes = readFileSync(path)
  const codec = await detectCodec(bytes, true)
  if (!codec) throw new ReinsError('BAD_CONFIG', `${path} is not text. Save it as UTF-8`)
  return decodeAll(codec, bytes)
    .replace(/^\uFEFF/, '')
    .replaceAll(/\r\n?/g, '\n')
}
