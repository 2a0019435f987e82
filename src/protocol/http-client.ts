import { createParser, type EventSourceMessage } from 'eventsource-parser'
import { messageOf, ReinsError } from '../util/errors.ts'
import { SerialQueue } from '../util/serial.ts'
import type {
  AskAnswer,
  CancelOptions,
  CancelResult,
  CommandInfo,
  SlashCommandResult,
  EventOptions,
  ImageInput,
  InboxChange,
  InboxChangeResult,
  LiveState,
  MessageHold,
  OutgoingMessage,
  DiffOptions,
  DiffResult,
  RewindOptions,
  SessionHistory,
  RewindResult,
  SendResult,
  SessionClient,
  SessionSettings,
  SessionUpdate,
  ShellResult,
  StartPoint,
  Subscription,
  UpdateListener,
} from './client.ts'
import { callApi, requestApi, type ServerAddress, unreachable } from './http-api.ts'
import type { Problem } from './http.ts'

const EVENT_STREAM = 'text/event-stream'

const base64Of = (images: readonly ImageInput[] | undefined): string[] | undefined => images?.map(({ data }) => data)

/** The server-sent events of a response. It reads only as fast as its caller, and stops if the connection breaks. */
async function* eventsIn({ body }: Response): AsyncGenerator<EventSourceMessage> {
  const parsed: EventSourceMessage[] = []
  const parser = createParser({ onEvent: (event) => void parsed.push(event) })
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader()
  for (let read; (read = await reader?.read().catch(() => undefined)) && !read.done;) {
    parser.feed(read.value)
    yield* parsed.splice(0)
  }
}

/**
 * A `SessionClient` that talks to `reins web`. It needs only `fetch`, so it also runs in a browser. If the connection
 * breaks, an action rejects with `UNREACHABLE`, and a subscription gets an `end` with the cause `failed`.
 *
 * @example
 * const client = new HttpSessionClient({ origin: 'http://127.0.0.1:7346', token }, '4f1c09a2b7e3')
 * await client.send({ as: 'prompt', text: 'fix the failing test' })
 * await client.whenIdle()
 */
export class HttpSessionClient implements SessionClient {
  readonly id: string
  private readonly server: ServerAddress
  private readonly path: string
  /** Requests can overtake each other, so each waits until the server has accepted the one before. */
  private readonly queue = new SerialQueue()
  /** A function that ends it, for each subscription that is open. */
  private readonly subscriptions = new Set<() => void>()
  private isClosed = false

  constructor(server: ServerAddress, id: string) {
    this.id = id
    this.server = server
    this.path = `/sessions/${encodeURIComponent(id)}`
  }

  async events(from: StartPoint, listener: UpdateListener, options: EventOptions = {}): Promise<Subscription> {
    this.assertOpen()
    const { skipPastChunks = false, subagents = false } = options
    const path = `${this.path}/events/all?from=${from}&skipPastChunks=${skipPastChunks}&subagents=${subagents}`
    const connection = new AbortController()
    const { signal } = connection
    const response = await requestApi(this.server, 'GET', path, { accept: EVENT_STREAM, signal })

    return new Promise((resolve) => {
      const close = (): void => {
        connection.abort()
        this.subscriptions.delete(endWithClient)
      }
      const end = (update: Extract<SessionUpdate, { kind: 'end' }>): void => {
        if (signal.aborted) return
        close()
        resolve({ close })
        listener(update)
      }
      const endWithClient = (): void => end({ kind: 'end', cause: 'closed', message: 'the client is closed' })
      const relay = async (): Promise<void> => {
        for await (const { data } of eventsIn(response)) {
          const update = JSON.parse(data) as SessionUpdate
          if (signal.aborted) return
          if (update.kind === 'end') return end(update)
          const handled = listener(update)
          if (update.kind === 'state') resolve({ close })
          await handled
        }
        throw unreachable()
      }
      this.subscriptions.add(endWithClient)
      if (this.isClosed) endWithClient()
      relay().catch((error: unknown) => end({ kind: 'end', cause: 'failed', message: messageOf(error) }))
    })
  }

