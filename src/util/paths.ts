import { existsSync, lstatSync, readlinkSync, realpathSync } from 'node:fs'
import { homedir } from 'node:os'
import { basename, delimiter, dirname, isAbsolute, join, resolve } from 'node:path'

const MAX_LINKS = 40

/** The absolute form of a path that may start at `cwd` or at `~`. */
export function absolutePath(path: string, cwd: string): string {
  return resolve(
    cwd,
    path.replace(/^~(?=\/|$)/, () => homedir()),
  )
}

/** Whether `path` is `folder` or lies below it. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith('/') ? folder : `${folder}/`)
}

/** Where a path really leads, even through a dangling link or to something that is yet to be made. */
export function realPath(path: string, linksFollowed = 0): string {
  // Many paths that are checked are not there, and an exception costs ten times as much as asking first.
  try {
    if (existsSync(path)) return realpathSync.native(path)
  } catch {
    // It has just gone.
  }
  const parent = dirname(path)
  if (parent === path || linksFollowed > MAX_LINKS) return path
  const folder = realPath(parent, linksFollowed)
  const here = join(folder, basename(path))
  try {
    if (!lstatSync(here, { throwIfNoEntry: false })?.isSymbolicLink()) return here
    const target = readlinkSync(here)
    return realPath(isAbsolute(target) ? target : `${folder}/${target}`, linksFollowed + 1)
  } catch {
    return here
  }
}

/** Whether `text` is a path, and not the name of a package. */
export const looksLikePath = (text: string): boolean => /^(\.{0,2}|~)\//.test(text)

/** The top of the git repository that `folder` is in, if it is in one. */
export function repositoryOf(folder: string): string | undefined {
  if (existsSync(join(folder, '.git'))) return folder
  return folder === dirname(folder) ? undefined : repositoryOf(dirname(folder))
}

/** The folders from the top of the repository down to `cwd`. Outside a repository, `cwd` alone. */
export function projectFolders(cwd: string, top = repositoryOf(cwd) ?? cwd): string[] {
  return cwd === top ? [cwd] : [...projectFolders(dirname(cwd), top), cwd]
}

/** PATH for the programs that reins itself relies on. The agent can write to the workspace, so none may come from it. */
export function pathOutside(cwd: string): string {
  const folders = (process.env.PATH ?? '').split(delimiter).filter((folder) => isAbsolute(folder))
  return folders.filter((folder) => cwd === '/' || !isWithin(realPath(folder), cwd)).join(delimiter)
}

/** The folder whose permissions keep this user from seeing whether `path` exists, if one does. */
export function closedFolderAbove(path: string): string | undefined {
  try {
    lstatSync(path, { throwIfNoEntry: false })
    return undefined
  } catch (error) {
    const isClosed = (error as NodeJS.ErrnoException).code === 'EACCES'
    return isClosed ? (closedFolderAbove(dirname(path)) ?? dirname(path)) : undefined
  }
}
