import { closeSync, existsSync, mkdirSync, openSync, readFileSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { ReinsError } from '../../util/errors.ts'
import { writePrivateJson } from '../../util/files.ts'
import { askRepository, fromRaw, type RawPath, splitAtNuls } from '../../util/git.ts'
import { lockWithin, tryLock } from '../../util/lock.ts'
import { stateFolderIn } from '../../util/worktree-paths.ts'

export interface WorktreeRecord {
  /** The top of the main checkout. */
  readonly main: string
  /** The repository's git folder, and this worktree's own folder in that. */
  readonly commonDir: string
  readonly gitDir: string
  readonly branch: string
  /** The commit that it was made from. */
  readonly start: string
  /** `removed` had no unmerged work, and is made again if one of its sessions goes on. */
  readonly status: 'creating' | 'ready' | 'removed'
  /** The tree of its files when it last had nothing that the main checkout lacks. Merges start from this. */
  readonly base: string
  /** The ignored files and folders that it had once it was set up, and when each was last written. */
  readonly ignored?: Readonly<Record<RawPath, number>>
  /** The commit that it was at when it was removed. */
  readonly head?: string
  /** A merge that has begun to write: the main checkout's trees before and after, and the next base. */
  readonly pending?: { readonly from: string; readonly to: string; readonly base: string }
  /** The files that were given to the agent with conflicts in them. */
  readonly conflicts?: readonly RawPath[]
}

const LOCK_WAIT_MS = 120_000
export const NO_HOOKS = ['-c', 'core.hooksPath=/dev/null']

export const lineOf = (output: string): string => fromRaw(output).replace(/\n$/, '')

function openLock(path: string): number {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
  return openSync(path, 'a+', 0o600)
}

async function withLock<T>(path: string, job: (fd: number) => Promise<T>): Promise<T> {
  const fd = openLock(path)
  try {
    if (!(await lockWithin(fd, LOCK_WAIT_MS)))
      throw new ReinsError('WORKTREE_IN_USE', 'another process is still busy with this worktree. Try again later')
    return await job(fd)
  } finally {
    closeSync(fd)
  }
}

/** One worktree's record and locks, and the safe way to ask git about it. */
export class Worktree {
  readonly folder: string
  readonly name: string
  readonly stateFolder: string
  /** Open while `locked` runs. git inherits it, so that a git that outlives a killed reins still keeps others out. */
  lockFd: number | undefined

  constructor(folder: string) {
    this.folder = folder
    this.name = basename(folder)
    this.stateFolder = join(stateFolderIn(dirname(folder)), this.name)
  }

  get isKnown(): boolean {
    return existsSync(join(this.stateFolder, 'record.json'))
  }

  get record(): WorktreeRecord {
    return JSON.parse(readFileSync(join(this.stateFolder, 'record.json'), 'utf8')) as WorktreeRecord
  }

  get isPresent(): boolean {
    return this.isKnown && this.record.status === 'ready' && existsSync(this.folder)
  }

  save(record: WorktreeRecord): void {
    writePrivateJson(join(this.stateFolder, 'record.json'), record)
  }

  update(change: Partial<WorktreeRecord>): void {
    this.save({ ...this.record, ...change })
  }

  /** Every look at its files, and every change to it, happens in here. */
  locked<T>(job: () => Promise<T>): Promise<T> {
    return withLock(`${this.stateFolder}.lock`, (fd) => {
      this.lockFd = fd
      return job().finally(() => (this.lockFd = undefined))
    })
  }

  /** For changes to the main checkout and its repository, which all its worktrees share. Take it within `locked`. */
  withMainLocked<T>(job: () => Promise<T>): Promise<T> {
    return withLock(join(dirname(this.stateFolder), '.lock'), job)
  }

  /** Says that a session works here, until the returned function is called or the process dies. Call it in `locked`. */
  claim(): () => void {
    let fd: number | undefined = openLock(`${this.stateFolder}.use`)
    tryLock(fd, { shared: true })
    return () => {
      if (fd !== undefined) closeSync(fd)
      fd = undefined
    }
  }

  /** Call it in `locked`. */
  isInUse(): boolean {
    const fd = openLock(`${this.stateFolder}.use`)
    const isFree = tryLock(fd)
    closeSync(fd)
    return !isFree
  }

  /**
   * Runs git on the worktree's index or refs. The folders are named, because the agent may have rewritten `.git`. No
   * command that reads a file's content may be given: it would run filters, which may be scripts in the worktree.
   */
  git(...args: string[]): Promise<string> {
    const { gitDir, commonDir } = this.record
    const env = { GIT_DIR: gitDir, GIT_COMMON_DIR: commonDir, GIT_WORK_TREE: this.folder }
    return askRepository([...NO_HOOKS, ...args], { cwd: this.folder, env, lockFd: this.lockFd })
  }

  /** The same for the main checkout. */
  mainGit(...args: string[]): Promise<string> {
    const { main } = this.record
    if (!existsSync(main)) throw new ReinsError('NO_REPOSITORY', `the main checkout, ${main}, no longer exists`)
    return askRepository([...NO_HOOKS, ...args], { cwd: main, lockFd: this.lockFd })
  }

  /** The tracked files, and the others that are not ignored. */
  async listFiles(): Promise<RawPath[]> {
    return splitAtNuls(await this.git('ls-files', '-z', '--cached', '--others', '--exclude-standard'))
  }
}
