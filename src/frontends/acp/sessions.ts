import { statSync } from 'node:fs'
import type { McpServer } from '@agentclientprotocol/sdk'
import type { OpenOptions, SessionManager } from '../../host/sessions/types.ts'
import type { ModelChoice, SessionClient } from '../../protocol/client.ts'
import { codeOf, ReinsError } from '../../util/errors.ts'
import type { Editor } from './channel.ts'
import { realFolder } from './listing.ts'
import { serversOf } from './mcp.ts'
import { EditorSession } from './session.ts'

interface Opening {
  /** Absent for a new session. */
  readonly sessionId?: string
  readonly cwd: string
  readonly mcpServers?: readonly McpServer[]
}

const MAX_OPEN = 100

/** The sessions that an editor has open. */
export class Sessions {
  readonly manager: SessionManager
  private readonly choice: ModelChoice
  private readonly byId = new Map<string, EditorSession>()
  /** Sessions that are being opened or closed. The process waits for them before it exits. */
  private readonly underWay = new Set<Promise<unknown>>()
  /** The folder in which a session last failed to open for want of a key. */
  private folderWithoutKey: string | undefined

  constructor(manager: SessionManager, choice: ModelChoice) {
    this.manager = manager
    this.choice = choice
  }

  find(id: string): EditorSession | undefined {
    return this.byId.get(id)
  }

  get(id: string): EditorSession {
    const session = this.find(id)
    if (!session) throw new ReinsError('SESSION_NOT_FOUND', `the session "${id}" is not open; load or resume it first`)
    return session
  }

  async open(editor: Editor, opening: Opening): Promise<EditorSession> {
    try {
      return await this.track(this.start(editor, opening))
    } catch (error) {
      if (codeOf(error) === 'MISSING_KEY' && opening.sessionId === undefined) this.folderWithoutKey = opening.cwd
      throw error
    }
  }

  /** Throws if the key that a new session lacked is still missing. The session that it tries is empty, and not kept. */
  async checkKey(): Promise<void> {
    const cwd = this.folderWithoutKey
    if (cwd === undefined) return
    await this.track(this.manager.create({ cwd, choice: this.choice }).then((client) => client.close()))
    this.folderWithoutKey = undefined
  }

  close(id: string): Promise<void> {
    const session = this.get(id)
    this.byId.delete(id)
    return this.track(session.close())
  }

  /** Deleting a session that is already gone is not an error. */
  async delete(id: string): Promise<void> {
    if (this.find(id)) await this.close(id)
    if (await this.manager.store.info(id)) await this.track(this.manager.delete(id))
  }

  /** Closes every session and then the manager. It returns what went wrong. */
  async closeAll(): Promise<unknown[]> {
    const failures: unknown[] = []
    while (this.byId.size + this.underWay.size > 0) {
      for (const id of this.byId.keys()) this.close(id).catch((error: unknown) => failures.push(error))
      await Promise.allSettled(this.underWay)
    }
    return [...failures, ...(await this.manager.close())]
  }

  private track<T>(work: Promise<T>): Promise<T> {
    const tracked = work.finally(() => this.underWay.delete(tracked))
    this.underWay.add(tracked)
    return tracked
  }

  private async start(editor: Editor, { sessionId: id, cwd: given, mcpServers = [] }: Opening): Promise<EditorSession> {
    const [cwd, servers] = [realFolder(given), serversOf(mcpServers)]
    if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory())
      throw new ReinsError('USAGE', `there is no folder ${cwd}`)
    if (id !== undefined) {
      await this.assertStored(id, cwd)
      const open = this.find(id)
      // Closing an empty one would delete it.
      if (open?.isEmpty) return open
      if (open) await this.close(id)
    }
    if (this.byId.size >= MAX_OPEN) throw new ReinsError('TOO_MANY', `${MAX_OPEN} sessions are open; close one first`)
    const options = { choice: this.choice, mcpServers: servers }
    const client = await (id === undefined
      ? this.manager.create({ cwd, ...options })
      : this.resumeOrAttach(id, options))
    const session = await EditorSession.open(editor, this.manager, client)
    this.byId.set(session.id, session)
    return session
  }

  private async resumeOrAttach(id: string, options: OpenOptions): Promise<SessionClient> {
    try {
      return await this.manager.resume(id, options)
    } catch (error) {
      if (codeOf(error) === 'SESSION_IN_USE') return this.manager.connect(id)
      throw error
    }
  }

  private async assertStored(id: string, cwd: string): Promise<void> {
    if (!(await this.manager.store.info(id))) throw new ReinsError('SESSION_NOT_FOUND', `there is no session "${id}"`)
    const own = await this.manager.folderOf(id)
    if (own !== '.' && own !== cwd)
      throw new ReinsError('USAGE', `the session "${id}" belongs to ${own}, not to ${cwd}`)
  }
}
