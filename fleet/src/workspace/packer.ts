import { closeSync, constants, fstatSync, openSync, readFileSync, readlinkSync, realpathSync } from 'node:fs'
import { messageOf } from '../database/errors.ts'
import { FileTree, ifThere, kindOf, statsOf } from './file-tree.ts'
import { type Change, MAX_FILE_BYTES, MAX_PACK_BYTES, type Pack } from './pack.ts'
import { displayPath, isInGitFolder, locate } from './paths.ts'
import type { Privacy, Repository } from './repository.ts'

export interface Packed {
  /** Undefined if nothing has changed. */
  readonly pack: Pack | undefined
  /** Whether more changes wait for the next pack. */
  readonly isFull: boolean
  /** What is left out, and why. */
  readonly problems: readonly string[]
}

const PERMISSIONS = 0o777
const mebibytes = (bytes: number): string => `${bytes / 2 ** 20} MiB`

/** Makes packs of one checkout. It knows what the base and the packs so far have at each path. */
export class Packer {
  private readonly folder: string
  private readonly repository: Repository
  private readonly tree: FileTree
  /** By path, its kind, mode and content as one string. */
  private readonly versions = new Map<string, string>()
  /** Changes in `.git` wait here until their objects can be packed, since a branch without its commit is broken. */
  private readonly gitChanges = new Map<string, Change>()

  private constructor(folder: string, repository: Repository, tree: FileTree) {
    this.folder = folder
    this.repository = repository
    this.tree = tree
  }

  /** `folder` must be a fresh checkout. */
  static async open(folder: string, repository: Repository): Promise<Packer> {
    const tree = await FileTree.of(folder, (paths) => repository.findIgnored(paths))
    const packer = new Packer(folder, repository, tree)
    // The index has the ids of the files, so they need not be read.
    for (const [path, kind] of tree.dirty) {
      const id = repository.baseIdOf(path)
      if (kind !== 'file' || id === undefined) continue
      packer.versions.set(path, `file ${(statsOf(locate(folder, path))?.mode ?? 0) & PERMISSIONS} ${id}`)
      tree.dirty.delete(path)
    }
    await packer.adopt()
    return packer
  }

  /** Takes the checkout as it is now for what the base and the packs have. */
  async adopt(): Promise<void> {
    do await this.collect(undefined)
    while (this.tree.dirty.size > 0)
  }

  pack(privacy: Privacy): Promise<Packed> {
    return this.collect(privacy)
  }

  private async collect(privacy: Privacy | undefined): Promise<Packed> {
    const problems: string[] = []
    const hasIndexChanged = this.repository.hasIndexChanged()
    try {
      if (hasIndexChanged && (await this.repository.loadIndex())) this.tree.reconsider()
    } catch (error) {
      problems.push(`the staged changes (${messageOf(error)})`)
    }
    await this.tree.sweep()
    const found = this.takeChanges(privacy, problems)
    const inGit = found.filter(({ path }) => isInGitFolder(path))
    const changes = found.filter(({ path }) => !isInGitFolder(path))
    for (const change of inGit) this.gitChanges.set(change.path, change)
    let pack: Pack = { changes }
    if (hasIndexChanged || inGit.length > 0) {
      try {
        const waiting = [...this.gitChanges.values()]
        pack = { changes: [...changes, ...waiting], ...(await this.repository.pack(waiting, privacy)) }
        this.gitChanges.clear()
      } catch (error) {
        problems.push(`the new commits and staged changes (${messageOf(error)})`)
      }
    }
    const isEmpty = pack.changes.length === 0 && pack.index === undefined && !pack.objects
    return { pack: isEmpty ? undefined : pack, isFull: this.tree.dirty.size > 0, problems }
  }

  private takeChanges(privacy: Privacy | undefined, problems: string[]): Change[] {
    const { dirty } = this.tree
    const changes: Change[] = []
    let room = MAX_PACK_BYTES
    for (const [path, kind] of dirty) {
      let change: Change | undefined
      try {
        change = kind === 'removed' || kind === 'ignored' ? { path, kind } : this.read(path, kind, privacy)
      } catch (error) {
        problems.push(`${displayPath(path)} (${messageOf(error)})`)
      }
      if ((change?.content?.length ?? 0) > room) {
        problems.push(`${dirty.size} paths that wait for the next call (a pack holds ${mebibytes(MAX_PACK_BYTES)})`)
        break
      }
      dirty.delete(path)
      if (!change || !this.isNew(change)) continue
      changes.push(change)
      room -= change.content?.length ?? 0
    }
    return changes
  }

  private isNew({ path, kind, mode, content }: Change): boolean {
    if (kind === 'removed' || kind === 'ignored') return this.versions.delete(path)
    const version = `${kind} ${mode} ${content && this.repository.idOf(content)}`
    if (this.versions.get(path) === version) return false
    this.versions.set(path, version)
    return true
  }

  /** Undefined if it is denied, or has changed again since the sweep. It throws for what a person should hear of. */
  private read(path: string, kind: 'file' | 'link' | 'folder', privacy: Privacy | undefined): Change | undefined {
    const location = locate(this.folder, path)
    const stats = statsOf(location)
    if (!stats || kindOf(stats) !== kind) return undefined
    const mode = stats.mode & PERMISSIONS
    if (kind === 'folder') return { path, kind, mode }
    if (path === '.git' || (kind === 'link' && isInGitFolder(path))) return undefined
    // A link gives away nothing of the file that it leads to.
    if (kind === 'file' && !isInGitFolder(path) && privacy?.isDenied(path)) return undefined
    if (stats.size > MAX_FILE_BYTES) throw new Error(`it has over ${mebibytes(MAX_FILE_BYTES)}`)
    const content = kind === 'link' ? ifThere(() => readlinkSync(location, 'buffer')) : readInPlace(location)
    if (content && privacy?.secrets.some((secret) => content.includes(secret)))
      throw new Error("it holds a provider's key")
    return content && { path, kind, mode, content }
  }
}

/** A background job may have put a link or a pipe in the file's place, or in that of a folder above it. */
function readInPlace(location: string | Buffer): Buffer | undefined {
  const fd = openSync(location, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK)
  try {
    const stats = fstatSync(fd)
    const isInPlace = realpathSync.native(location, 'buffer').equals(Buffer.from(location))
    return stats.isFile() && isInPlace && statsOf(location)?.ino === stats.ino ? readFileSync(fd) : undefined
  } finally {
    closeSync(fd)
  }
}
