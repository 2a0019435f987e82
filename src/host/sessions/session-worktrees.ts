import type { SessionStore } from '../../core/index.ts'
import { messageOf } from '../../util/errors.ts'
import { isWithin } from '../../util/paths.ts'
import { worktreeAround } from '../../util/worktree-paths.ts'
import type { RuntimeHandle } from './runtimes.ts'
import { type Claim, claimAgain, claimForNewSession } from '../worktrees/create.ts'
import { sweep, tidy } from '../worktrees/remove.ts'
import { type Setup, setupOf } from '../worktrees/setup.ts'
import { Worktree } from '../worktrees/worktree.ts'

type Say = (line: string) => void

export interface WorktreeOwner {
  readonly home: string
  readonly store: SessionStore
  readonly acquire: (cwd: string) => Promise<RuntimeHandle>
  readonly say: Say
  /** Aborts when the manager closes. */
  readonly signal: AbortSignal
}

/** The worktrees that one manager's sessions work in. */
export class SessionWorktrees {
  private readonly owner: WorktreeOwner
  private readonly used = new Set<string>()

  constructor(owner: WorktreeOwner) {
    this.owner = owner
  }

  /** Finds or makes a new session's worktree, or makes sure that the one that `cwd` lies in is there. */
  async claim(cwd: string, wanted: boolean | string, say = this.owner.say): Promise<Claim> {
    const { home, store } = this.owner
    const around = wanted === false ? worktreeAround(cwd, home) : undefined
    const claim = await (around
      ? claimAgain(around.folder, cwd, () => this.setupIn(around.mainFolder, say))
      : claimForNewSession(cwd, typeof wanted === 'string' ? wanted : undefined, home, await this.setupIn(cwd, say)))
    this.used.add(claim.worktree.folder)
    const hasSessions = async (folder: string): Promise<boolean> =>
      (await store.list()).some((session) => isWithin(session.cwd ?? '', folder))
    if (!around) await sweep(claim.worktree, hasSessions).catch((error: unknown) => say(messageOf(error)))
    return claim
  }

  /** Removes those that have no unmerged work, and reminds the person of the others. */
  async tidy(folders: Iterable<string> = this.used): Promise<void> {
    for (const folder of folders) {
      const note = await tidy(new Worktree(folder))
      if (note) this.owner.say(note)
    }
  }

  private async setupIn(cwd: string, say: Say): Promise<Setup> {
    const handle = await this.owner.acquire(cwd)
    const setup = setupOf(handle.runtime, say, this.owner.signal)
    await handle.release()
    return setup
  }
}
