import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { chownSync, closeSync, existsSync, mkdirSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import pg from 'pg'
import { ReinsError } from 'reins'
import type { ServerPrograms } from './programs.ts'
import { Server, type ServerOptions } from './server.ts'

export interface PostgresOptions extends Pick<ServerOptions, 'onFailure'> {
  readonly programs: ServerPrograms
  readonly folder: string
  readonly port: number
  readonly password: string
  /** More of PostgreSQL's own settings. */
  readonly settings?: Readonly<Record<string, string>>
}

export function localDatabaseUrl({ port, password }: Pick<PostgresOptions, 'port' | 'password'>): string {
  return `postgresql://reins:${password}@127.0.0.1:${port}/postgres`
}

/** Makes the database's files if there are none, and gives its server, not yet started. */
export async function preparePostgres(options: PostgresOptions): Promise<Server> {
  const { programs, port, onFailure } = options
  const folder = join(options.folder, 'postgres')
  mkdirSync(folder, { recursive: true, mode: 0o700 })
  const user = process.getuid?.() === 0 ? unprivilegedUser() : undefined
  if (user) chownSync(folder, user.uid, user.gid)
  // That user may not pass through root's home, so it reaches the folder by a descriptor that it inherits.
  const seenAs = user ? '/proc/self/fd/3' : folder
  if (!existsSync(join(folder, 'data'))) await initialise(options, folder, seenAs, user)

  const settings = {
    listen_addresses: '127.0.0.1',
    port,
    unix_socket_directories: '',
    max_connections: 300,
    ...options.settings,
  }
  const flags = Object.entries(settings).flatMap(([name, value]) => ['-c', `${name}=${value}`])
  return new Server({
    name: 'PostgreSQL',
    command: [programs.postgres, '-D', join(seenAs, 'data'), ...flags],
    logFile: join(options.folder, 'postgres.log'),
    user,
    openFolder: folder,
    onFailure,
    async probe() {
      const connectionString = localDatabaseUrl(options)
      const client = new pg.Client({ connectionString, ssl: false, connectionTimeoutMillis: 5000 })
      await client.connect()
      await client.end()
    },
  })
}

/** The files get their name last, so that a first start that is killed leaves nothing half made. */
async function initialise(
  options: PostgresOptions,
  folder: string,
  seenAs: string,
  user: ServerOptions['user'],
): Promise<void> {
  rmSync(join(folder, 'new'), { recursive: true, force: true })
  const passwordFile = join(folder, 'password')
  writeFileSync(passwordFile, options.password, { mode: 0o600 })
  if (user) chownSync(passwordFile, user.uid, user.gid)
  const flags = ['--username=reins', '--auth=scram-sha-256', '--encoding=UTF8', '--locale=C', '--no-sync']
  const paths = [`--pgdata=${join(seenAs, 'new')}`, `--pwfile=${join(seenAs, 'password')}`]
  const descriptor = openSync(folder, 'r')
  try {
    const child = spawn(options.programs.initdb, [...flags, ...paths], {
      ...user,
      cwd: '/',
      env: { PATH: process.env['PATH'] },
      stdio: ['ignore', 'ignore', 'pipe', descriptor],
    })
    const [complaint] = await Promise.all([child.stderr && text(child.stderr), once(child, 'exit')])
    if (child.exitCode !== 0) throw new Error(complaint?.trim())
  } catch (cause) {
    const hint = user ? `\nUnder root it runs as user ${user.uid}, who must be able to run that program.` : ''
    const reason = cause instanceof Error ? cause.message : String(cause)
    throw new ReinsError('SERVER_FAILED', `${options.programs.initdb} failed: ${reason}${hint}`, { cause })
  } finally {
    closeSync(descriptor)
    rmSync(passwordFile)
  }
  renameSync(join(folder, 'new'), join(folder, 'data'))
}

/** PostgreSQL refuses to run as root. */
function unprivilegedUser(): ServerOptions['user'] {
  for (const name of ['postgres', 'nobody']) {
    const [uid, gid] = ['-u', '-g'].map((flag) => Number(spawnSync('id', [flag, name], { encoding: 'utf8' }).stdout))
    if (uid && gid) return { uid, gid }
  }
  throw new ReinsError('SERVER_FAILED', 'PostgreSQL refuses to run as root, and there is no user postgres or nobody')
}
