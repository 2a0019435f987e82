import type { FleetFlags, FleetSettings } from '../settings/settings.ts'
import { startWorker } from './worker.ts'

/** The flags of `withWorkerFlags`. */
export interface WorkerFlags {
  readonly jobs?: number
  readonly heartbeat?: number
  readonly idle?: number
  readonly grace?: number
  readonly workDir?: string
}

const log = (line: string): void => void process.stderr.write(`${new Date().toISOString()} ${line}\n`)

/** Aborts at the first SIGINT or SIGTERM. A second one ends the process, and its sessions are taken over. */
export function untilSignalled(): AbortSignal {
  const controller = new AbortController()
  const stop = (): void => (controller.signal.aborted ? process.exit(1) : controller.abort())
  process.on('SIGINT', stop).on('SIGTERM', stop)
  return controller.signal
}

/** Runs a worker until `signal` aborts and its sessions have been handed over. */
export async function runWorkerCommand(
  settings: FleetSettings,
  { jobs, heartbeat, idle, grace, workDir, apiKeyFile, tlsKey }: WorkerFlags & FleetFlags,
  signal: AbortSignal = untilSignalled(),
): Promise<void> {
  // The arguments may hold the database's password, and any command could list them.
  process.title = 'reins-fleet worker'
  const seconds = { heartbeatSeconds: heartbeat, idleSeconds: idle, graceSeconds: grace }
  const secretFiles = [apiKeyFile, tlsKey].filter((file) => file !== undefined)
  const worker = await startWorker(settings, { jobs, workDir, secretFiles, log, ...seconds })
  const stop = (): void => {
    log('stopping: each session is handed over at the end of its step')
    worker.stop().catch(() => {})
  }
  log(`worker ready on task queue ${settings.taskQueue}`)
  if (signal.aborted) stop()
  else signal.addEventListener('abort', stop)
  await worker.done
}
