// A pack is what changed in a workspace since the pack before. It is gzip of one line of JSON, followed by the contents.
import { promisify } from 'node:util'
import { gunzip, gzip } from 'node:zlib'

export const MAX_FILE_BYTES = 32 * 2 ** 20
/** Of the files in one pack, and again of its git objects, before compression. */
export const MAX_PACK_BYTES = 64 * 2 ** 20

export interface Change {
  readonly path: string
  /** `ignored` is a path that earlier packs have, and that git has ignored since. */
  readonly kind: 'file' | 'link' | 'folder' | 'removed' | 'ignored'
  readonly mode?: number
  /** A file's bytes, or a link's target. */
  readonly content?: Buffer
}

export interface Pack {
  readonly changes: readonly Change[]
  /** A git pack of the objects that are new. */
  readonly objects?: Buffer | undefined
  /** How git's index differs from the base commit's, as input for `git update-index -z --index-info`. */
  readonly index?: string | undefined
}

interface Manifest {
  readonly changes: readonly (Omit<Change, 'content'> & { readonly size?: number | undefined })[]
  readonly index?: string | undefined
}

export function encodePack({ changes, objects, index }: Pack): Promise<Buffer> {
  const manifest: Manifest = {
    changes: changes.map(({ content, ...rest }) => ({ ...rest, size: content?.length })),
    index,
  }
  const contents = [...changes.map(({ content }) => content), objects].filter((bytes) => bytes !== undefined)
  return promisify(gzip)(Buffer.concat([Buffer.from(`${JSON.stringify(manifest)}\n`), ...contents]))
}

export async function decodePack(data: Buffer): Promise<Pack> {
  const bytes = await promisify(gunzip)(data)
  let offset = bytes.indexOf('\n') + 1
  const manifest = JSON.parse(bytes.toString('utf8', 0, offset)) as Manifest
  const changes = manifest.changes.map(({ size, ...change }): Change =>
    size === undefined ? change : { ...change, content: bytes.subarray(offset, (offset += size)) },
  )
  return { changes, index: manifest.index, objects: offset < bytes.length ? bytes.subarray(offset) : undefined }
}
