import type { Client } from '@temporalio/client'
import { type NativeConnection, Worker } from '@temporalio/worker'
import type { Database } from '../database/database.ts'
import { messageOf } from '../database/errors.ts'
import type { FleetSettings } from '../settings/settings.ts'
import { batchActivities } from './activities.ts'
import { batchQueueOf } from './contract.ts'

interface Parts {
  readonly connection: NativeConnection
  readonly db: Database
  readonly client: Client
  readonly log: (line: string) => void
}

/** Starts the Temporal worker for the activities of batches, beside the one that drives sessions. It returns its stop. */
export async function startBatchWorker(settings: FleetSettings, parts: Parts): Promise<() => Promise<void>> {
  const worker = await Worker.create({
    connection: parts.connection,
    namespace: settings.namespace,
    taskQueue: batchQueueOf(settings.taskQueue),
    activities: batchActivities(parts.db, parts.client),
    maxConcurrentActivityTaskExecutions: 8,
    // A frozen worker keeps whatever it has polled until that times out.
    maxConcurrentActivityTaskPolls: 1,
  })
  const done = worker.run().catch((error: unknown) => parts.log(`can't schedule batches: ${messageOf(error)}`))
  return () => {
    if (worker.getState() === 'RUNNING') worker.shutdown()
    return done
  }
}
