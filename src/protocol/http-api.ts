import { ReinsError } from '../util/errors.ts'
import type { Problem } from './http.ts'

/** Where a server is, as `reins web` printed it. */
export interface ServerAddress {
  /** Such as `http://127.0.0.1:7346`. */
  readonly origin: string
  readonly token: string
}

/** The server has answered, and has refused or failed. */
export class HttpError extends ReinsError {
  readonly status: number

  constructor(status: number, code: string, message: string) {
    super(code, message)
    this.status = status
  }
}

export interface RequestOptions {
  readonly body?: object
  readonly accept?: string
  readonly signal?: AbortSignal
}

export const unreachable = (cause?: unknown): ReinsError =>
  new ReinsError('UNREACHABLE', 'The server is not answering. Is reins web still running?', { cause })

/** Makes a request to the path after `/api`. It rejects with an `HttpError`, or with the code `UNREACHABLE`. */
export async function requestApi(
  { origin, token }: ServerAddress,
  method: string,
  path: string,
  { body, accept = 'application/json', signal }: RequestOptions = {},
): Promise<Response> {
  const headers = { authorization: `Bearer ${token}`, accept, ...(body && { 'content-type': 'application/json' }) }
  const response = await fetch(`${origin}/api${path}`, { method, headers, signal, body: JSON.stringify(body) }).catch(
    (cause: unknown) => Promise.reject(unreachable(cause)),
  )
  if (response.ok) return response
  const { error } = (await response.json().catch(() => ({}))) as Partial<Problem>
  const { status } = response
  throw new HttpError(status, error?.code ?? 'UNKNOWN', error?.message ?? `the server answered ${status}`)
}

/** Like `requestApi`, for a route that answers with JSON. */
export async function callApi<Result>(
  server: ServerAddress,
  method: string,
  path: string,
  body?: object,
  signal?: AbortSignal,
): Promise<Result> {
  const response = await requestApi(server, method, path, { body, signal })
  return response.json().catch((cause: unknown) => Promise.reject(unreachable(cause))) as Promise<Result>
}
