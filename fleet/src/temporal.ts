import { Client, Connection } from '@temporalio/client'
import { ReinsError } from 'reins'
import type { FleetSettings } from './settings.ts'

/** A client of the fleet's namespace, which is known to answer. End it with `client.connection.close()`. */
export async function connectTemporal({ temporal, namespace }: FleetSettings): Promise<Client> {
  const connection = Connection.lazy(temporal)
  try {
    await connection.withDeadline(Date.now() + 15_000, () =>
      connection.workflowService.describeNamespace({ namespace }),
    )
    return new Client({ connection, namespace })
  } catch (cause) {
    await connection.close()
    const where = `Temporal at ${temporal.address} (namespace ${namespace}, ${temporal.tls ? 'with' : 'no'} TLS)`
    throw new ReinsError('TEMPORAL_UNREACHABLE', `can't use ${where}: ${(cause as Error).message}`, { cause })
  }
}
