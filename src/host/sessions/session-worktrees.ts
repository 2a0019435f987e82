import { stripVTControlCharacters } from 'node:util'
import type { SessionStore } from '../../core/index.ts'
import { messageOf } from '../../util/errors.ts'
import { isWithin } from '../../util/paths.ts'
import { printable } from '../../util/printable.ts'
import { environmentWithout, redact } from '../../util/secrets.ts'
import { worktreeAround } from '../../util/worktree-paths.ts'
import type { Runtime } from '../runtime/runtime.ts'
import type { RuntimeHandle } from './runtimes.ts'
import { type Claim, claimAgain, claimForNewSession } from '../worktrees/create.ts'
import { sweep, tidy } from '../worktrees/remove.ts'
import type { Setup } from '../worktrees/setup.ts'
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

/** `runtime` is the main checkout's. Its rows hold only what the person has trusted. */
function setupOf({ ctx, composition }: Runtime, say: Say, signal: AbortSignal): Setup {
  const row = composition.rows.find(({ id, state }) => id === 'worktrees' && state === 'on')
  const { setup, timeoutSeconds = 1800 } = (row?.settings ?? {}) as { setup?: string; timeoutSeconds?: number }
  const secrets = ctx.get('llm')?.secrets() ?? []
  const clean = (line: string): string => printable(stripVTControlCharacters(redact(line, secrets)))
  return {
    command: setup,
    timeoutSeconds,
    env: environmentWithout(secrets),
    say: (line) => say(clean(line)),
    clean,
    signal,
  }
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
