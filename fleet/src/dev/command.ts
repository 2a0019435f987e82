import { stopSignal } from '../cli/signals.ts'
import { FleetError } from '../database/errors.ts'
import { DEFAULT_NAMES } from '../settings.ts'
import { startWorker } from '../worker/worker.ts'
import { announceDev, devFolder, findRunningDev } from './running.ts'
import { startServers } from './servers.ts'

const say = (text: string): void => void process.stderr.write(`${text}\n`)

/** Runs both servers and a worker until a signal comes, or one of them fails. */
export async function dev({ jobs }: { readonly jobs?: number }): Promise<void> {
  const folder = devFolder()
  const other = findRunningDev(folder)
  if (other) throw new FleetError('IN_USE', `"reins-fleet dev" is running already, as process ${other.pid}`)
  const signal = stopSignal()
  let onFailure = (_error: Error): void => {}
  const ended = new Promise<Error | undefined>((resolve) => {
    onFailure = resolve
    signal.addEventListener('abort', () => resolve(undefined))
  })

  const servers = await startServers(folder, { onFailure })
  const { databaseUrl, temporalAddress } = servers
  const withdraw = announceDev(folder, { pid: process.pid, databaseUrl, temporalAddress })
  try {
    if (signal.aborted) return
    const settings = { databaseUrl, temporal: { address: temporalAddress }, ...DEFAULT_NAMES }
    const worker = await startWorker(settings, { jobs, log: say })
    say(`PostgreSQL is at ${new URL(databaseUrl).host} and Temporal at ${temporalAddress}. Their data is in ${folder}.`)
    say('The fleet is ready. In another terminal, run "reins-fleet batch" or "reins-fleet serve". Ctrl-C stops it.')
    const failure = await Promise.race([ended, worker.done])
    if (failure instanceof Error) throw failure
    say('Stopping. Unfinished work goes on at the next start.')
    await worker.stop()
  } finally {
    withdraw()
    await servers.stop()
  }
}
