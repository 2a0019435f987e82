// Reads a repository that may be anyone's. Nothing here writes to it, or runs a program that its config names.
import { codeOf, ReinsError } from '../../util/errors.ts'
import { repositoryAround } from '../../util/git-folder.ts'
import { askRepository, fromRaw, splitAtNuls, toRaw } from '../../util/git.ts'

/** git calls a larger file binary, and so never prints it. */
export const MAX_FILE_BYTES = 2 * 2 ** 20

const SETTINGS = [`core.bigFileThreshold=${MAX_FILE_BYTES}`, 'core.quotePath=false', 'diff.suppressBlankEmpty=false']
/** To see whether a submodule is dirty, git would work in it, under the submodule's own config. */
const PATCH_FLAGS = [
  '--patch',
  '--unified=5',
  '--find-renames',
  '--no-ext-diff',
  '--no-textconv',
  '--submodule=short',
  '--ignore-submodules=dirty',
]

function emptyIfNo(error: unknown): string {
  if (codeOf(error) !== 'GIT_SAID_NO') throw error
  return ''
}

export class Repository {
  readonly top: string
  private readonly signal: AbortSignal
  private readonly settings = [...SETTINGS]

  private constructor(top: string, signal: AbortSignal) {
    this.top = top
    this.signal = signal
  }

  static async open(cwd: string, signal: AbortSignal): Promise<Repository> {
    const top = repositoryAround(cwd)
    if (!top) throw new ReinsError('USAGE', `a review needs a git repository, and ${cwd} is in none`)
    const repository = new Repository(top, signal)
    await repository.turnOffFilters()
    return repository
  }

  /** The full id of the commit that `ref` names, or an empty string. Only such ids go into other commands. */
  async commitOf(ref: string): Promise<string> {
    if (/^[-^]|\0/.test(ref)) return ''
    const id = await this.line('rev-parse', '--verify', '--quiet', '--end-of-options', `${ref}^{commit}`)
    return /^[\da-f]+$/.test(id) ? id : ''
  }

  /** From the object itself, since git hides the parents of a shallow clone's oldest commit. */
  async readCommit(id: string): Promise<{ parents: string[]; message: string }> {
    const [header = '', ...message] = fromRaw(await this.git('cat-file', 'commit', id)).split('\n\n')
    const parents = Array.from(header.matchAll(/^parent ([\da-f]+)$/gm), ([, parent = '']) => parent)
    return { parents, message: message.join('\n\n').trim() }
  }

  emptyTree(): Promise<string> {
    return this.line('hash-object', '-t', 'tree', '--stdin')
  }

  /** Without `to`, it compares with the tracked files on disk. Unlike `git diff`, this never refreshes the index. */
  async patch(from: string, to: string | undefined): Promise<string> {
    const command = to ? ['diff-tree', '-r', ...PATCH_FLAGS, from, to] : ['diff-index', ...PATCH_FLAGS, from]
    return fromRaw(await this.git(...command, '--'))
  }

  async untracked(): Promise<string[]> {
    return splitAtNuls(await this.git('ls-files', '--others', '--exclude-standard', '-z')).map(fromRaw)
  }

  /** A file's text in a commit. It is undefined if there is no such file, or if it is too large. */
  async textAt(commit: string, path: string): Promise<string | undefined> {
    const entry = await this.git('--literal-pathspecs', 'ls-tree', '--long', '-z', commit, '--', path)
    const [, id, size] = /^\d+ blob ([\da-f]+) +(\d+)\t/.exec(entry) ?? []
    return id && Number(size) <= MAX_FILE_BYTES ? fromRaw(await this.git('cat-file', 'blob', id)) : undefined
  }

  /** The answer of a command that reads refs or commits, or an empty string if git says no. */
  async line(...args: string[]): Promise<string> {
    return fromRaw(await this.git(...args).catch(emptyIfNo)).trim()
  }

  private git(...args: string[]): Promise<string> {
    const settings = this.settings.flatMap((setting) => ['-c', setting])
    return askRepository([`--work-tree=${this.top}`, ...settings, ...args], { cwd: this.top, signal: this.signal })
  }

  /** git has no flag that keeps it from running a file's filter, so each one that is configured is set to nothing. */
  private async turnOffFilters(): Promise<void> {
    const keys = await this.git('config', '-z', '--name-only', '--get-regexp', '^filter\\.').catch(emptyIfNo)
    for (const raw of new Set(splitAtNuls(keys).map((key) => key.slice(0, key.lastIndexOf('.'))))) {
      const filter = fromRaw(raw)
      if (filter.includes('=') || toRaw(filter) !== raw)
        throw new ReinsError('USAGE', `git's config has a filter that can't be turned off by its name: ${filter}`)
      this.settings.push(`${filter}.clean=`, `${filter}.smudge=`, `${filter}.process=`, `${filter}.required=false`)
    }
  }
}
