import { accessSync, constants, existsSync, readdirSync, realpathSync } from 'node:fs'
import { delimiter, dirname, join } from 'node:path'
import { ReinsError } from 'reins'

export interface ServerPrograms {
  readonly temporal: string
  readonly initdb: string
  readonly postgres: string
}

/** Debian keeps each version's server programs in a folder of its own under this one, and none on the PATH. */
const DEBIAN_VERSIONS = '/usr/lib/postgresql'

/** Finds both servers, or throws `NOT_INSTALLED` with the commands that install what is missing. */
export function findServerPrograms(path = process.env['PATH'] ?? '', debianVersions = DEBIAN_VERSIONS): ServerPrograms {
  const folders = path.split(delimiter).filter(Boolean)
  const temporal = find('temporal', folders)
  const initdb = find('initdb', [...folders, ...versionFolders(debianVersions)])
  // The server must be of the version that made its files, so it is taken from beside initdb.
  const postgres = initdb && find('postgres', [dirname(initdb)])
  if (temporal && initdb && postgres) return { temporal, initdb, postgres }

  const names = [!temporal && 'Temporal', !postgres && 'PostgreSQL'].filter(Boolean)
  const packages = [!temporal && 'temporalio-cli', !postgres && 'postgresql'].filter(Boolean)
  // Under root, PostgreSQL runs as another user, who can't reach programs in root's home.
  const prefix = process.getuid?.() === 0 ? '/opt/reins-servers' : '$HOME/reins-servers'
  const lines = [
    `${names.join(' and ')} ${names.length > 1 ? 'are' : 'is'} not on the PATH. To install from conda-forge:`,
    `  micromamba create -y -p ${prefix} -c conda-forge ${packages.join(' ')}`,
    `  export PATH="$PATH:${prefix}/bin"`,
    ...(postgres ? [] : ['On Debian, PostgreSQL also comes with: apt-get install postgresql']),
  ]
  throw new ReinsError('NOT_INSTALLED', lines.join('\n'))
}

function versionFolders(parent: string): string[] {
  const versions = existsSync(parent) ? readdirSync(parent) : []
  return versions.sort((a, b) => Number(b) - Number(a)).map((version) => join(parent, version, 'bin'))
}

function find(name: string, folders: readonly string[]): string | undefined {
  const found = folders.map((folder) => join(folder, name)).find(isExecutable)
  return found && realpathSync(found)
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK)
    return true
  } catch {
    return false
  }
}
