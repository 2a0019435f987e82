import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { lockFile } from 'reins/batch'
import { FleetError } from '../database/errors.ts'
import { DEFAULT_NAMES } from '../settings/settings.ts'
import { runWorkerCommand, untilSignalled, type WorkerFlags } from '../worker/command.ts'
import { announceDev, devFolder } from '../settings/running-dev.ts'
import { startServers } from './servers.ts'

const say = (text: string): void => void process.stderr.write(`${text}\n`)

/** Runs both servers and a worker until a signal comes, or one of them fails. */
export async function dev(flags: WorkerFlags): Promise<void> {
  const folder = devFolder()
  mkdirSync(folder, { recursive: true, mode: 0o700 })
  // The lock lasts as long as the process, so it also covers the seconds in which the servers start and stop.
  if (!lockFile(join(folder, 'lock')))
    throw new FleetError('IN_USE', `"reins-fleet dev" is running already, with its data in ${folder}`)
  const signal = untilSignalled()
  let onFailure = (_error: Error): void => {}
  const failure = new Promise<never>((_resolve, reject) => (onFailure = reject))
  failure.catch(() => {})

  const servers = await startServers(folder, { onFailure })
  const { databaseUrl, temporalAddress } = servers
  const withdraw = announceDev(folder, { databaseUrl, temporalAddress })
  try {
    if (signal.aborted) return
    say(`PostgreSQL is at ${new URL(databaseUrl).host} and Temporal at ${temporalAddress}. Their data is in ${folder}.`)
    say('In another terminal, run "reins-fleet batch" or "reins-fleet serve". Ctrl-C stops all of this.')
    const settings = { databaseUrl, temporal: { address: temporalAddress }, ...DEFAULT_NAMES }
    await Promise.race([runWorkerCommand(settings, flags, signal), failure])
  } finally {
    withdraw()
    await servers.stop()
  }
}
