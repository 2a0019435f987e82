import { type ConfigFlags, createSessionManager } from 'reins'
import { type BatchFlags, batchIdOf, runBatchCommand } from 'reins/batch'
import { follow } from '../batch/follow.ts'
import { cancelBatch } from '../batch/records.ts'
import { submit } from '../batch/submit.ts'
import { Database } from '../database/database.ts'
import { FleetError } from '../database/errors.ts'
import { type FleetFlags, resolveDatabaseUrl, resolveSettings } from '../settings/settings.ts'
import { connectTemporal } from '../settings/temporal.ts'

export type FleetBatchFlags = BatchFlags & FleetFlags & Pick<ConfigFlags, 'profile' | 'plugin' | 'set'>

/** The submitter outlasts a long absence of the database, since nothing is gained by giving up. */
const PATIENCE_MS = 10 * 60_000

export async function batch(file: string, flags: FleetBatchFlags): Promise<void> {
  const { profile, plugin, set, mode, allow, ask, deny, unattended } = flags
  const options = { flags: { profile, plugin, set, mode, allow, ask, deny }, unattended }
  process.exitCode = await runBatchCommand(file, flags, async (work, note) => {
    const settings = resolveSettings(flags)
    const db = await Database.connect({ url: settings.databaseUrl, patienceMs: PATIENCE_MS })
    try {
      const fleet = { db, temporal: await connectTemporal(settings), taskQueue: settings.taskQueue }
      try {
        await withRedact((redact) => submit(fleet, work, options, redact))
        await follow(fleet, work, note)
      } finally {
        await fleet.temporal.connection.close()
      }
    } finally {
      await db.close()
    }
  })
}

/** The submitter needs no model key. But it may have some, and a task may quote one. */
async function withRedact(use: (redact: (text: string) => string) => Promise<void>): Promise<void> {
  const manager = createSessionManager()
  try {
    const workspace = await manager.workspace('.')
    await use((text) => workspace.redact(text))
  } finally {
    await manager.close()
  }
}

export async function cancel(folder: string, flags: FleetFlags): Promise<void> {
  const batchId = batchIdOf(folder)
  if (batchId === undefined) throw new FleetError('USAGE', `${folder} is not the output folder of a batch`)
  const db = await Database.connect({ url: resolveDatabaseUrl(flags) })
  const isKnown = await cancelBatch(db, batchId).finally(() => db.close())
  if (!isKnown) throw new FleetError('NO_SUCH_BATCH', `the batch in ${folder} was never sent to this fleet`)
  process.stderr.write('Cancelled. Its tasks stop within seconds, and go on if you run the batch again.\n')
}
