import { existsSync, rmSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { namesIn } from '../kernel/files.ts'
import { socketPath } from '../plugins/control/socket.ts'
import { evict } from '../plugins/snapshots/prune.ts'
import { listSessions } from '../store/catalog.ts'
import { hold } from '../store/holder.ts'
import { idOf, Layout, LOG_SUFFIX } from '../store/layout.ts'

/** Deletes a log, its subagents' and all that is kept beside it. A workspace's snapshots go with its last session: forks share them. */
export async function deleteSession(home: string, path: string): Promise<void> {
  const [folder, id] = [dirname(path), idOf(path)]
  const log = await hold(path)
  try {
    const children = listSessions(new Layout(home)).filter(({ spawnedBy }) => spawnedBy === id)
    for (const child of children) await deleteSession(home, child.path)
    const sidecars = namesIn(folder).filter((name) => name.startsWith(`${id}.`) && name !== basename(path))
    for (const file of [
      ...sidecars.map((name) => join(folder, name)),
      socketPath(home, id),
      new Layout(home).headingCache,
      path,
    ])
      rmSync(file, { force: true })
    rmSync(join(home, 'output', id), { recursive: true, force: true })
  } finally {
    await log.release()
  }
  const vault = join(home, 'snapshots', basename(folder))
  if (existsSync(vault) && !namesIn(folder).some((name) => name.endsWith(LOG_SUFFIX))) evict(vault)
}
