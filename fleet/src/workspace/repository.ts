import { createHash } from 'node:crypto'
import { copyFileSync, existsSync, mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { kindOf, matches, type Stamp, stampOf, statsOf } from './file-tree.ts'
import { git, recordsOf } from './git.ts'
import type { Change, Pack } from './pack.ts'
import { displayPath } from './paths.ts'

/** What must stay out of packs. */
export interface Privacy {
  readonly isDenied: (path: string) => boolean
  readonly secrets: readonly string[]
}

/** By path, its lines in `git ls-files --stage`. A conflict has several. */
type IndexEntries = ReadonlyMap<string, string>

/**
 * Reads and writes the objects and the index of a checkout. Git runs in a git folder of our own, and sees the
 * checkout's only as data, so it runs no hook, filter or monitor that the agent has set up.
 */
export class Repository {
  private readonly folder: string
  private readonly ownFolder: string
  private readonly algorithm: 'sha1' | 'sha256'
  private readonly idPattern: RegExp
  /** Objects that the base or a pack has, with all that they lead to. */
  private readonly known = new Set<string>()
  private baseIndex: IndexEntries = new Map()
  private index: IndexEntries = new Map()
  /** The files that have been added to the index, and their folders. Git ignores none of those. */
  private added = new Set<string>()
  private packedIndex = ''
  private indexStamp: Stamp | undefined

  private constructor(folder: string, ownFolder: string, baseCommit: string) {
    this.folder = folder
    this.ownFolder = ownFolder
    this.algorithm = baseCommit.length === 64 ? 'sha256' : 'sha1'
    this.idPattern = new RegExp(`\\b[\\da-f]{${baseCommit.length}}\\b`, 'g')
    this.known.add(baseCommit)
  }

  /** `folder` must be a fresh checkout of `baseCommit`. */
  static async open(folder: string, ownFolder: string, baseCommit: string): Promise<Repository> {
    const repository = new Repository(folder, ownFolder, baseCommit)
    for (const name of ['objects', 'refs']) mkdirSync(join(ownFolder, name), { recursive: true, mode: 0o700 })
    writeFileSync(join(ownFolder, 'HEAD'), 'ref: refs/heads/none\n')
    const core = '[core]\nrepositoryformatversion = 1\ncommitGraph = false\nmultiPackIndex = false\n'
    writeFileSync(join(ownFolder, 'config'), `${core}[extensions]\nobjectformat = ${repository.algorithm}\n`)
    if (existsSync(join(folder, '.git/shallow'))) copyFileSync(join(folder, '.git/shallow'), join(ownFolder, 'shallow'))
    repository.hasIndexChanged()
    repository.index = repository.baseIndex = await repository.readIndex()
    return repository
  }

  /** The id that git gives these bytes. */
  idOf(content: Buffer): string {
    return createHash(this.algorithm).update(`blob ${content.length}\0`).update(content).digest('hex')
  }

  baseIdOf(path: string): string | undefined {
    return this.baseIndex.get(path)?.split(' ')[1]
  }

  async findIgnored(paths: readonly string[]): Promise<Set<string>> {
    // With ./ before it, a name that starts with a colon is no pathspec.
    const input = paths.map((path) => `./${path}\0`).join('')
    const options = { cwd: this.folder, env: { GIT_DIR: this.ownFolder }, input, allowedCode: 1 }
    const found = await git(['check-ignore', '--no-index', '-z', '--stdin'], options)
    return new Set(
      recordsOf(found, '\0')
        .map((path) => path.slice('./'.length))
        .filter((path) => !this.added.has(path)),
    )
  }

  /** Whether the index file may have changed since this was last asked. */
  hasIndexChanged(): boolean {
    const stats = statsOf(join(this.folder, '.git/index'))
    if (!stats || matches(this.indexStamp, stats)) return false
    this.indexStamp = stampOf(stats)
    return true
  }

  /** Reads the index again, and says whether files have joined or left it. */
  async loadIndex(): Promise<boolean> {
    if (!this.isIntact()) return false
    this.index = await this.readIndex()
    const before = this.added
    this.added = new Set()
    for (const file of this.index.keys())
      if (!this.baseIndex.has(file))
        for (let path = file; path !== ''; path = path.replace(/\/?[^/]*$/, '')) this.added.add(path)
    return before.size !== this.added.size || [...before].some((path) => !this.added.has(path))
  }

  /**
   * The index, if its entries have changed, and the new objects that it and `changes` in `.git` name. It throws if
   * those hold something private. Without `privacy` it only notes that the packs have them already.
   */
  async pack(changes: readonly Change[], privacy?: Privacy): Promise<Omit<Pack, 'changes'>> {
    if (!this.isIntact()) {
      if (changes.some(({ content }) => content)) throw new Error('.git/objects is missing, or borrows from elsewhere')
      return {}
    }
    const entries = this.index
    const paths = new Set([...this.baseIndex.keys(), ...entries.keys()])
    const differing = [...paths].filter((path) => entries.get(path) !== this.baseIndex.get(path))
    const absent = '0'.repeat(this.idOf(Buffer.alloc(0)).length)
    const index = differing.map((path) => `0 ${absent}\t${path}\0${entries.get(path) ?? ''}`).join('')
    const texts = [index, ...changes.map(({ content }) => content?.toString('latin1') ?? '')]
    const named = new Set(texts.flatMap((text) => text.match(this.idPattern) ?? []))
    const tips = [...named].filter((id) => id !== absent && !this.known.has(id))
    const staged = differing.filter((path) => entries.has(path))
    const objects = privacy && tips.length > 0 ? await this.packObjects(tips, staged, privacy) : undefined
    for (const id of tips) this.known.add(id)
    const isIndexNew = index !== this.packedIndex
    this.packedIndex = index
    return { objects, index: isIndexNew ? index : undefined }
  }

  async addObjects(objects: Buffer): Promise<void> {
    if (this.isIntact()) await this.run(['unpack-objects', '-q'], objects)
  }

  async applyIndex(index: string): Promise<void> {
    if (this.isIntact()) await this.run(['update-index', '-z', '--index-info'], index)
  }

  private async packObjects(tips: readonly string[], staged: string[], privacy: Privacy): Promise<Buffer | undefined> {
    const revisions = [...tips, ...[...this.known].map((id) => `^${id}`)].map((line) => `${line}\n`).join('')
    const listed = await this.run(['rev-list', '--objects', '--ignore-missing', '--stdin'], revisions)
    const lines = recordsOf(listed, '\n')
    if (lines.length === 0) return undefined
    const denied = [...staged, ...lines.flatMap((line) => /^\w+ (.+)/s.exec(line)?.[1] ?? [])].find(privacy.isDenied)
    if (denied !== undefined) throw new Error(`they hold ${displayPath(denied)}, which may not be read`)
    const contents = await this.run(['cat-file', '--batch'], lines.map((line) => `${line.split(' ')[0]}\n`).join(''))
    if (privacy.secrets.some((secret) => contents.includes(secret))) throw new Error("they hold a provider's key")
    return this.run(['pack-objects', '-q', '--stdout'], listed)
  }

  /** Through a link or an alternate, git would read or write another repository of this machine. */
  private isIntact(): boolean {
    const kindAt = (path: string): string | undefined => kindOf(statsOf(join(this.folder, path)))
    return (
      kindAt('.git') === 'folder' &&
      kindAt('.git/objects') === 'folder' &&
      kindAt('.git/objects/pack') !== 'link' &&
      kindAt('.git/objects/info/alternates') === undefined &&
      kindAt('.git/index') !== 'link'
    )
  }

  private async readIndex(): Promise<IndexEntries> {
    const entries = new Map<string, string>()
    for (const line of recordsOf(await this.run(['ls-files', '--stage', '-z']), '\0')) {
      const path = line.slice(line.indexOf('\t') + 1)
      entries.set(path, `${entries.get(path) ?? ''}${line}\0`)
    }
    return entries
  }

  private run(args: readonly string[], input?: string | Buffer): Promise<Buffer> {
    const env = {
      GIT_DIR: this.ownFolder,
      GIT_OBJECT_DIRECTORY: join(this.folder, '.git/objects'),
      GIT_INDEX_FILE: join(this.folder, '.git/index'),
    }
    return git(args, { cwd: this.folder, env, input })
  }
}
