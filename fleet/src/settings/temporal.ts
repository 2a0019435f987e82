import { Client, Connection } from '@temporalio/client'
import { ReinsError } from 'reins'
import type { FleetSettings } from './settings.ts'

/** A client of the fleet's namespace, which is known to answer. End it with `client.connection.close()`. */
export async function connectTemporal({ temporal, namespace }: FleetSettings): Promise<Client> {
  // This one makes no retries, so that a wrong certificate or address is told at once and with its cause.
  const probe = Connection.lazy({ ...temporal, interceptors: [] })
  try {
    await probe.withDeadline(Date.now() + 15_000, () => probe.workflowService.describeNamespace({ namespace }))
    return new Client({ connection: Connection.lazy(temporal), namespace })
  } catch (cause) {
    const where = `Temporal at ${temporal.address} (namespace ${namespace}, ${temporal.tls ? 'with' : 'no'} TLS)`
    throw new ReinsError('TEMPORAL_UNREACHABLE', `can't use ${where}: ${(cause as Error).message}`, { cause })
  } finally {
    await probe.close()
  }
}
