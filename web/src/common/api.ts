import { callApi, HttpError, type ServerAddress } from '../../../src/protocol/http-api.ts'
import { HttpSessionClient } from '../../../src/protocol/http-client.ts'
import type { SessionClient } from '../../../src/protocol/client.ts'

const TOKEN = 'reins-token'
/** How long a request that should be quick is waited for, before the server counts as stalled. */
export const PATIENCE_MS = 10_000

const server: ServerAddress = {
  origin: location.origin,
  // Another tab may store a new one at any time.
  get token() {
    return localStorage.getItem(TOKEN) ?? ''
  },
}

/** The token that follows the # in the address from `reins web`. */
export const tokenInAddress = (): string | undefined => /^#token=(.*)$/.exec(location.hash)?.[1]

/**
 * Stores the address's token if the server takes it, since all tabs share the stored one. Once the server has
 * answered, the token leaves the address bar.
 */
export async function adoptToken(): Promise<void> {
  const token = tokenInAddress()
  if (token === undefined) return
  try {
    if (/^[\w-]+$/.test(token)) {
      await callApi({ origin: server.origin, token }, 'GET', '/info', undefined, AbortSignal.timeout(PATIENCE_MS))
      localStorage.setItem(TOKEN, token)
    }
  } catch (error) {
    if (!(error instanceof HttpError && error.status === 401)) throw error
  }
  history.replaceState(null, '', location.pathname)
}

/** All that the page does to one session goes through this. */
export const clientOf = (id: string): SessionClient => new HttpSessionClient(server, id)

/** For the routes that a client doesn't cover, such as the list of sessions. `path` follows `/api`. */
export function api<Result = unknown>(
  method: string,
  path: string,
  body?: object,
  signal?: AbortSignal,
): Promise<Result> {
  return callApi(server, method, path, body, signal)
}
