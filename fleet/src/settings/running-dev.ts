// How other commands find a `reins-fleet dev` that is running.
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join, resolve } from 'node:path'
import { lockFile } from 'reins/batch'

export interface RunningDev {
  readonly databaseUrl: string
  readonly temporalAddress: string
}

export function devFolder(env: NodeJS.ProcessEnv = process.env): string {
  return resolve(env['REINS_HOME'] || join(homedir(), '.reins'), 'fleet-dev')
}

/** A file that a killed process left doesn't count, since its ports may be someone else's by now. */
export function findRunningDev(folder: string): RunningDev | undefined {
  const file = join(folder, 'running.json')
  if (!existsSync(file)) return undefined
  const unlock = lockFile(file, { shared: true })
  unlock?.()
  return unlock ? undefined : (JSON.parse(readFileSync(file, 'utf8')) as RunningDev)
}

/** Returns its own undo. The file's lock shows that `dev` is alive, where a process id may have been given out again. */
export function announceDev(folder: string, running: RunningDev): () => void {
  const file = join(folder, 'running.json')
  writeFileSync(`${file}.new`, JSON.stringify(running), { mode: 0o600 })
  const unlock = lockFile(`${file}.new`)
  renameSync(`${file}.new`, file)
  return () => {
    rmSync(file, { force: true })
    unlock?.()
  }
}
