import { tidy } from '../../../host/worktrees/remove.ts'
import { Worktree } from '../../../host/worktrees/worktree.ts'
import { worktreeAround } from '../../../util/worktree-paths.ts'
import { EXIT } from '../output/exit.ts'
import { confirm, printJson, say } from '../output/print.ts'
import { type Flags, home, store } from './place.ts'

export async function remove(prefixes: string[], { json, yes }: Flags & { yes?: boolean }): Promise<number> {
  const ids = [...new Set(await Promise.all(prefixes.map((prefix) => store.resolve(prefix))))]
  if (!yes && !(await confirm(`Delete ${ids.join(', ')} for good?`))) return EXIT.failed
  const worktrees = new Set<string>()
  for (const id of ids) {
    // A subagent may have gone with its parent just now.
    const info = await store.info(id)
    if (info) await store.delete(id)
    const worktree = info?.cwd && worktreeAround(info.cwd, home)
    if (worktree) worktrees.add(worktree.folder)
    if (json) printJson({ id, deleted: true })
    else say(`Deleted ${id}.`)
  }
  for (const folder of worktrees) {
    const note = await tidy(new Worktree(folder))
    if (note) say(note)
  }
  return EXIT.done
}
