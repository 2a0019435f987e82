// Finds what would be lost with a worktree's folder. Call these in `locked`.
import { readdirSync, readFileSync, readlinkSync } from 'node:fs'
import { fromRaw, onDisk, type RawPath, splitAtNuls } from '../../util/git.ts'
import { statIn, Trees } from './trees.ts'
import type { Worktree } from './worktree.ts'

/** Ignored files and folders that a package manager, a compiler or a test run makes again. */
const GENERATED =
  /(^|\/)(node_modules|vendor|\.?venv|\.tox|target|dist|build|\.next|\.nuxt|\.turbo|\.gradle|\.?coverage|__pycache__|\.\w*cache|\.DS_Store|[^/]+\.(egg-info|pyc|o|class|tsbuildinfo))(\/|$)/

/** What git would record of a path. */
function contentOf(top: string, path: RawPath): string | undefined {
  const stats = statIn(top, path)
  if (stats?.isSymbolicLink()) return `link ${readlinkSync(onDisk(top, path), 'latin1')}`
  return stats?.isFile() ? `${stats.mode & 0o100} ${readFileSync(onDisk(top, path), 'latin1')}` : undefined
}

/** The paths that have changed since the last merge. If the main checkout got them all in another way, that counts as one. */
export async function unmergedIn(worktree: Worktree): Promise<string[]> {
  const trees = new Trees(worktree)
  const { base, main, pending } = worktree.record
  const own = await trees.capture('worktree', [base])
  const paths = (await trees.changes(base, own)).map(({ path }) => path)
  const isInMain = (path: RawPath): boolean =>
    statIn(main, path)?.size === statIn(worktree.folder, path)?.size &&
    contentOf(main, path) === contentOf(worktree.folder, path)
  const isMerged = paths.length > 0 && !pending && paths.every(isInMain)
  if (isMerged) worktree.update({ base: own })
  return [...(isMerged ? [] : paths.map(fromRaw)), ...(await trees.nestedRepositories())]
}

/** When each ignored file was last written. A folder goes by the newest file in it. Generated ones are left out. */
export async function ignoredIn(worktree: Worktree): Promise<Record<RawPath, number>> {
  const { folder } = worktree
  const writtenAt = (path: RawPath): number => {
    const stats = GENERATED.test(path) ? undefined : statIn(folder, path)
    if (!stats?.isDirectory()) return stats?.ctimeMs ?? 0
    const names = readdirSync(onDisk(folder, path), 'latin1')
    return names.reduce((newest, name) => Math.max(newest, writtenAt(`${path}/${name}`)), 0)
  }
  const listed = await worktree.git('ls-files', '-z', '--others', '--ignored', '--exclude-standard', '--directory')
  const times = splitAtNuls(listed).map((path) => [path, writtenAt(path.replace(/\/$/, ''))] as const)
  return Object.fromEntries(times.filter(([, time]) => time > 0))
}

/** An ignored file or folder that was written after the set-up, such as a `.env` or a folder of results. */
export async function ignoredWorkIn(worktree: Worktree): Promise<string | undefined> {
  const { ignored = {} } = worktree.record
  const found = Object.entries(await ignoredIn(worktree)).find(([path, time]) => ignored[path] !== time)
  return found && fromRaw(found[0])
}

/** A stash that was made on the worktree's branch. It outlives the worktree, but is easily forgotten. */
export async function stashOf(worktree: Worktree): Promise<string | undefined> {
  if (!(await worktree.mainGit('for-each-ref', 'refs/stash'))) return undefined
  const stashes = await worktree.mainGit('log', '-g', '--no-show-signature', '--format=%gd %gs', 'refs/stash', '--')
  const all = Array.from(stashes.matchAll(/^(\S+) (?:WIP on|On) (\S+):/gm))
  return all.find(([, , branch]) => branch === worktree.record.branch)?.[1]
}
