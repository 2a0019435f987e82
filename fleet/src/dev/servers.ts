import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { type AddressInfo, createServer } from 'node:net'
import { join } from 'node:path'
import { Connection } from '@temporalio/client'
import { localDatabaseUrl, type PostgresOptions, preparePostgres } from './postgres.ts'
import { findServerPrograms } from './programs.ts'
import { Server } from './server.ts'

export interface LocalServers {
  readonly databaseUrl: string
  readonly temporalAddress: string
  readonly postgres: Server
  readonly temporal: Server
  readonly stop: () => Promise<void>
}

export interface LocalServerOptions extends Pick<PostgresOptions, 'onFailure'> {
  readonly postgresSettings?: PostgresOptions['settings']
}

/** What stays the same from one start to the next, so that a worker or a client that waits finds the servers again. */
interface Identity {
  readonly password: string
  readonly databasePort: number
  readonly temporalPort: number
}

/** Starts PostgreSQL and Temporal on loopback, with their data in `folder`. They end when this process does. */
export async function startServers(folder: string, options: LocalServerOptions = {}): Promise<LocalServers> {
  const { onFailure, postgresSettings: settings } = options
  const programs = findServerPrograms()
  mkdirSync(folder, { recursive: true, mode: 0o700 })
  const { password, databasePort: port, temporalPort } = await loadIdentity(join(folder, 'servers.json'))
  const temporalAddress = `127.0.0.1:${temporalPort}`
  const postgres = await preparePostgres({ programs, folder, port, password, settings, onFailure })
  const flags = ['--headless', '--ip=127.0.0.1', `--port=${temporalPort}`, '--disable-config-file']
  // A worker polls once at a time, so a task in one of several partitions could wait for a whole long poll.
  for (const side of ['Read', 'Write']) flags.push(`--dynamic-config-value=matching.numTaskqueue${side}Partitions=1`)
  const temporal = new Server({
    name: 'Temporal',
    command: [programs.temporal, 'server', 'start-dev', ...flags, `--db-filename=${join(folder, 'temporal.db')}`],
    logFile: join(folder, 'temporal.log'),
    probe: () => probeTemporal(temporalAddress),
    onFailure,
  })
  const stop = async (): Promise<void> => void (await Promise.all([postgres.stop(), temporal.stop()]))

  for (const started of await Promise.allSettled([postgres.start(), temporal.start()])) {
    if (started.status === 'fulfilled') continue
    await stop()
    throw started.reason
  }
  return { databaseUrl: localDatabaseUrl({ port, password }), temporalAddress, postgres, temporal, stop }
}

async function probeTemporal(address: string): Promise<void> {
  // A lazy connection fails at once while nothing listens, where an eager one would wait and back off.
  const connection = Connection.lazy({ address, interceptors: [] })
  try {
    await connection.withDeadline(Date.now() + 5000, () =>
      connection.workflowService.describeNamespace({ namespace: 'default' }),
    )
  } finally {
    await connection.close()
  }
}

async function loadIdentity(file: string): Promise<Identity> {
  const last = existsSync(file) ? (JSON.parse(readFileSync(file, 'utf8')) as Identity) : undefined
  const [databasePort, temporalPort] = await Promise.all([freePort(last?.databasePort), freePort(last?.temporalPort)])
  const identity = { password: last?.password ?? randomBytes(24).toString('hex'), databasePort, temporalPort }
  writeFileSync(`${file}.new`, JSON.stringify(identity), { mode: 0o600, flush: true })
  renameSync(`${file}.new`, file)
  return identity
}

/**
 * The preferred port if it is free, or else another. It lies below the range that systems give to outgoing
 * connections, one of which could otherwise take it while the server starts or restarts.
 */
async function freePort(preferred?: number): Promise<number> {
  for (let port = preferred; ; port = undefined) {
    const server = createServer().listen(port ?? 12_000 + Math.floor(Math.random() * 20_000), '127.0.0.1')
    try {
      await once(server, 'listening')
      return (server.address() as AddressInfo).port
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error
    } finally {
      await once(server.close(), 'close')
    }
  }
}
