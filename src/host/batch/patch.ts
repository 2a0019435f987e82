// Compares a checkout with its base. Git runs with the private folder's configuration, so nothing that the agent wrote
// into `.git` or `.gitattributes` can make it start a program.
import { copyFileSync, lstatSync, mkdirSync, renameSync, rmSync, statSync, utimesSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { codeOf, ReinsError } from '../../util/errors.ts'
import { fromRaw, git, joinWithNuls, type RawPath, splitAtNuls } from '../../util/git.ts'
import { NO_CONFIG, uniqueName } from './git-folder.ts'

interface Place {
  readonly folder: string
  readonly privateFolder: string
  readonly commit: string
}

/** A version is a mode and the id of a content, which are zeros if the file was deleted. */
type FileVersion = readonly [path: RawPath, version: string]

/** Files that differ from the base, as the log keeps them for `setup`. */
export interface Changes {
  readonly files: readonly FileVersion[]
  /** New folders with too many files to list, such as a `node_modules` that is not ignored. Each ends in a slash. */
  readonly folders: readonly RawPath[]
}

export const NO_CHANGES: Changes = { files: [], folders: [] }

export function isAmong(files: readonly FileVersion[]): (file: FileVersion) => boolean {
  const keys = new Set(files.map((file) => file.join('\0')))
  return (file) => keys.has(file.join('\0'))
}

const MAX_LISTED_IN_FOLDER = 200
const STATUS = ['--no-optional-locks', 'status', '--porcelain', '-z', '--no-renames', '--ignore-submodules=all']

/** Git looks into the files that are no older than the index, since their times prove nothing. So a copy keeps its age. */
export function copyIndex(from: string, to: string): void {
  const seconds = Math.floor(statSync(from).mtimeMs / 1000)
  copyFileSync(from, to)
  utimesSync(to, seconds, seconds)
}

/** A copy of the base's index, into which the checkout's changes are put. */
class Comparison {
  private readonly place: Place
  private readonly index: string

  private constructor(place: Place) {
    this.place = place
    this.index = join(place.privateFolder, uniqueName('index'))
    copyIndex(join(place.privateFolder, 'index'), this.index)
  }

  static run<T>(place: Place, job: (comparison: Comparison) => Promise<T>): Promise<T> {
    const comparison = new Comparison(place)
    return job(comparison).finally(() => rmSync(comparison.index, { force: true }))
  }

  git(args: readonly string[], input?: string, index = this.index): Promise<string> {
    const { folder, privateFolder } = this.place
    const env = { ...NO_CONFIG, GIT_DIR: privateFolder, GIT_WORK_TREE: folder, GIT_INDEX_FILE: index }
    return git(args, { cwd: folder, env, input })
  }

  /** Takes lines of `MODE ID<tab>PATH`. The mode 0 removes an entry. */
  async setEntries(entries: readonly string[]): Promise<void> {
    if (entries.length > 0) await this.git(['update-index', '-z', '--index-info'], joinWithNuls(entries))
  }

  /** Puts every change outside the `skipped` folders into the index. It returns false if there is none. */
  async stage(skipped: readonly RawPath[]): Promise<boolean> {
    const isWanted = (path: RawPath): boolean => !skipped.some((folder) => path.startsWith(folder))
    const lines = await this.status(isWanted)
    const pathsOf = (isDeleted: boolean): RawPath[] =>
      lines.filter((line) => (line[1] === 'D') === isDeleted).map((line) => line.slice(3))
    const deleted = new Set(pathsOf(true))
    const forced = (await this.trackedThoughIgnored()).filter((path) => isWanted(path) && !deleted.has(path))
    const present = [...pathsOf(false), ...forced]
    await this.setEntries([...deleted].map((path) => `0 ${this.place.commit}\t${path}`))
    if (present.length > 0)
      await this.git(['update-index', '--add', '--remove', '--replace', '-z', '--stdin'], joinWithNuls(present))
    return deleted.size + present.length > 0
  }

  async staged(): Promise<{ readonly path: RawPath; readonly before: string; readonly after: string }[]> {
    const raw = await this.git(['diff-index', '--cached', '-z', this.place.commit])
    return Array.from(raw.matchAll(/:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)\0/g), (match) => {
      const [, oldMode, newMode, oldId, newId, path = ''] = match
      return { path, before: `${oldMode} ${oldId}`, after: `${newMode} ${newId}` }
    })
  }

  async largeNewFolders(): Promise<RawPath[]> {
    const untracked = async (depth: string): Promise<RawPath[]> =>
      splitAtNuls(await this.git([...STATUS, `--untracked-files=${depth}`])).map((line) => line.slice(3))
    const files = await untracked('all')
    if (files.length <= MAX_LISTED_IN_FOLDER) return []
    const isLarge = (folder: RawPath): boolean =>
      files.filter((path) => path.startsWith(folder)).length > MAX_LISTED_IN_FOLDER
    return (await untracked('normal')).filter((path) => path.endsWith('/') && isLarge(path))
  }

  private async status(isWanted: (path: RawPath) => boolean): Promise<string[]> {
    const all = splitAtNuls(await this.git([...STATUS, '--untracked-files=all']))
    const lines = all.filter((line) => isWanted(line.slice(3)))
    // Git doesn't look into a repository that was made inside this one, unless the index has a file there. That entry
    // then shows as deleted, and so leaves the index again.
    const nested = lines.filter((line) => line.endsWith('/')).map((line) => line.slice(3))
    if (nested.length === 0) return lines
    await this.setEntries(nested.map((folder) => `100644 ${this.place.commit}\t${folder}${uniqueName('none')}`))
    return this.status((path) => isWanted(path) && !nested.includes(path))
  }

  /** What the agent added with `git add --force`. Its index is read as data, and may be anything. */
  private async trackedThoughIgnored(): Promise<RawPath[]> {
    const own = join(this.place.folder, '.git/index')
    try {
      const stats = lstatSync(own)
      if (!stats.isFile() || stats.size === statSync(join(this.place.privateFolder, 'index')).size) return []
      return splitAtNuls(await this.git(['ls-files', '-z', '--cached', '--ignored', '--exclude-standard'], '', own))
    } catch (error) {
      if (['ENOENT', 'ENOTDIR', 'GIT_FAILED'].includes(codeOf(error))) return []
      throw error
    }
  }
}

