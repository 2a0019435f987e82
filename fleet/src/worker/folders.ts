// Where a worker keeps its checkouts. All of it can be made again from the database, so none outlives its drive.
import { mkdirSync, mkdtempSync, readdirSync, realpathSync } from 'node:fs'
import { hostname } from 'node:os'
import { basename, join } from 'node:path'
import { Checkout } from 'reins/batch'
import { codeOf } from '../database/errors.ts'

/** The folders of this process's workers. In a container, a dead worker may have had the same process id. */
const inUse = new Set<string>()

function isAlive(pid: number): boolean {
  try {
    return pid !== process.pid && process.kill(pid, 0)
  } catch (error) {
    return codeOf(error) !== 'ESRCH'
  }
}

/** Another worker may remove the folder at any moment. */
function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder)
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return []
    throw error
  }
}

/** One worker's folder, `ROOT/HOST/PID-RANDOM`, with a folder in it for each drive. */
export class WorkFolders {
  private readonly root: string
  private readonly own: string
  private readonly forget: (sessionId: string, checkout: string) => Promise<void>

  /** `forget` removes what the worker's home keeps about a checkout. */
  constructor(root: string, forget: (sessionId: string, checkout: string) => Promise<void>) {
    mkdirSync(join(root, hostname()), { recursive: true, mode: 0o700 })
    this.root = realpathSync(join(root, hostname()))
    this.own = mkdtempSync(join(this.root, `${process.pid}-`))
    this.forget = forget
    inUse.add(this.own)
  }

  /** A new folder each time, so that an attempt that was frozen can't touch the files of its successor. */
  create(sessionId: string): string {
    return mkdtempSync(join(this.own, `${encodeURIComponent(sessionId)}.`))
  }

  async remove(folder: string): Promise<void> {
    const name = basename(folder)
    const prefix = name.slice(0, name.lastIndexOf('.') + 1)
    // The files that go by the session's id, such as its /tmp, are shared with a later drive on this machine.
    const isShared = namesIn(this.root).some((worker) =>
      namesIn(join(this.root, worker)).some((other) => other !== name && other.startsWith(prefix)),
    )
    await this.forget(isShared ? name : decodeURIComponent(prefix.slice(0, -1)), checkoutIn(folder))
    // It can remove the read-only folders that some build tools leave.
    await Checkout.remove(folder)
  }

  /** Removes what the workers of this machine left when they were killed. */
  async removeAbandoned(): Promise<void> {
    for (const name of namesIn(this.root)) {
      const folder = join(this.root, name)
      const pid = /^(\d+)-/.exec(name)?.[1]
      if (pid && !inUse.has(folder) && !isAlive(Number(pid))) await this.removeAll(folder)
    }
  }

  async close(): Promise<void> {
    await this.removeAll(this.own)
    inUse.delete(this.own)
  }

  private async removeAll(folder: string): Promise<void> {
    for (const name of namesIn(folder)) await this.remove(join(folder, name))
    await Checkout.remove(folder)
  }
}

export const checkoutIn = (folder: string): string => join(folder, 'checkout')
