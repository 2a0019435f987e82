import { join, relative } from 'node:path'
import type { SessionStore } from '../../core/index.ts'
import { repositoryOf } from '../../util/paths.ts'
import { worktreesFolderOf } from '../../util/worktree-paths.ts'
import type { Place } from '../config/compose.ts'
import { worktreesIn } from '../worktrees/remove.ts'

/** The newest session of a folder and of the same folder in its worktrees. `worktree` narrows that to them, or to one. */
export async function newestAround(
  store: SessionStore,
  { cwd, home }: Place,
  worktree: boolean | string,
): Promise<string | undefined> {
  const main = repositoryOf(cwd) ?? cwd
  const counterparts = worktreesIn(worktreesFolderOf(home, main))
    .filter(({ name }) => typeof worktree !== 'string' || name === worktree)
    .map(({ folder }) => join(folder, relative(main, cwd)))
  const newestIn = async (folder: string): Promise<{ id: string; updatedAt: number }[]> => {
    const id = await store.newest(folder)
    return id === undefined ? [] : [{ id, updatedAt: (await store.info(id))?.updatedAt ?? 0 }]
  }
  const found = await Promise.all([...(worktree === false ? [cwd] : []), ...counterparts].map(newestIn))
  return found.flat().toSorted((a, b) => b.updatedAt - a.updatedAt)[0]?.id
}
