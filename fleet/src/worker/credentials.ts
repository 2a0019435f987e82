import { existsSync, realpathSync } from 'node:fs'
import { unescape } from 'node:querystring'
import { devFolder } from '../settings/running-dev.ts'
import type { FleetSettings } from '../settings/settings.ts'

const SERVER_VARIABLES = /^(REINS_FLEET_|TEMPORAL_|PGPASSWORD$)/
/** A shorter password would match ordinary values, so then only a variable that is the whole URL goes. */
const MIN_SECRET_LENGTH = 8

/**
 * Takes the credentials of both servers out of `env`, which every command of an agent inherits. They are found by
 * value too, which catches a copy such as `DATABASE_URL`. It gives a database URL that needs no `PGPASSWORD`.
 */
export function withdrawCredentials({ databaseUrl, temporal }: FleetSettings, env = process.env): string {
  const url = URL.parse(databaseUrl.replace('@/', '@localhost/'))
  const inUrl = url?.password || url?.searchParams.get('password')
  const inEnvironment = env['PGPASSWORD']
  const secrets = [databaseUrl, inUrl, inUrl && unescape(inUrl), inEnvironment, temporal.apiKey].filter(
    (secret): secret is string => typeof secret === 'string' && secret.length >= MIN_SECRET_LENGTH,
  )
  for (const [name, value = ''] of Object.entries(env))
    if (SERVER_VARIABLES.test(name) || secrets.some((secret) => value.includes(secret))) delete env[name]
  if (inUrl || !inEnvironment) return databaseUrl
  return `${databaseUrl}${databaseUrl.includes('?') ? '&' : '?'}password=${encodeURIComponent(inEnvironment)}`
}

/** Rules that keep tools, and commands in the sandbox, from the files that hold credentials. `named` are those of flags. */
export function credentialRules({ databaseUrl }: FleetSettings, home: string, named: readonly string[] = []): string[] {
  const clientKey = URL.parse(databaseUrl.replace('@/', '@localhost/'))?.searchParams.get('sslkey')
  return [...named, clientKey, process.env['PGPASSFILE'], devFolder({ REINS_HOME: home })]
    .filter((path): path is string => typeof path === 'string' && existsSync(path))
    .map((path) => `read(${realpathSync(path)})`)
}
