// The public way to the HTTP server. The rest of this folder is read only when a server starts.
import type { AddressInfo } from 'node:net'
import type { SessionManager } from '../../host/sessions/types.ts'
import type { ModelChoice } from '../../protocol/client.ts'
import { ReinsError } from '../../util/errors.ts'

export interface ServeOptions {
  readonly manager: SessionManager
  /** By default the usual port or, if that is taken, any that is free. */
  readonly port?: number
  /** What every request under `/api` must carry. By default it is the one of `reins web`, kept in the manager's home. */
  readonly token?: string
  /** The model of new sessions. */
  readonly choice?: ModelChoice
  /**
   * Turns the `cwd` of a request, if it has one, into the one that the manager gets, or throws. By default it must be a
   * folder on this machine.
   */
  readonly resolveCwd?: (given: string | undefined) => string
}

export interface SessionServer {
  /** Such as `http://127.0.0.1:7346`. */
  readonly origin: string
  readonly token: string
  /** The address of the web app, with the token. */
  readonly url: string
  /** Stops listening, and ends every connection. The manager stays open. */
  close(): Promise<void>
}

/**
 * Serves the web app and the HTTP API on loopback, over any manager's sessions.
 *
 * @example
 * const server = await serveSessions({ manager: createSessionManager({ store, idleMs: 60_000 }) })
 * console.log(server.url)
 */
export async function serveSessions(options: ServeOptions): Promise<SessionServer> {
  const [{ serve }, { tokenIn }] = await Promise.all([import('./app.ts'), import('./access.ts')])
  const token = options.token ?? tokenIn(options.manager.home)
  // A request with no token would match an empty one.
  if (!/^[\w-]{16,}$/.test(token))
    throw new ReinsError('USAGE', 'a token needs at least 16 characters, all of them letters, digits, _ or -')
  const server = await serve({ ...options, token })
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  const close = (): Promise<void> => new Promise((resolve) => server.close(() => resolve()).closeAllConnections())
  return { origin, token, url: `${origin}/#token=${token}`, close }
}
