import { mkdirSync, mkdtempSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { join } from 'node:path'
import { Checkout, Repositories } from 'reins/batch'
import { receiveRepository } from './shipping.ts'
import type { Database } from '../database/database.ts'
import { FleetError } from '../database/errors.ts'
import { specOf } from '../orders/specs.ts'
import { noSuchSession, searchable } from '../store/rows.ts'
import { git } from './git.ts'
import { restorePacks } from './restore.ts'

export interface ChangeOptions {
  /** The files before the event with this seq. By default those of the base commit. `Infinity` is now. */
  readonly fromSeq?: number | undefined
  /** The same for the patch's end, which is now by default. It may be earlier than `fromSeq`. */
  readonly toSeq?: number | undefined
  /** Only this file or folder. */
  readonly path?: string | undefined
  /** A folder for copies of repositories. */
  readonly cache: string
}

/** The repository and the commit that a session's packs build on. Undefined if it has never had a checkout. */
export async function originOf(database: Database, id: string): Promise<{ repo: string; ref: string } | undefined> {
  const sql = 'SELECT base_commit FROM sessions WHERE id = $1'
  const [row] = (await database.query<{ base_commit: string | null }>(sql, [searchable(id)])).rows
  if (!row) throw noSuchSession(id)
  const spec = await specOf(database, id)
  return spec && row.base_commit ? { repo: spec.repo, ref: row.base_commit } : undefined
}

/** A patch of what a session changed, from its packs. It needs no worker, but must be able to reach the repository. */
export async function changesOf(database: Database, sessionId: string, options: ChangeOptions): Promise<string> {
  const { fromSeq = 0, toSeq = Infinity, path, cache } = options
  const origin = await originOf(database, sessionId)
  if (!origin) throw new FleetError('NO_SNAPSHOT', `session ${sessionId} has no files of its own in the fleet`)
  const base = await new Repositories(cache).pin({ ...origin, repo: await receiveRepository(database, origin, cache) })
  mkdirSync(cache, { recursive: true, mode: 0o700 })
  const scratch = mkdtempSync(join(cache, 'changes-'))
  try {
    // No agent works in this checkout and no pack touches its .git, so git may use that.
    const { folder: cwd } = await Checkout.open(base, join(scratch, 'files'))
    const treeBefore = async (beforeSeq: number): Promise<string> => {
      await restorePacks(database, { sessionId, beforeSeq }, cwd)
      await git(['add', '--all', '--force'], { cwd })
      return (await git(['write-tree'], { cwd })).toString().trim()
    }
    // Packs can only be applied forwards.
    const trees = [await treeBefore(Math.min(fromSeq, toSeq)), await treeBefore(Math.max(fromSeq, toSeq))]
    if (fromSeq > toSeq) trees.reverse()
    const diff = ['-c', 'core.quotePath=false', '--literal-pathspecs', 'diff', '--no-renames', ...trees]
    return (await git([...diff, '--', ...(path ? [path] : [])], { cwd })).toString()
  } finally {
    await Checkout.remove(join(scratch, 'files'))
    await rm(scratch, { recursive: true, force: true })
  }
}
