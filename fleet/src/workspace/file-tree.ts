import { lstatSync, readdirSync, type Stats } from 'node:fs'
import { setImmediate as nextTick } from 'node:timers/promises'
import { codeOf } from '../database/errors.ts'
import { childPath, isInGitFolder, isPackable, locate } from './paths.ts'

/** A file system's clock ticks this slowly, so a file can change again, with the same times, for this long. */
const TICK_MS = 12
const COARSE_TICK_MS = 2000
/** Other sessions share the process, so a sweep of a large tree lets them run. */
const STATS_PER_TICK = 2000

export type Kind = 'file' | 'link' | 'folder'

/** What is enough to tell, from one `lstat`, that nothing has changed. */
export interface Stamp {
  readonly ctimeMs: number
  readonly size: number
  readonly ino: number
}

interface Entry {
  readonly path: string
  readonly location: string | Buffer
  kind: Kind | undefined
  stamp: Stamp | undefined
  readonly children: Map<string, Entry>
  /** The names in a folder that git ignores. Those of folders end in a slash. */
  ignored?: Set<string>
}

/** A path that git must be asked about before it joins the tree. */
interface Candidate {
  readonly parent: Entry
  readonly name: string
  readonly path: string
}

/** `undefined` if the file changed so lately that its stats prove nothing. */
export function stampOf({ ctimeMs, size, ino }: Stats): Stamp | undefined {
  return Date.now() - ctimeMs > (ctimeMs % 1000 === 0 ? COARSE_TICK_MS : TICK_MS) ? { ctimeMs, size, ino } : undefined
}

export const matches = (stamp: Stamp | undefined, { ctimeMs, size, ino }: Stats): boolean =>
  stamp?.ctimeMs === ctimeMs && stamp.size === size && stamp.ino === ino

export const kindOf = (stats: Stats | undefined): Kind | undefined =>
  stats?.isFile() ? 'file' : stats?.isDirectory() ? 'folder' : stats?.isSymbolicLink() ? 'link' : undefined

/** Undefined for what is gone, or out of this process's reach. */
export function ifThere<T>(read: () => T): T | undefined {
  try {
    return read()
  } catch (error) {
    if (['ENOENT', 'ENOTDIR', 'ELOOP', 'EACCES', 'ENAMETOOLONG'].includes(codeOf(error) ?? '')) return undefined
    throw error
  }
}

export const statsOf = (location: string | Buffer): Stats | undefined =>
  ifThere(() => lstatSync(location, { throwIfNoEntry: false }))

/**
 * Finds the paths of a workspace that may have changed. It follows no link and enters no ignored folder. While nothing
 * is added it starts no process, and costs one `lstat` for each path.
 */
export class FileTree {
  /** What the sweeps have found. The caller takes paths out as it deals with them. */
  readonly dirty = new Map<string, Kind | 'removed' | 'ignored'>()
  private readonly folder: string
  private readonly root: Entry
  private readonly findIgnored: (paths: readonly string[]) => Promise<ReadonlySet<string>>
  /** The paths of the base commit, which count whatever is ignored. */
  private base: ReadonlySet<string> | undefined
  private candidates: Candidate[] = []
  private haveRulesChanged = false
  private stats = 0

  private constructor(folder: string, findIgnored: FileTree['findIgnored']) {
    this.folder = folder
    this.findIgnored = findIgnored
    this.root = this.entryAt('')
  }

  /** Reads a fresh checkout. All its paths are in `dirty` afterwards. */
  static async of(folder: string, findIgnored: FileTree['findIgnored']): Promise<FileTree> {
    const tree = new FileTree(folder, findIgnored)
    await tree.sweep()
    tree.base = new Set(tree.dirty.keys())
    return tree
  }

