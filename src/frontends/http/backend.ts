import type { ServerResponse } from 'node:http'
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response'
import type { SessionManager } from '../../host/sessions/types.ts'
import type { ModelChoice, SessionClient } from '../../protocol/client.ts'
import { ReinsError } from '../../util/errors.ts'
import { EventStream } from './event-stream.ts'
import { folderAt } from './workspace.ts'

const MAX_STREAMS = 2000

interface SharedClient {
  readonly connecting: Promise<SessionClient>
  users: number
}

/** What the routes call: the session manager, and a client for each session that has a request under way. */
export class Backend {
  readonly manager: SessionManager
  /** The model of new sessions. */
  readonly choice: ModelChoice
  readonly resolveCwd: (given: string | undefined) => string
  private readonly clients = new Map<string, SharedClient>()
  private streams = 0

  constructor(manager: SessionManager, choice: ModelChoice, resolveCwd: Backend['resolveCwd'] = folderAt) {
    this.resolveCwd = resolveCwd
    this.manager = manager
    this.choice = choice
  }

  /**
   * Runs `job` with a client of the session, or rejects with `SESSION_NOT_FOUND`. Requests that overlap share one
   * client, so they take effect in the order in which they came.
   */
  async withClient<Result>(id: string, job: (client: SessionClient) => Promise<Result>): Promise<Result> {
    const shared = this.clients.get(id) ?? { connecting: this.manager.connect(id), users: 0 }
    this.clients.set(id, shared)
    shared.users++
    let client: SessionClient | undefined
    try {
      client = await shared.connecting
      return await job(client)
    } finally {
      if (--shared.users === 0) {
        this.clients.delete(id)
        await client?.close()
      }
    }
  }

  /** Like `withClient`, for a job that answers with server-sent events. */
  async withStream(
    id: string,
    response: ServerResponse,
    job: (client: SessionClient, stream: EventStream) => Promise<void>,
  ): Promise<Response> {
    if (this.streams >= MAX_STREAMS) throw new ReinsError('TOO_MANY', `${MAX_STREAMS} event streams are open already`)
    this.streams++
    try {
      await this.withClient(id, (client) => job(client, new EventStream(response)))
      return RESPONSE_ALREADY_SENT
    } finally {
      this.streams--
    }
  }
}