/** How the checkout differs from its base. Without `folders`, it finds those that are too large to list. */
export function changesIn(place: Place, folders?: readonly RawPath[]): Promise<Changes> {
  return Comparison.run(place, async (comparison) => {
    const skipped = folders ?? (await comparison.largeNewFolders())
    const staged = (await comparison.stage(skipped)) ? await comparison.staged() : []
    return { files: staged.map(({ path, after }) => [path, after] as const), folders: skipped }
  })
}

/** Puts files back as `changesIn` found them in this checkout. Git does the writing, since it follows no link on the way. */
export async function restoreFiles(place: Place, files: Changes['files']): Promise<void> {
  if (files.length === 0) return
  const pathsOf = (isDeleted: boolean): RawPath[] =>
    files.filter(([, version]) => version.startsWith('0') === isDeleted).map(([path]) => path)
  await Comparison.run(place, async (comparison) => {
    await comparison.setEntries(files.map(([path, version]) => `${version}\t${path}`))
    for (const path of pathsOf(true))
      await comparison.git(['--literal-pathspecs', 'clean', '--force', '-x', '--', fromRaw(path)])
    await comparison.git(['checkout-index', '--force', '-z', '--stdin'], joinWithNuls(pathsOf(false)))
  })
}

/**
 * Writes the patch from the base to the checkout, and returns how many files it changes. A file that is still as
 * `ofSetup` has it is left out. One that the agent changed after `setup` did is in it whole, or it would not apply.
 */
export async function writePatch(place: Place, ofSetup: Changes, file: string): Promise<number> {
  const patch = await Comparison.run(place, async (comparison) => {
    if (!(await comparison.stage(ofSetup.folders))) return ''
    const isOfSetup = isAmong(ofSetup.files)
    const staged = ofSetup.files.length > 0 ? await comparison.staged() : []
    const untouched = staged.filter(({ path, after }) => isOfSetup([path, after]))
    await comparison.setEntries(untouched.map(({ path, before }) => `${before}\t${path}`))
    return comparison.git(['diff-index', '--cached', '--binary', '--full-index', place.commit])
  }).catch((error: unknown) => {
    throw codeOf(error) === 'WORKSPACE_TOO_LARGE' ? new ReinsError('TOO_LARGE', 'the patch is over 256 MiB') : error
  })
  const draft = `${file}.draft`
  mkdirSync(dirname(file), { recursive: true })
  await writeFile(draft, patch, { encoding: 'latin1', flush: true })
  renameSync(draft, file)
  // A file that changes its type has the same heading twice.
  return new Set(`\n${patch}`.match(/\ndiff --git [^\n]*/g)).size
}
