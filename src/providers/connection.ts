import type { ClientRequest, IncomingMessage } from 'node:http'
import { codeOf } from '../kernel/errors.ts'
import { ProviderError } from './errors.ts'

export interface Post {
  readonly url: URL
  readonly headers: Readonly<Record<string, string>>
  /** In parts, so that a cached history goes to the socket without being copied. */
  readonly body: readonly Buffer[]
  readonly signal: AbortSignal
}

const CONNECT_LIMIT_MS = 10_000
/** A local model can be silent for minutes while it reads a long prompt. */
const SILENCE_LIMIT_MS = 600_000
const LINGER_MS = 1000

/** One HTTP exchange, with its time limits and its cancellation. It fails with a `ProviderError`, or the cancel cause. */
export class Connection {
  private readonly post: Post
  private outgoing: ClientRequest | undefined
  private response: IncomingMessage | undefined
  private timedOut: ProviderError | undefined
  /** Not the `signal` option of node:http, which throws from a socket that it has already put back in the pool. */
  private readonly hangUp = (): void => void (this.response ?? this.outgoing)?.destroy()

  constructor(post: Post) {
    this.post = post
    post.signal.addEventListener('abort', this.hangUp)
  }

  async send(): Promise<IncomingMessage> {
    const { url, signal } = this.post
    for (;;) {
      signal.throwIfAborted()
      try {
        return await this.exchange()
      } catch (error) {
        this.throwIfHungUp()
        const code = codeOf(error)
        if (code !== 'ECONNRESET' && code !== 'EPIPE') {
          throw new ProviderError('UNREACHABLE', `cannot reach ${url.origin} (${code})`)
        }
        // A server may close an idle connection just as it is used again, so a new connection gets a try.
        if (this.outgoing?.reusedSocket) continue
        throw new ProviderError('CONNECTION_LOST', `${url.host} closed the connection without a reply`)
      }
    }
  }

  /** The body, one string for each network read. */
  async *read(response: IncomingMessage): AsyncGenerator<string> {
    try {
      yield* response.setEncoding('utf8').iterator({ destroyOnReturn: false }) as AsyncIterable<string>
    } catch {
      this.throwIfHungUp()
      throw new ProviderError('CONNECTION_LOST', `the connection to ${this.post.url.host} broke during the reply`)
    }
  }

  /** Reading to the end lets the socket serve the next request; a server that never ends is not waited for. */
  release(): void {
    this.post.signal.removeEventListener('abort', this.hangUp)
    this.response?.on('error', () => {}).resume()
    if (this.response?.complete === false) setTimeout(this.hangUp, LINGER_MS).unref()
  }

  private throwIfHungUp(): void {
    this.post.signal.throwIfAborted()
    if (this.timedOut) throw this.timedOut
  }

  private exchange(): Promise<IncomingMessage> {
    const { url, body } = this.post
    // Loading TLS takes several milliseconds that a local server need not cost.
    const { request } =
      url.protocol === 'https:' ? process.getBuiltinModule('node:https') : process.getBuiltinModule('node:http')
    const length = body.reduce((sum, part) => sum + part.length, 0)
    const headers = { ...this.post.headers, 'content-type': 'application/json', 'content-length': length }
    const outgoing = (this.outgoing = request(url, { method: 'POST', headers }))

    // Until it connects, a socket keeps this limit; then the request's own takes over.
    outgoing.on('socket', (socket) => socket.connecting && socket.setTimeout(CONNECT_LIMIT_MS))
    outgoing.setTimeout(SILENCE_LIMIT_MS, () => {
      this.timedOut = outgoing.socket?.connecting
        ? new ProviderError('UNREACHABLE', `cannot reach ${url.origin} (no connection in ${CONNECT_LIMIT_MS / 1000} s)`)
        : new ProviderError('TIMEOUT', `${url.host} sent nothing for ${SILENCE_LIMIT_MS / 60_000} minutes`)
      this.hangUp()
    })
    return new Promise((resolve, reject) => {
      outgoing.on('error', reject).on('response', (response) => resolve((this.response = response)))
      for (const part of body) outgoing.write(part)
      outgoing.end()
    })
  }
}
