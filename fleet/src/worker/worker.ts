import { setMaxListeners } from 'node:events'
import { hostname } from 'node:os'
import { join, resolve } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker'
import { type ConfigFlags, defaultHome, deleteSessionFiles } from 'reins'
import { Repositories } from 'reins/batch'
import { startBatchWorker } from '../batch/worker.ts'
import { Database } from '../database/database.ts'
import { messageOf } from '../database/errors.ts'
import { sweep } from '../orders/sweep.ts'
import type { FleetSettings } from '../settings/settings.ts'
import { PostgresStore } from '../store/postgres-store.ts'
import { connectTemporal } from '../settings/temporal.ts'
import { BEATS_PER_TIMEOUT, sessionActivities } from './activities.ts'
import { workflowBundle } from './bundle.ts'
import { credentialRules, withdrawCredentials } from './credentials.ts'
import type { WorkerContext } from './drive.ts'
import { WorkFolders } from './folders.ts'

export interface WorkerOptions {
  /** Has the worker's configuration and model keys. By default `$REINS_HOME`, or `~/.reins`. */
  readonly home?: string
  /** Holds checkouts and fetched repositories. By default `fleet/` in `home`. */
  readonly workDir?: string
  /** The most sessions that it holds at once: 16 by default. */
  readonly jobs?: number
  /** After this long a silence, another worker takes a session over: 10 by default. */
  readonly heartbeatSeconds?: number
  /** How long an idle session stays held, so that its next message needs no new checkout: 30 by default. */
  readonly idleSeconds?: number
  /** How long a stop waits for the steps under way: 20 by default. */
  readonly graceSeconds?: number
  /** For every session. A batch's own flags override them, but can only add to `deny`. */
  readonly flags?: ConfigFlags
  /** Files with the servers' credentials, which no session may read. */
  readonly secretFiles?: readonly string[]
  readonly log?: (line: string) => void
}

export interface RunningWorker {
  /** Settles when the worker has stopped. */
  readonly done: Promise<void>
  /** Hands every session over at the end of its step, and removes the checkouts. */
  stop(): Promise<void>
}

let runtime: Runtime | undefined

/** Starts a worker in this process. It takes the servers' credentials out of `process.env`. */
export async function startWorker(settings: FleetSettings, options: WorkerOptions = {}): Promise<RunningWorker> {
  const { jobs = 16, heartbeatSeconds = 10, idleSeconds = 30, graceSeconds = 20, flags, log = () => {} } = options
  const { namespace, taskQueue } = settings
  const home = resolve(options.home ?? defaultHome())
  const workDir = resolve(options.workDir ?? join(home, 'fleet'))
  const url = withdrawCredentials(settings)
  // Temporal's own handling of signals would cancel each drive in mid-step.
  runtime ??= Runtime.install({ shutdownSignals: [], logger: new DefaultLogger('ERROR') })
  const stopping = new AbortController()
  setMaxListeners(0, stopping.signal)
  const closers: (() => Promise<unknown>)[] = []
  const close = async (): Promise<void> => {
    stopping.abort()
    for (const closer of closers.toReversed()) await closer()
  }
  try {
    const db = await Database.connect({ url })
    closers.push(() => db.close())
    const client = await connectTemporal(settings)
    closers.push(() => client.connection.close())
    const connection = await NativeConnection.connect(settings.temporal)
    closers.push(() => connection.close())
    closers.push(await startBatchWorker(settings, { connection, db, client, log }))
    const store = new PostgresStore(db)
    const folders = new WorkFolders(join(workDir, 'checkouts'), (id, cwd) =>
      deleteSessionFiles(home, { id, cwd }, store),
    )
    closers.push(() => folders.close())
    const cache = join(workDir, 'repositories')
    const heartbeatMs = heartbeatSeconds * 1000
    const context: WorkerContext = {
      name: `${process.pid}@${hostname()}`,
      db,
      home,
      flags: { ...flags, deny: [...(flags?.deny ?? []), ...credentialRules(settings, home, options.secretFiles)] },
      folders,
      cache,
      repositories: new Repositories(cache),
      heartbeatMs,
      idleMs: idleSeconds * 1000,
      graceMs: graceSeconds * 1000,
      stopping: stopping.signal,
      log,
    }
    const worker = await Worker.create({
      connection,
      namespace,
      taskQueue,
      identity: context.name,
      workflowBundle: await workflowBundle(),
      activities: { ...sessionActivities(context) },
      maxConcurrentActivityTaskExecutions: jobs,
      // A frozen worker keeps whatever it has polled or cached until that times out.
      maxConcurrentActivityTaskPolls: 1,
      maxConcurrentWorkflowTaskPolls: 2,
      maxCachedWorkflows: 0,
      // By default a heartbeat is held back for 80% of the timeout, and then a short stall would lose the session.
      maxHeartbeatThrottleInterval: heartbeatMs / BEATS_PER_TIMEOUT,
      // The drives end by themselves. This is only for one that doesn't.
      shutdownGraceTime: context.graceMs + heartbeatMs,
    })
    const tidy = async (): Promise<void> => {
      while (!stopping.signal.aborted) {
        const chores = [folders.removeAbandoned(), sweep(db, client, taskQueue, heartbeatMs)]
        await Promise.all(chores.map((chore) => chore.catch((error: unknown) => log(`sweep: ${messageOf(error)}`))))
        await delay(heartbeatMs, undefined, { signal: stopping.signal }).catch(() => {})
      }
    }
    const done = worker.run().finally(close)
    void tidy()
    const stop = (): Promise<void> => {
      if (worker.getState() === 'RUNNING') worker.shutdown()
      stopping.abort()
      return done
    }
    return { done, stop }
  } catch (error) {
    await close()
    throw error
  }
}
