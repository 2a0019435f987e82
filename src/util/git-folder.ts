// What can be told of a repository without starting git. Where that is nothing, the caller asks git.
import { closeSync, constants, existsSync, openSync, readSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import { realPath } from './paths.ts'

function readStart(path: string, length: number): Buffer {
  // A pipe in the file's place must not hang us.
  const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK)
  try {
    const start = Buffer.alloc(length)
    return start.subarray(0, readSync(fd, start))
  } finally {
    closeSync(fd)
  }
}

/** The top folder of the repository that `cwd` lies in. */
export function repositoryAround(cwd: string): string | undefined {
  for (let folder = realPath(cwd); ; folder = dirname(folder)) {
    if (existsSync(join(folder, '.git'))) return folder
    if (dirname(folder) === folder) return undefined
  }
}

/** The count in the header of an index file, or 0 if there is none. */
export function entriesInIndex(path: string): number {
  try {
    return readStart(path, 12).readUInt32BE(8)
  } catch {
    return 0
  }
}

/** Where the repository whose top folder is `top` keeps its index. A linked worktree's `.git` is a file that says so. */
export function gitFolderOf(top: string): string {
  const path = join(top, '.git')
  try {
    return resolve(top, /^gitdir: (.*)/.exec(readStart(path, 4096).toString())?.[1] ?? '.git')
  } catch {
    return path
  }
}

/** The branch and its commit, if `top` has a git folder in which each is a plain file, as they are after any commit. */
export function looseHeadIn(top: string): { head: string; branch: string } | undefined {
  const read = (name: string): string => readStart(join(top, '.git', name), 4096).toString()
  try {
    const [, branch] = /^ref: (refs\/heads(?:\/\w[\w.-]*)+)\n$/.exec(read('HEAD')) ?? []
    const [, head] = (branch && /^([\da-f]{40}|[\da-f]{64})\n$/.exec(read(branch))) || []
    return branch && head ? { head, branch } : undefined
  } catch {
    return undefined
  }
}
