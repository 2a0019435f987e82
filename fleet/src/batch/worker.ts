import type { Client } from '@temporalio/client'
import { type NativeConnection, Worker } from '@temporalio/worker'
import type { Database } from '../database/database.ts'
import type { FleetSettings } from '../settings.ts'
import { batchActivities } from './activities.ts'
import { batchQueueOf } from './contract.ts'

/** Gives the Temporal worker that runs the activities of batches, beside the one that drives sessions. */
export function createBatchWorker(settings: FleetSettings, connection: NativeConnection, db: Database, client: Client) {
  return Worker.create({
    connection,
    namespace: settings.namespace,
    taskQueue: batchQueueOf(settings.taskQueue),
    activities: batchActivities(db, client),
    maxConcurrentActivityTaskExecutions: 8,
    // A frozen worker keeps whatever it has polled until that times out.
    maxConcurrentActivityTaskPolls: 1,
  })
}
