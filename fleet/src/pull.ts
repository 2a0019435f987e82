// `reins-fleet pull`: copies a session, its subagents and its files to this machine.
import { existsSync, mkdirSync, mkdtempSync, readdirSync, realpathSync, renameSync, statSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { basename, dirname, join, resolve } from 'node:path'
import { defaultHome, JsonlStore, moveSession, type SessionStore } from 'reins'
import { Checkout, Repositories } from 'reins/batch'
import { receiveRepository } from './workspace/shipping.ts'
import { Database } from './database/database.ts'
import { FleetError } from './database/errors.ts'
import { specOf } from './orders/specs.ts'
import { type FleetFlags, resolveDatabaseUrl } from './settings/settings.ts'
import { FAMILY } from './store/leases.ts'
import { PostgresStore } from './store/postgres-store.ts'
import { IS_HELD, type LogEnd, noSuchSession, readLog } from './store/rows.ts'
import { originOf } from './workspace/changes.ts'
import { locate } from './workspace/paths.ts'
import { Repository } from './workspace/repository.ts'
import { restorePacks } from './workspace/restore.ts'

export interface PullOptions {
  /** Where the logs go. */
  readonly store: SessionStore
  /** Where the files go. It must be empty or missing. By default it is named after the session. */
  readonly folder?: string | undefined
  /** Where this machine finds the repository, if the workers' address doesn't work here. */
  readonly repo?: string | undefined
}

export interface Pulled {
  readonly id: string
  readonly folder: string
  readonly isHeld: boolean
}

interface Member extends LogEnd {
  readonly spawned_by: string | null
  readonly given_title: string | null
  readonly is_held: boolean
  readonly packs: number
}

/** One statement, so that the logs and the packs are of the same moment even while the session runs. */
const MOMENT = `
  WITH RECURSIVE ${FAMILY}
  SELECT id, key, next_seq, spawned_by, given_title, ${IS_HELD} AS is_held,
    (SELECT count(*)::integer FROM packs WHERE session = key) AS packs
  FROM sessions WHERE id IN (SELECT id FROM family) ORDER BY id = $1`

/** Builds the checkout beside `folder`, and returns where it is. */
async function checkOut(database: Database, root: Member, scratch: string, repo: string | undefined): Promise<string> {
  const draft = join(scratch, 'files')
  const origin = await originOf(database, root.id)
  if (!origin) throw new FleetError('NO_SNAPSHOT', `session ${root.id} has no files of its own in the fleet`)
  const cache = join(scratch, 'cache')
  const base = await new Repositories(cache)
    .pin({ ...origin, repo: repo ?? (await receiveRepository(database, origin, cache)) })
    .catch((error: Error) => {
      const advice = `The files build on its commit ${origin.ref}. Name a clone that has it with --repo`
      throw new FleetError('FETCH_FAILED', `${error.message}\n${advice}`, { cause: error })
    })
  await Checkout.open(base, draft)
  const repository = await Repository.open(draft, join(scratch, 'packs.git'), base.commit)
  await restorePacks(database, { sessionId: root.id, count: root.packs }, draft, repository)
  return draft
}

/** It only reads the fleet. If it fails, it leaves nothing on this machine. */
export async function pullSession(database: Database, prefix: string, options: PullOptions): Promise<Pulled> {
  const { store } = options
  const fleet = new PostgresStore(database)
  const id = await fleet.resolve(prefix)
  const family = (await database.query<Member>(MOMENT, [id])).rows
  const root = family.at(-1)
  if (root?.id !== id) throw noSuchSession(id)
  if (root.spawned_by) throw new FleetError('USAGE', `${id} is a subagent. Pull its session, ${root.spawned_by}`)
  if (await store.info(id))
    throw new FleetError(
      'SESSION_EXISTS',
      `session ${id} is here already. To pull it anew: reins sessions delete ${id}`,
    )
  const folder = resolve(options.folder ?? id)
  if (existsSync(folder) && (!statSync(folder).isDirectory() || readdirSync(folder).length > 0))
    throw new FleetError('USAGE', `${folder} is not an empty folder`)

  mkdirSync(dirname(folder), { recursive: true })
  const scratch = realpathSync(mkdtempSync(join(dirname(folder), '.reins-pull-')))
  const imported: string[] = []
  try {
    const draft = await checkOut(database, root, scratch, options.repo)
    const cwd = existsSync(folder) ? realpathSync(folder) : join(realpathSync(dirname(folder)), basename(folder))
    // The root comes last, so that a session which can be seen is whole.
    for (const member of family) {
      await store.import({ ...(await fleet.header(member.id)), cwd }, readLog(database, member))
      imported.push(member.id)
      if (member.given_title) await store.rename(member.id, JSON.parse(member.given_title) as string)
    }
    mkdirSync(cwd, { recursive: true })
    await moveSession(store, id, cwd)
    // Entry by entry, since a shell may be standing in the empty folder.
    for (const name of readdirSync(draft, 'latin1')) renameSync(locate(draft, name), locate(cwd, name))
    return { id, folder: cwd, isHeld: root.is_held }
  } catch (error) {
    for (const copy of imported) await store.delete(copy).catch(() => {})
    throw error
  } finally {
    await Checkout.remove(join(scratch, 'files'))
    await rm(scratch, { recursive: true, force: true })
  }
}

export async function run(
  prefix: string,
  folder: string | undefined,
  flags: FleetFlags & { repo?: string },
): Promise<void> {
  const database = await Database.connect({ url: resolveDatabaseUrl(flags) })
  try {
    const store = new JsonlStore(resolve(defaultHome()))
    const pulled = await pullSession(database, prefix, { store, folder, repo: flags.repo })
    const setup = (await specOf(database, pulled.id))?.setup
    console.log(`Session ${pulled.id} is here, with its files in ${pulled.folder}`)
    if (pulled.isHeld) console.log('A worker still has it, and what happens there from now on is not in this copy.')
    if (setup) console.log(`Ignored files did not come along. Its setup was: ${JSON.stringify(setup)}`)
    console.log(`Continue it with: reins --resume ${pulled.id}`)
  } finally {
    await database.close()
  }
}