  state(): Promise<LiveState> {
    return this.call('GET', '/state')
  }

  send({ id = crypto.randomUUID(), as, text, images }: OutgoingMessage): Promise<SendResult> {
    const how = as === 'prompt' || as === 'first' ? { as: 'followup', placement: as } : { as }
    return this.call('PUT', `/messages/${encodeURIComponent(id)}`, { ...how, text, images: base64Of(images) })
  }

  editInbox(edit: InboxChange): Promise<InboxChangeResult> {
    return this.call('POST', '/inbox', edit)
  }

  async hold({ id, ...hold }: MessageHold): Promise<void> {
    await this.call('PUT', `/inbox/${encodeURIComponent(id)}/hold`, hold)
  }

  cancel(options: CancelOptions = {}): Promise<CancelResult> {
    return this.call('POST', '/stop', options)
  }

  async answer(askId: string, { endsTurn, ...answer }: AskAnswer): Promise<void> {
    await this.call('POST', `/asks/${encodeURIComponent(askId)}${endsTurn ? '?endsTurn=true' : ''}`, answer)
  }

  async commands(): Promise<CommandInfo[]> {
    return (await this.call<{ commands: CommandInfo[] }>('GET', '/commands')).commands
  }

  runCommand(line: string, options: { readonly images?: readonly ImageInput[] } = {}): Promise<SlashCommandResult> {
    return this.callSlow('POST', '/commands', { line, images: base64Of(options.images) })
  }

  runShell(script: string): Promise<ShellResult> {
    return this.callSlow('POST', '/shell', { script })
  }

  async configure(settings: SessionSettings): Promise<void> {
    await this.call('PATCH', '/settings', settings)
  }

  carryOn(): Promise<{ readonly isRunning: boolean }> {
    return this.call('POST', '/wake')
  }

  async whenIdle(): Promise<void> {
    await this.callSlow('POST', '/wait')
  }

  history(): Promise<SessionHistory> {
    return this.call('GET', '/history')
  }

  diff(request: DiffOptions): Promise<DiffResult> {
    return this.call('POST', '/diff', request)
  }

  rewind(request: RewindOptions): Promise<RewindResult> {
    return this.call('POST', '/rewind', { ...request, withMessages: true })
  }

  fork(turn?: number): Promise<{ readonly id: string }>
  fork(turn: number | undefined, key: string | undefined): Promise<{ readonly id: string }>
  fork(turn?: number, key?: string): Promise<{ readonly id: string }> {
    return this.call('POST', '/fork', { turn, key })
  }

  rename(title: string): Promise<{ readonly title: string }> {
    return this.call('PATCH', '', { title })
  }

  async close(): Promise<void> {
    this.isClosed = true
    await this.queue.drained()
    for (const end of this.subscriptions) end()
  }

  private assertOpen(): void {
    if (this.isClosed) throw new ReinsError('CLIENT_CLOSED', 'the client is closed')
  }

  private async call<Result>(method: string, path: string, body?: object): Promise<Result> {
    this.assertOpen()
    return this.queue.run(() => callApi<Result>(this.server, method, this.path + path, body))
  }

  /** For an action that may take long. Later ones wait only until the server says that it has begun. */
  private async callSlow<Result>(method: string, path: string, body?: object): Promise<Result> {
    this.assertOpen()
    const options = { body, accept: EVENT_STREAM }
    const response = await this.queue.run(() => requestApi(this.server, method, this.path + path, options))
    for await (const { event, data } of eventsIn(response)) {
      if (event === 'result') return JSON.parse(data) as Result
      const { error } = JSON.parse(data) as Problem
      throw new ReinsError(error.code, error.message)
    }
    throw unreachable()
  }
}
