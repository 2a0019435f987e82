import { createHash } from 'node:crypto'
import { existsSync, readdirSync, statSync } from 'node:fs'
import { basename, join } from 'node:path'
import { ReinsError } from '../kernel/errors.ts'

const LOG_SUFFIX = '.jsonl'
const LEGAL_ID = /^\w[\w-]{0,127}$/

const namesIn = (folder: string): string[] => (existsSync(folder) ? readdirSync(folder) : [])

/** Where logs live: one folder a workspace, so that finding a workspace's newest session reads no log. */
export class Layout {
  private readonly root: string

  constructor(root: string) {
    this.root = root
  }

  folderFor(cwd: string): string {
    const label = basename(cwd).replaceAll(/\W+/g, '-').replace(/^-/, '').slice(0, 40)
    return join(this.root, `${label || 'folder'}-${createHash('sha256').update(cwd).digest('hex').slice(0, 12)}`)
  }

  pathFor(id: string, cwd: string): string {
    if (!LEGAL_ID.test(id)) {
      throw new ReinsError('BAD_SESSION_ID', `the session id "${id}" must be up to 128 letters, digits, "_" or "-"`)
    }
    return join(this.folderFor(cwd), id + LOG_SUFFIX)
  }

  find(id: string): string | undefined {
    if (!LEGAL_ID.test(id)) return undefined
    return namesIn(this.root)
      .map((folder) => join(this.root, folder, id + LOG_SUFFIX))
      .find((path) => existsSync(path))
  }

  newest(cwd: string): string | undefined {
    const folder = this.folderFor(cwd)
    const logs = namesIn(folder)
      .filter((name) => name.endsWith(LOG_SUFFIX))
      .map((name) => ({ id: basename(name, LOG_SUFFIX), time: statSync(join(folder, name)).mtimeMs }))
    return logs.toSorted((a, b) => b.time - a.time)[0]?.id
  }
}
