import { type FileHandle, mkdir, open } from 'node:fs/promises'
import { constants } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname } from 'node:path'
import { messageOf, ReinsError } from '../kernel/errors.ts'
import type { SessionHeader, SessionStore, SessionWriter } from '../session/store.ts'
import { headerLine } from './format.ts'
import { Layout } from './layout.ts'
import { replayLog } from './replay.ts'
import { JsonlWriter } from './writer.ts'

/** Keeps each session as one file of JSON lines under `root`. */
export class JsonlStore implements SessionStore {
  private readonly layout: Layout

  constructor(root: string) {
    this.layout = new Layout(root)
  }

  async create(header: SessionHeader): Promise<SessionWriter> {
    const path = this.layout.pathFor(header.id, header.cwd)
    if (this.layout.find(header.id)) throw new ReinsError('SESSION_EXISTS', `session ${header.id} already exists`)
    let file: FileHandle | undefined
    try {
      await mkdir(dirname(path), { recursive: true, mode: 0o700 })
      file = await open(path, 'ax', 0o600)
      lock(file, header.id)
      await file.appendFile(headerLine(header))
      return new JsonlWriter(file, path)
    } catch (error) {
      await file?.close()
      throw new ReinsError('STORAGE', `cannot create a session log (${messageOf(error)})`)
    }
  }

  async open(...[id, replay]: Parameters<SessionStore['open']>): ReturnType<SessionStore['open']> {
    const path = this.layout.find(id)
    if (!path) throw new ReinsError('SESSION_NOT_FOUND', `there is no session "${id}"`)
    const file = await open(path, constants.O_RDWR | constants.O_APPEND)
    try {
      lock(file, id)
      const { header, end, lacksNewline } = await replayLog(file, path, replay)
      if (end < (await file.stat()).size) await file.truncate(end)
      if (lacksNewline) await file.appendFile('\n')
      return { header, writer: new JsonlWriter(file, path) }
    } catch (error) {
      await file.close()
      throw error
    }
  }

  async newest(cwd: string): Promise<string | undefined> {
    return this.layout.newest(cwd)
  }
}

function lock(file: FileHandle, id: string): void {
  const { tryLock } = createRequire(import.meta.url)('fs-native-extensions') as typeof import('fs-native-extensions')
  if (!tryLock(file.fd)) throw new ReinsError('SESSION_IN_USE', `session ${id} is in use by another process`)
}
