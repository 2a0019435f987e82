// Starts one pair of servers for all the fleet's tests.
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

export default async function setup(project) {
  const { startServers } = await import('../../src/dev/servers.ts')
  const folder = mkdtempSync(join(tmpdir(), 'reins-fleet-test-'))
  const remove = () => rmSync(folder, { recursive: true, force: true })
  try {
    const { databaseUrl, temporalAddress, stop } = await startServers(folder, { postgresSettings: { fsync: 'off' } })
    project.provide('fleetServers', { databaseUrl, temporalAddress })
    return () => stop().then(remove)
  } catch (error: any) {
    remove()
    if (error.code !== 'NOT_INSTALLED' || process.env.CI) throw error
    console.warn(`The fleet's tests are skipped. ${error.message}`)
    project.provide('fleetServers', { missing: error.message.split('.')[0] })
    return undefined
  }
}
