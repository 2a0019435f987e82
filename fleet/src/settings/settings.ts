// Where a fleet's two servers are, and how to sign in to them.
import { readFileSync } from 'node:fs'
import { createSecureContext } from 'node:tls'
import { ReinsError } from 'reins'
import { devFolder, findRunningDev } from './running-dev.ts'

export interface FleetSettings {
  /** It may hold a password, so never print it. TLS is set in it, with `sslmode` and the like. */
  readonly databaseUrl: string
  /** The options of Temporal's `Connection.connect` and `NativeConnection.connect`. */
  readonly temporal: { readonly address: string; readonly tls?: TemporalTls | boolean; readonly apiKey?: string }
  readonly namespace: string
  readonly taskQueue: string
}

interface TemporalTls {
  readonly serverNameOverride?: string
  readonly serverRootCACertificate?: Buffer
  readonly clientCertPair?: { readonly crt: Buffer; readonly key: Buffer }
}

/** The flags of `withFleetFlags`, into which their environment variables have been read. */
export interface FleetFlags {
  readonly database?: string
  readonly temporal?: string
  readonly namespace?: string
  readonly taskQueue?: string
  readonly tls?: boolean
  readonly tlsCa?: string
  readonly tlsCert?: string
  readonly tlsKey?: string
  readonly tlsServerName?: string
  readonly apiKeyFile?: string
}

const NEEDS_DATABASE = '--temporal needs --database, or REINS_FLEET_DATABASE'

export const DEFAULT_NAMES = { namespace: 'default', taskQueue: 'reins' }

/**
 * Reads the settings, or those of a running `reins-fleet dev` if no server is named. There is no default address.
 * The two secrets are taken out of `env`, so that no command of an agent or a task inherits them.
 */
export function resolveSettings(flags: FleetFlags, env: NodeJS.ProcessEnv = process.env): FleetSettings {
  const keyInEnvironment = env['REINS_FLEET_API_KEY']
  delete env['REINS_FLEET_API_KEY']
  delete env['REINS_FLEET_DATABASE']
  const names = {
    namespace: flags.namespace || DEFAULT_NAMES.namespace,
    taskQueue: flags.taskQueue || DEFAULT_NAMES.taskQueue,
  }
  if (!flags.database && !flags.temporal) {
    const dev = findRunningDev(devFolder(env))
    if (dev) return { databaseUrl: dev.databaseUrl, temporal: { address: dev.temporalAddress }, ...names }
    throw bad('no fleet is named: start "reins-fleet dev", or give --database and --temporal')
  }
  if (!flags.database) throw bad(NEEDS_DATABASE)
  if (!flags.temporal) throw bad('--database needs --temporal, or REINS_FLEET_TEMPORAL')
  const databaseUrl = checkedUrl(flags.database)
  const port = Number(/^(?:[\w.-]+|\[[\da-f:]+\]):(\d+)$/i.exec(flags.temporal)?.[1])
  // The value is not quoted back: a mistyped one may hold a password.
  if (!(port > 0 && port < 65_536)) throw bad('--temporal must be HOST:PORT, with no scheme; --tls turns TLS on')

  const apiKey = flags.apiKeyFile ? read('--api-key-file', flags.apiKeyFile).toString().trim() : keyInEnvironment
  if (flags.apiKeyFile && !apiKey) throw bad(`--api-key-file: ${flags.apiKeyFile} is empty`)
  if (apiKey && !/^[!-~]+$/.test(apiKey)) throw bad("Temporal's API key must be one word of printable ASCII")
  // A key is never sent in the clear.
  const tls = readTls(flags) ?? Boolean(flags.tls || apiKey)
  return {
    databaseUrl,
    temporal: { address: flags.temporal, tls, ...(apiKey && { apiKey }) },
    ...names,
  }
}

/** For a command that never calls Temporal. */
export function resolveDatabaseUrl({ database, temporal }: FleetFlags, env: NodeJS.ProcessEnv = process.env): string {
  delete env['REINS_FLEET_API_KEY']
  delete env['REINS_FLEET_DATABASE']
  // Whoever names a Temporal doesn't mean a running `dev`.
  if (temporal && !database) throw bad(NEEDS_DATABASE)
  const url = database ? checkedUrl(database) : findRunningDev(devFolder(env))?.databaseUrl
  if (url === undefined) throw bad('no fleet is named: start "reins-fleet dev", or give --database')
  return url
}

/** The value is not quoted back: a mistyped one may hold a password. */
function checkedUrl(url: string): string {
  if (/^postgres(ql)?:\/\//.test(url)) return url
  throw bad('--database must be a URL like postgresql://USER:PASSWORD@HOST:PORT/NAME')
}

function readTls({ tlsCa, tlsCert, tlsKey, tlsServerName }: FleetFlags): TemporalTls | undefined {
  if (!tlsCa && !tlsCert && !tlsKey && !tlsServerName) return undefined
  if (!tlsCert !== !tlsKey) throw bad('--tls-cert and --tls-key go together')
  const authority = tlsCa ? read('--tls-ca', tlsCa) : undefined
  if (authority && !authority.includes('-----BEGIN CERTIFICATE-----')) {
    throw bad(`--tls-ca: ${tlsCa} holds no certificate in PEM format`)
  }
  const pair = tlsCert && tlsKey ? { crt: read('--tls-cert', tlsCert), key: read('--tls-key', tlsKey) } : undefined
  try {
    if (pair) createSecureContext({ cert: pair.crt, key: pair.key })
  } catch (cause) {
    throw bad(`--tls-cert and --tls-key are not a certificate and its key in PEM format: ${(cause as Error).message}`)
  }
  return { serverNameOverride: tlsServerName, serverRootCACertificate: authority, clientCertPair: pair }
}

function read(flag: string, file: string): Buffer {
  try {
    return readFileSync(file)
  } catch (cause) {
    throw bad(`${flag}: ${(cause as Error).message}`)
  }
}

function bad(message: string): ReinsError {
  return new ReinsError('BAD_SETTINGS', message)
}
