// Notes the branch, commit and index of the workspace's repository, so that a rewind can offer to put them back.
import { existsSync, mkdirSync, renameSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { gzip } from 'node:zlib'
import { looseHeadIn } from '../../util/git-folder.ts'
import { askRepository, fromRaw } from '../../util/git.ts'
import type { RepositoryState, SnapshotStore } from './store.ts'

/** It has neither part if there is no repository. */
export async function readHead({ workspace, signal }: SnapshotStore): Promise<Omit<RepositoryState, 'index'>> {
  const loose = looseHeadIn(workspace.cwd)
  if (loose) return loose
  const ask = (...args: string[]): Promise<string[]> =>
    askRepository(args, { cwd: workspace.cwd, signal }).then(
      (output) => fromRaw(output).split('\n'),
      () => [],
    )
  const [head, name] = await ask('rev-parse', 'HEAD', '--symbolic-full-name', 'HEAD', '--')
  if (head) return name?.startsWith('refs/') ? { head, branch: name } : { head }
  const [branch] = await ask('symbolic-ref', '-q', 'HEAD')
  return branch ? { branch } : {}
}

/** Keeps the `tracked` part of a listing under the name `hash`, unless it is there already. */
export async function keepStaged({ folder }: SnapshotStore, hash: string, tracked: string): Promise<void> {
  const path = join(folder, 'staged', hash)
  if (existsSync(path)) return
  mkdirSync(join(folder, 'staged'), { recursive: true, mode: 0o700 })
  const draft = join(folder, 'staged', `${hash}.draft`)
  const chunkSize = Math.min(2 ** 20, tracked.length + 1024)
  const packed = await promisify(gzip)(Buffer.from(tracked, 'latin1'), { level: 1, chunkSize })
  await writeFile(draft, packed, { mode: 0o600, flush: true })
  renameSync(draft, path)
}
