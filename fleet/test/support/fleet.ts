import { randomBytes } from 'node:crypto'
import { fileURLToPath } from 'node:url'
import pg from 'pg'
import { inject } from 'vitest'
import { scratch, startProcess } from '../../../test/support/system.ts'
import type { FleetSettings } from '../../src/settings/settings.ts'

export const FLEET_CLI = fileURLToPath(new URL('../../bin/reins-fleet.js', import.meta.url))

const servers: any = inject('fleetServers' as never)

/** Why the fleet's tests can't run here, if they can't. For `describe.skipIf`. */
export const missingServers: string | undefined = servers.missing

/** An empty database and a task queue of its own, on the shared servers. Given a test's context, it skips without them. */
export async function freshSettings(context?): Promise<FleetSettings> {
  if (missingServers) context.skip(missingServers)
  const name = `test_${randomBytes(8).toString('hex')}`
  await query(servers.databaseUrl, `create database ${name}`)
  const databaseUrl = servers.databaseUrl.replace(/\w+$/, name)
  return { databaseUrl, temporal: { address: servers.temporalAddress }, namespace: 'default', taskQueue: name }
}

export async function query(connectionString: string, sql: string, values?: unknown[]) {
  const client = new pg.Client({ connectionString })
  await client.connect()
  try {
    return (await client.query(sql, values)).rows
  } finally {
    await client.end()
  }
}

/** The environment that names a fleet to the built command. */
export const fleetEnv = (settings: FleetSettings) => ({
  REINS_FLEET_DATABASE: settings.databaseUrl,
  REINS_FLEET_TEMPORAL: settings.temporal.address,
  REINS_FLEET_TASK_QUEUE: settings.taskQueue,
})

/** Runs the built command with a home of its own, as on another machine. It is killed after the test. */
export function reinsFleet(settings: FleetSettings | undefined, args: string[], options: any = {}) {
  const home = options.home ?? scratch()
  const env = { PATH: process.env.PATH, HOME: home, TMPDIR: home, REINS_HOME: home }
  return startProcess(process.execPath, [FLEET_CLI, ...args], {
    cwd: home,
    ...options,
    env: { ...env, ...(settings && fleetEnv(settings)), ...options.env },
  })
}
