import { randomBytes } from 'node:crypto'
import { mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import type { Client } from '@temporalio/client'
import type * as Reins from 'reins'
import { codeOf, createSessionManager, ReinsError } from 'reins'
import { hideCredentials } from 'reins/batch'
import { Database } from '../database/database.ts'
import type { LiveOutput } from '../orders/live.ts'
import type { Order } from '../orders/orders.ts'
import { CHANNELS } from '../database/orders-schema.ts'
import { refuseCredentials, refuseKeys } from '../orders/secrets.ts'
import { addSpec, removeSpec, specOf } from '../orders/specs.ts'
import type { FleetSettings } from '../settings/settings.ts'
import { PostgresStore } from '../store/postgres-store.ts'
import { noSuchSession } from '../store/rows.ts'
import { connectTemporal } from '../settings/temporal.ts'
import { pastOf } from '../worker/past.ts'
import { changesOf } from '../workspace/changes.ts'
import { asDiffResult, rangeBetween, rangeOfTurn, type SeqRange } from './changes.ts'
import { type ClientOwner, FleetClient, type SharedSession } from './client.ts'
import { Dispatcher } from './dispatcher.ts'
import { listedSessions, publishedStates, repositoriesOf, statusOf } from './queries.ts'
import { prepareSource } from './source.ts'
import { SessionWatch } from './watch.ts'

export interface FleetManagerOptions {
  /** Has the keys to blank in what is sent, and a cache of repositories. By default `$REINS_HOME`, or `~/.reins`. */
  readonly home?: string
  /** A shell command that runs in each checkout of the sessions that this manager starts. */
  readonly setup?: string
  /** How long an action waits while every worker is busy: 15 s by default. */
  readonly patienceMs?: number
  /** How many of the newest sessions a list has, beside those that a worker holds: 1,000 by default. */
  readonly listLimit?: number
}

type Status = Reins.SessionListing['status']

/** A dead worker's lease runs out within this. */
const RELEASE_PATIENCE_MS = 60_000
const RETRY_MS = 50
/** Stands for the default model of whichever worker starts a session. */
const WORKERS_MODEL = 'workers/default'

const unsupported = (what: string): ReinsError => new ReinsError('USAGE', `a session on a fleet can't have ${what}`)

function assertSupported({ mcpServers, outputSchema }: Reins.OpenOptions): void {
  if (mcpServers) throw unsupported("MCP servers of its own. Put them in the workers' configuration")
  if (outputSchema !== undefined) throw unsupported('an output schema')
}

function choiceIn({ choice }: Reins.OpenOptions): Reins.ModelChoice | undefined {
  refuseCredentials('the base URL', choice?.baseUrl)
  return choice?.model === WORKERS_MODEL ? { ...choice, model: undefined } : choice
}

function modeIn({ flags: { mode, ...others } = {} }: Reins.OpenOptions): Reins.Mode | undefined {
  if (Object.values(others).every((value) => value === undefined)) return mode
  throw unsupported('flags other than the mode. Give them to the workers')
}

function statusIn(info: Reins.SessionInfo, live: Reins.LiveState | undefined, hasBusyChild: boolean): Status {
  if (info.problem !== undefined) return 'unreadable'
  if (!info.isHeld) return info.isTurnOpen ? 'crashed' : 'idle'
  if (live?.asks.length) return 'asking'
  return hasBusyChild || (live?.isBusy ?? info.isTurnOpen) ? 'running' : 'open'
}

/** The sessions of a fleet. It holds none itself. Where a `SessionManager` takes or gives a folder, this has a repository. */
class FleetManager implements Reins.SessionManager, ClientOwner {
  readonly home: string
  readonly store: Reins.SessionStore
  readonly db: Database
  readonly dispatcher: Dispatcher
  private readonly temporal: Client
  private readonly options: FleetManagerOptions
  /** Reads stored sessions. It is never given an action that would take a lease. */
  private readonly local: Reins.SessionManager
  private readonly sessions = new Map<string, SharedSession>()
  /** The repositories of the sessions that were last listed. They never change. */
  private repositories = new Map<string, string | undefined>()
  private readonly stopping = new AbortController()
  private workspaceInfo: Promise<Reins.WorkspaceInfo> | undefined
  private closing: Promise<unknown[]> | undefined

  constructor(db: Database, temporal: Client, taskQueue: string, options: FleetManagerOptions) {
    this.db = db
    this.temporal = temporal
    this.options = options
    this.store = new PostgresStore(db)
    this.local = createSessionManager({ home: options.home, store: this.store })
    this.home = this.local.home
    this.dispatcher = new Dispatcher({ db, temporal, taskQueue, patienceMs: options.patienceMs ?? 15_000 })
    db.listen(CHANNELS.state, (id) => {
      if (id !== undefined) this.sessions.get(id)?.watch.refresh()
      else for (const { watch } of this.sessions.values()) watch.refresh()
    })
    db.listen(CHANNELS.output, (payload) => {
      if (payload === undefined || this.sessions.size === 0) return
      const { sessionId, update } = JSON.parse(payload) as LiveOutput
      this.sessions.get(sessionId)?.watch.addOutput(update)
    })
  }

  /** `worktree` changes nothing, since every session has a checkout of its own. */
  async create(options: Reins.CreateOptions): Promise<Reins.SessionClient> {
    const { cwd, id = randomBytes(6).toString('hex') } = options
    this.stopping.signal.throwIfAborted()
    assertSupported(options)
    const [choice, mode] = [choiceIn(options), modeIn(options)]
    if (!/^[\w-]{1,64}$/.test(id)) throw new ReinsError('USAGE', 'an id has up to 64 letters, digits, _ and -')
    if ((await specOf(this.db, id)) || (await this.store.info(id)))
      throw new ReinsError('SESSION_EXISTS', `there is a session "${id}" already`)
    const settings = { setup: this.options.setup, choice, mode }
    const workspace = await this.localWorkspace()
    refuseKeys("the session's repository, setup or model", { cwd, ...settings }, (text) => workspace.redact(text))
    await addSpec(this.db, id, { ...(await prepareSource(this.db, cwd)), ...settings })
    try {
      await this.order(id, { method: 'open', args: [] })
    } catch (error) {
      // Or a worker that starts later would make a session that nobody asked for.
      if (!(await this.store.info(id))) await removeSpec(this.db, id)
      throw error
    }
    return this.connect(id)
  }

  /** Unlike a manager of one machine, it shares a session that is held. */
  async resume(id: string, options: Reins.ResumeOptions = {}): Promise<Reins.SessionClient> {
    assertSupported(options)
    if (options.cwd !== undefined) throw unsupported('a folder of your choice. See "reins-fleet pull"')
    const settings = { ...choiceIn(options), mode: modeIn(options) }
    const client = await this.connect(id)
    try {
      if (Object.values(settings).some((value) => value !== undefined)) await client.configure(settings)
      return client
    } catch (error) {
      await client.close()
      throw error
    }
  }

  async connect(id: string): Promise<Reins.SessionClient> {
    this.stopping.signal.throwIfAborted()
    if (!(await this.store.info(id))) throw noSuchSession(id)
    this.stopping.signal.throwIfAborted()
    const { db, store } = this
    const shared = this.sessions.get(id) ?? {
      watch: new SessionWatch(id, { db, store, storedState: () => this.storedState(id) }),
      clients: new Set(),
      placing: Promise.resolve(),
      acting: Promise.resolve(),
    }
    this.sessions.set(id, shared)
    const client = new FleetClient(shared, this)
    shared.clients.add(client)
    return client
  }

  resolve(prefix: string): Promise<string> {
    return this.store.resolve(prefix)
  }

  async newest(repo: string): Promise<string> {
    const newest = (await this.list(repo)).find(({ spawnedBy }) => spawnedBy === undefined)
    if (!newest) throw new ReinsError('NOTHING_TO_CONTINUE', `there is no session of ${hideCredentials(repo)}`)
    return newest.id
  }

  /** No folder of this machine belongs to a session. */
  async folderOf(): Promise<string> {
    return '.'
  }

  async list(repo?: string): Promise<Reins.SessionListing[]> {
    const infos = await listedSessions(this.db, repo, this.options.listLimit ?? 1000)
    const heldIds = infos.filter(({ isHeld }) => isHeld).map(({ id }) => id)
    const states = await publishedStates(this.db, heldIds)
    const known = this.repositories
    const newIds = infos.map(({ id }) => id).filter((id) => !known.has(id))
    const found = newIds.length > 0 ? await repositoriesOf(this.db, newIds) : undefined
    this.repositories = new Map(infos.map(({ id }) => [id, known.get(id) ?? found?.get(id)]))
    const busyParents = new Set(infos.filter((info) => info.isHeld && info.isTurnOpen).map((info) => info.spawnedBy))
    return infos.map((info): Reins.SessionListing => {
      const { id, title, createdAt, updatedAt, parent, spawnedBy, bytes } = info
      const status = statusIn(info, states.get(id)?.state, busyParents.has(id))
      const cwd = this.repositories.get(id) ?? this.repositories.get(spawnedBy ?? '') ?? info.cwd
      return { id, title, status, cwd, createdAt, updatedAt, parent, spawnedBy, bytes }
    })
  }

  async delete(id: string): Promise<void> {
    for (const deadline = Date.now() + RELEASE_PATIENCE_MS; ; await delay(RETRY_MS)) {
      const { isHeld, published, rootId } = await statusOf(this.db, id)
      if (isHeld && published && rootId === id) await this.order(id, { method: 'release', args: [] })
      try {
        await this.store.delete(id)
        break
      } catch (error) {
        if (codeOf(error) !== 'SESSION_IN_USE' || rootId !== id || Date.now() > deadline) throw error
      }
    }
    this.sessions.get(id)?.watch.end('deleted', `session ${id} was deleted`)
  }

  /** The workers' configuration can't be seen from here, so this offers the models and commands of this machine's. */
  async workspace(repo: string): Promise<Reins.WorkspaceInfo> {
    refuseCredentials('the repository', repo)
    const local = await this.localWorkspace()
    const models: Reins.WorkspaceInfo['models'] = () => {
      const offered = local.models()
      // A key that is missing here is no problem: the workers call the model.
      return {
        default: WORKERS_MODEL,
        providers: offered.providers.map(({ name, configured }) => ({ name, configured })),
      }
    }
    return { ...local, cwd: repo, models }
  }

  async changes(id: string, turn?: number): Promise<string> {
    const range = await rangeOfTurn(this.store, id, turn)
    return range ? this.patchOf(id, range) : ''
  }

  turns(id: string): Promise<Reins.PromptedTurn[]> {
    return this.local.turns(id)
  }

  /** Every session of a fleet outlives its clients, so this only starts the work. */
  async detach({ session, prompt, ...options }: Reins.DetachedTask): Promise<string> {
    const client = await ('id' in session ? this.resume(session.id, options) : this.create({ ...options, ...session }))
    try {
      const [word] = prompt.trim().split(/\s/, 1)
      if (!word) await client.carryOn()
      else if (word.startsWith('/') && (await client.commands()).some(({ name }) => `/${name}` === word))
        await client.runCommand(prompt)
      else await client.send({ as: 'followup', text: prompt })
      return client.id
    } finally {
      await client.close()
    }
  }

  /** No session is held here. */
  async handOver(): Promise<void> {}

  /** The fleet's sessions go on. */
  close(): Promise<unknown[]> {
    const stop = async (): Promise<unknown[]> => {
      this.stopping.abort(new ReinsError('STOPPING', 'the server is stopping'))
      const clients = [...this.sessions.values()].flatMap((shared) => [...shared.clients])
      await Promise.all(clients.map((client) => client.close()))
      this.dispatcher.close()
      const failures = await this.local.close()
      const ends = await Promise.allSettled([this.db.close(), this.temporal.connection.close()])
      return [...failures, ...ends.flatMap((end): unknown[] => (end.status === 'rejected' ? [end.reason] : []))]
    }
    return (this.closing ??= stop())
  }

  async withStored<T>(id: string, job: (client: Reins.SessionClient) => Promise<T>): Promise<T> {
    const client = await this.local.connect(id)
    return job(client).finally(() => client.close())
  }

  /** It is loaded in an empty folder, so that no project's files count. If it can't be loaded, no order is placed. */
  localWorkspace(): Promise<Reins.WorkspaceInfo> {
    const load = async (): Promise<Reins.WorkspaceInfo> => {
      const folder = join(this.home, 'fleet-client', 'empty')
      await mkdir(folder, { recursive: true, mode: 0o700 })
      return this.local.workspace(folder)
    }
    return (this.workspaceInfo ??= load().catch((error: unknown) => {
      this.workspaceInfo = undefined
      throw error
    }))
  }

  storedDiff: ClientOwner['storedDiff'] = async (id, options) =>
    asDiffResult(await this.patchOf(id, await rangeBetween(this.store, id, options), options.path))

  leave(client: FleetClient): void {
    const clients = this.sessions.get(client.id)?.clients
    if (clients?.delete(client) && clients.size === 0) this.sessions.delete(client.id)
  }

  /** One machine would not resume a session in the mode `full`. A worker does, so that is the mode to show. */
  private async storedState(id: string): Promise<Reins.LiveState> {
    const [state, past] = await Promise.all([this.withStored(id, (client) => client.state()), pastOf(this.store, id)])
    return past?.mode ? { ...state, mode: past.mode } : state
  }

  private async patchOf(id: string, range: SeqRange, path?: string): Promise<string> {
    if (range.fromSeq === range.toSeq) return ''
    return changesOf(this.db, id, { ...range, path, cache: join(this.home, 'fleet-client', 'repositories') })
  }

  private async order(id: string, order: Order): Promise<void> {
    await this.dispatcher.result(await this.dispatcher.place(id, order), this.stopping.signal)
  }
}

/**
 * Connects to a fleet, and gives a `SessionManager` over its sessions. Its `cwd` is a repository: a path or a git URL,
 * with `#REF` after it for a branch, a tag or a commit.
 *
 * @example
 * const manager = await connectFleet(settings)
 * const client = await manager.create({ cwd: 'https://example.com/app.git#main' })
 * await client.send({ as: 'followup', text: 'fix the failing test' })
 * await client.whenIdle()
 * console.log(await manager.changes(client.id))
 * await manager.close()
 */
export async function connectFleet(
  settings: FleetSettings,
  options: FleetManagerOptions = {},
): Promise<Reins.SessionManager> {
  const db = await Database.connect({ url: settings.databaseUrl })
  try {
    return new FleetManager(db, await connectTemporal(settings), settings.taskQueue, options)
  } catch (error) {
    await db.close()
    throw error
  }
}
