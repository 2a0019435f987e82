import { lstatSync, mkdirSync, readdirSync, rmSync, type Stats, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { codeOf } from '../../util/errors.ts'
import { foldersAbove, fromRaw, git, joinWithNuls, onDisk, type RawPath, splitAtNuls } from '../../util/git.ts'
import { lineOf, type Worktree } from './worktree.ts'

export type Side = 'main' | 'worktree'

export interface Change {
  readonly path: RawPath
  readonly kind: 'added' | 'changed' | 'deleted'
}

/** The labels of the two sides in conflict markers. */
export const LABELS = { main: 'main-checkout', worktree: 'worktree' } as const
const BYTES_AS_THEY_ARE = '* -text -filter -ident -working-tree-encoding !eol !merge !diff !conflict-marker-size\n'
const IDENTITY = {
  GIT_AUTHOR_NAME: 'reins',
  GIT_AUTHOR_EMAIL: '',
  GIT_COMMITTER_NAME: 'reins',
  GIT_COMMITTER_EMAIL: '',
}

export function statIn(top: string, path: RawPath): Stats | undefined {
  try {
    return lstatSync(onDisk(top, path), { throwIfNoEntry: false })
  } catch (error) {
    if (codeOf(error) === 'ENOTDIR') return undefined
    throw error
  }
}

/** Those of `paths` that are files or links, and are reached through no link. */
function filesAmong(top: string, paths: Iterable<RawPath>): Set<RawPath> {
  const folders = new Map<RawPath, boolean>()
  const isFolder = (path: RawPath): boolean => {
    if (!folders.has(path)) folders.set(path, statIn(top, path)?.isDirectory() === true)
    return folders.get(path) === true
  }
  const isFile = (path: RawPath): boolean => {
    const stats = foldersAbove(path).every(isFolder) ? statIn(top, path) : undefined
    return stats !== undefined && (stats.isFile() || stats.isSymbolicLink())
  }
  return new Set([...new Set(paths)].filter(isFile))
}

/**
 * A worktree's private repository, in which the files of both sides are recorded and merged, byte for byte. It borrows
 * the real repository's objects and none of its config, so no hook, filter or merge driver can run.
 */
export class Trees {
  private readonly worktree: Worktree
  private readonly folder: string

  constructor(worktree: Worktree) {
    this.worktree = worktree
    this.folder = join(worktree.stateFolder, 'git')
  }

  async init(): Promise<void> {
    const format = lineOf(await this.worktree.mainGit('rev-parse', '--show-object-format'))
    const call = { cwd: this.worktree.stateFolder, env: { GIT_CONFIG_NOSYSTEM: '1' } }
    await git(['init', '--quiet', '--bare', '--template=', `--object-format=${format}`, this.folder], call)
    mkdirSync(join(this.folder, 'info'), { recursive: true })
    writeFileSync(join(this.folder, 'info/attributes'), BYTES_AS_THEY_ARE)
    writeFileSync(join(this.folder, 'objects/info/alternates'), `${join(this.worktree.record.commonDir, 'objects')}\n`)
  }

  topOf(side: Side): string {
    return side === 'main' ? this.worktree.record.main : this.worktree.folder
  }

  /**
   * Records a side's files, and gives their tree. The files of `including` count even if they are ignored there. Of the
   * main checkout's untracked files only those count, since no other can take part in a merge.
   */
  async capture(side: Side, including: readonly string[]): Promise<string> {
    const { worktree } = this
    const listed = side === 'main' ? splitAtNuls(await worktree.mainGit('ls-files', '-z')) : await worktree.listFiles()
    const included = await Promise.all(including.map((tree) => this.pathsOf(tree)))
    const files = filesAmong(this.topOf(side), [listed, ...included].flat())
    // A git that was killed leaves its lock behind. Ours proves that none is running.
    rmSync(join(this.folder, `${side}.index.lock`), { force: true })
    const gone = splitAtNuls(await this.git(['ls-files', '-z'], { side })).filter((path) => !files.has(path))
    if (gone.length > 0)
      await this.git(['update-index', '--force-remove', '-z', '--stdin'], { side, input: joinWithNuls(gone) })
    await this.git(['update-index', '--add', '--remove', '--replace', '-z', '--stdin'], {
      side,
      input: joinWithNuls([...files]),
    })
    return lineOf(await this.git(['write-tree'], { side }))
  }

  /** The submodules and other repositories in the worktree that have files, which no tree holds. */
  async nestedRepositories(): Promise<string[]> {
    const { folder } = this.worktree
    const listed = await this.worktree.listFiles()
    // Git lists nothing within a submodule, even one that was never checked out.
    const isNested = (path: RawPath): boolean =>
      statIn(folder, path)?.isDirectory() === true &&
      readdirSync(onDisk(folder, path)).length > 0 &&
      !listed.some((other) => other.startsWith(`${path}/`))
    return listed.filter(isNested).map(fromRaw)
  }

  async changes(from: string, to: string): Promise<Change[]> {
    const output = await this.git(['diff-tree', '-r', '-z', '--no-renames', '--name-status', from, to])
    return Array.from(output.matchAll(/(\w)\0([^\0]*)\0/g), ([, status, path = '']) => ({
      path,
      kind: status === 'A' ? 'added' : status === 'D' ? 'deleted' : 'changed',
    }))
  }

  async patch(from: string, to: string): Promise<string> {
    return fromRaw(await this.git(['-c', 'core.quotePath=false', 'diff-tree', '-r', '-p', '-M', from, to]))
  }

  /** Merges three trees. Where the sides conflict, the result has both, between markers. */
  async merge(base: string, sides: Record<Side, string>): Promise<{ tree: string; conflicts: RawPath[] }> {
    const parent = lineOf(await this.git(['commit-tree', '-m', 'base', base]))
    for (const side of ['main', 'worktree'] as const) {
      const commit = await this.git(['commit-tree', '-m', side, '-p', parent, sides[side]])
      writeFileSync(join(this.folder, 'refs/heads', LABELS[side]), commit)
    }
    const command = ['-c', 'merge.directoryRenames=false', 'merge-tree', '--stdin', '--name-only', '--no-messages']
    const output = await this.git(command, { input: `${LABELS.main} ${LABELS.worktree}\n` })
    const [, tree = '', ...conflicts] = splitAtNuls(output)
    return { tree, conflicts: conflicts.filter(Boolean) }
  }

  /** Writes these files of `tree` into a folder of ours for the length of `job`. */
  async withFiles<T>(tree: string, paths: readonly RawPath[], job: (folder: string) => Promise<T>): Promise<T> {
    const staging = join(this.folder, 'staging')
    const clear = (): void => rmSync(staging, { recursive: true, force: true })
    clear()
    mkdirSync(join(staging, 'files'), { recursive: true })
    const env = { GIT_INDEX_FILE: join(staging, 'index'), GIT_WORK_TREE: join(staging, 'files') }
    await this.git(['read-tree', tree], { env })
    await this.git(['checkout-index', '-z', '--stdin'], { env, input: joinWithNuls(paths) })
    return job(env.GIT_WORK_TREE).finally(clear)
  }

  /** Drops what only saves time. */
  shrink(): void {
    for (const side of Object.keys(LABELS)) rmSync(join(this.folder, `${side}.index`), { force: true })
  }

  private async pathsOf(tree: string): Promise<RawPath[]> {
    return splitAtNuls(await this.git(['ls-tree', '-r', '-z', '--name-only', tree]))
  }

  private git(
    args: readonly string[],
    { side, input, env }: { side?: Side; input?: string; env?: NodeJS.ProcessEnv } = {},
  ): Promise<string> {
    const ofSide = side && { GIT_WORK_TREE: this.topOf(side), GIT_INDEX_FILE: join(this.folder, `${side}.index`) }
    return git(args, {
      cwd: side ? this.topOf(side) : this.folder,
      env: { GIT_DIR: this.folder, GIT_CONFIG_NOSYSTEM: '1', ...IDENTITY, ...ofSide, ...env },
      input,
      lockFd: this.worktree.lockFd,
    })
  }
}
