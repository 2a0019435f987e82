import { writeSync } from 'node:fs'
import type { FileHandle } from 'node:fs/promises'
import { messageOf, ReinsError } from '../kernel/errors.ts'
import type { SessionEvent } from '../session/events.ts'
import type { SessionWriter } from '../session/store.ts'
import { eventLine } from './format.ts'

/** Appends to a locked log. The events of one tick share a write, and the flushes of one moment share a sync. */
export class JsonlWriter implements SessionWriter {
  private readonly file: FileHandle
  private readonly path: string
  private lines = ''
  /** What a failed write left over. It goes first next time, so a disk that was full for a while loses nothing. */
  private readonly unwritten: Buffer[] = []
  private written = 0
  private synced = 0
  private syncing: Promise<void> | undefined
  private scheduled: NodeJS.Immediate | undefined

  constructor(file: FileHandle, path: string) {
    this.file = file
    this.path = path
  }

  append(event: SessionEvent): void {
    this.lines += eventLine(event)
    this.scheduled ??= setImmediate(() => {
      try {
        this.write()
      } catch {
        // The next flush tries again, and has a caller to tell.
      }
    })
  }

  async flush(): Promise<void> {
    try {
      this.write()
      const target = this.written
      while (this.synced < target) await (this.syncing ??= this.sync())
    } catch (error) {
      throw new ReinsError('STORAGE', `cannot write the session log ${this.path} (${messageOf(error)})`, {
        cause: error,
      })
    }
  }

  close(): Promise<void> {
    return this.flush().finally(() => this.file.close())
  }

  private write(): void {
    clearImmediate(this.scheduled)
    this.scheduled = undefined
    if (this.lines !== '') this.unwritten.push(Buffer.from(this.lines))
    this.lines = ''
    for (let bytes = this.unwritten[0]; bytes; bytes = this.unwritten[0]) {
      const length = writeSync(this.file.fd, bytes)
      this.written += length
      if (length === bytes.length) this.unwritten.shift()
      else this.unwritten[0] = bytes.subarray(length)
    }
  }

  /** A sync that fails stays failed: the kernel may have dropped the pages, and a second try would falsely succeed. */
  private async sync(): Promise<void> {
    const target = this.written
    await this.file.datasync()
    this.synced = target
    this.syncing = undefined
  }
}
