import { existsSync, statSync } from 'node:fs'
import { basename, join } from 'node:path'
import { ReinsError } from '../../util/errors.ts'
import { namesIn } from '../../util/files.ts'
import { statePath, workspaceName } from '../../util/home.ts'
import { matchPrefix } from '../../core/session/base-store.ts'
import { noSuchSession } from '../../core/session/store-errors.ts'
import { isSubagentId } from '../../core/session/ids.ts'
import { Census } from './census.ts'

export const LOG_SUFFIX = '.jsonl'
const WORKSPACE_FOLDER = /-[\da-f]{12}$/
const LEGAL_ID = /^\w[\w-]{0,127}$/
/** A person may have copied a log to a name that is no legal id, such as `a1 copy`. It can still be used. */
const FINDABLE_ID = /^\w[^/\\\0]{0,200}$/u

export const idOf = (logPath: string): string => basename(logPath, LOG_SUFFIX)

/** A file that lives beside a log, and goes with it. */
export function sidecarOf(
  logPath: string,
  kind: 'holder' | 'checkpoint' | 'draft' | 'title' | `damaged-${number}`,
): string {
  return `${logPath.slice(0, -LOG_SUFFIX.length)}.${kind}`
}

/** Where logs live: one folder a workspace, so that finding a workspace's newest session reads no log. */
export class Layout {
  /** What listings remember of each log's start. It can be deleted at any time. */
  readonly summaryCache: string
  readonly census: Census
  private readonly root: string

  constructor(home: string) {
    this.root = statePath(home, 'sessions')
    this.summaryCache = statePath(home, 'cache', 'headings.json')
    this.census = Census.of(statePath(home, 'cache', 'new-logs'))
  }

  folderFor(cwd: string): string {
    return join(this.root, workspaceName(cwd))
  }

  /** The folder of one workspace, or those of all. */
  folders(cwd?: string): string[] {
    if (cwd !== undefined) return [this.folderFor(cwd)]
    return namesIn(this.root)
      .filter((name) => WORKSPACE_FOLDER.test(name))
      .map((name) => join(this.root, name))
  }

  logs(cwd?: string): string[] {
    return this.folders(cwd).flatMap((folder) =>
      namesIn(folder)
        .filter((name) => name.endsWith(LOG_SUFFIX))
        .map((name) => `${folder}/${name}`),
    )
  }

  pathFor(id: string, cwd: string): string {
    if (!LEGAL_ID.test(id)) {
      throw new ReinsError('BAD_SESSION_ID', `the session id "${id}" must be up to 128 letters, digits, "_" or "-"`)
    }
    return join(this.folderFor(cwd), id + LOG_SUFFIX)
  }

  find(id: string): string | undefined {
    if (!FINDABLE_ID.test(id)) return undefined
    // A batch leaves thousands of folders, and `join` would cost more than looking into them.
    const pathIn = (name: string): string => `${this.root}/${name}/${id}${LOG_SUFFIX}`
    const names = namesIn(this.root)
    const found = names.find((name) => WORKSPACE_FOLDER.test(name) && existsSync(pathIn(name)))
    if (!found) this.census.noteMiss(names.length, () => this.logs().map(idOf))
    return found && pathIn(found)
  }

  /** As `find`, for a session that may well not exist. Asking often costs the same however many folders there are. */
  findIfAny(id: string): string | undefined {
    return this.census.rulesOut(id) ? undefined : this.find(id)
  }

  /** The log of the session with this id, or else of the only one whose id starts so. */
  resolve(prefix: string): string {
    const path = this.find(prefix) ?? this.find(matchPrefix(prefix, this.logs().map(idOf)))
    if (!path) throw noSuchSession(prefix)
    return path
  }

  newest(cwd: string): string | undefined {
    const logs = this.logs(cwd)
      .filter((path) => !isSubagentId(idOf(path)))
      .map((path) => ({ path, time: statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0 }))
    const [newest] = logs.toSorted((a, b) => b.time - a.time)
    return newest && idOf(newest.path)
  }
}