  /** If it fails, the next sweep goes on from there. */
  async sweep(): Promise<void> {
    // A workspace that has gone must not pass for one whose files were all deleted.
    await this.visit(this.root, lstatSync(this.folder))
    if (this.haveRulesChanged) this.askAgain(this.root)
    while (this.candidates.length > 0) {
      const ignored = await this.findIgnored(this.candidates.map(({ path }) => path))
      for (const { parent, name, path } of this.candidates.splice(0)) {
        const known = parent.children.get(name)
        if (parent.kind !== 'folder') continue
        if (ignored.has(path)) {
          parent.ignored?.add(kindOf(statsOf(locate(this.folder, path))) === 'folder' ? `${name}/` : name)
          if (known) this.drop(known, 'ignored')
          parent.children.delete(name)
        } else if (!known) await this.add(parent, name, path)
      }
    }
    this.haveRulesChanged = false
  }

  /** Makes the next sweep ask again what is ignored. */
  reconsider(): void {
    this.haveRulesChanged = true
  }

  private entryAt(path: string): Entry {
    return { path, location: locate(this.folder, path), kind: undefined, stamp: undefined, children: new Map() }
  }

  private mayBeIgnored(path: string): boolean {
    return this.base !== undefined && !this.base.has(path) && !isInGitFolder(path)
  }

  private async add(parent: Entry, name: string, path: string): Promise<void> {
    const entry = this.entryAt(path)
    const stats = statsOf(entry.location)
    if (!stats || !kindOf(stats)) return
    parent.children.set(name, entry)
    await this.visit(entry, stats)
  }

  private async visit(entry: Entry, stats: Stats): Promise<void> {
    const isChanged = !matches(entry.stamp, stats)
    const kind = kindOf(stats)
    if (isChanged && kind) {
      if (entry.kind && entry.kind !== kind) this.drop(entry, 'removed')
      entry.kind = kind
      entry.stamp = stampOf(stats)
      if (entry !== this.root) this.mark(entry.path, kind)
    }
    for (const [name, child] of entry.children) {
      if (++this.stats % STATS_PER_TICK === 0) await nextTick()
      const now = statsOf(child.location)
      if (!now || !kindOf(now)) {
        this.drop(child, 'removed')
        entry.children.delete(name)
      } else if (child.kind === 'folder' || !matches(child.stamp, now)) await this.visit(child, now)
    }
    if (isChanged && entry.kind === 'folder') await this.findNew(entry)
  }

  private async findNew(parent: Entry): Promise<void> {
    const found = ifThere(() => readdirSync(parent.location, { encoding: 'latin1', withFileTypes: true })) ?? []
    const stillIgnored = new Set<string>()
    for (const item of found) {
      const { name } = item
      const path = childPath(parent.path, name)
      // A rule may ignore only folders, so a file that takes the place of one is asked about again.
      const ignoredName = item.isDirectory() ? `${name}/` : name
      if (parent.children.has(name) || !isPackable(path)) continue
      if (parent.ignored?.has(ignoredName)) stillIgnored.add(ignoredName)
      else if (this.mayBeIgnored(path)) this.candidates.push({ parent, name, path })
      else await this.add(parent, name, path)
      if (name === '.gitignore' && !stillIgnored.has(name)) this.haveRulesChanged = true
    }
    parent.ignored = stillIgnored
  }

  private askAgain(parent: Entry): void {
    const ignored = [...(parent.ignored ?? [])].map((name) => name.replace(/\/$/, ''))
    parent.ignored?.clear()
    for (const name of [...ignored, ...parent.children.keys()]) {
      const path = childPath(parent.path, name)
      if (this.mayBeIgnored(path)) this.candidates.push({ parent, name, path })
    }
    for (const child of parent.children.values()) if (child.kind === 'folder') this.askAgain(child)
  }

  private drop(entry: Entry, why: 'removed' | 'ignored'): void {
    for (const child of entry.children.values()) this.drop(child, why)
    entry.children.clear()
    entry.ignored?.clear()
    entry.kind = undefined
    this.mark(entry.path, why)
  }

  private mark(path: string, state: Kind | 'removed' | 'ignored'): void {
    this.dirty.set(path, state)
    if (path === '.gitignore' || path.endsWith('/.gitignore')) this.haveRulesChanged = true
  }
}
