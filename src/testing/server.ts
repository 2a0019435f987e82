import { once } from 'node:events'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { text } from 'node:stream/consumers'
import { setTimeout as delay } from 'node:timers/promises'
import { messageOf } from '../kernel/errors.ts'
import { type ChatRequest, objectionTo } from './chat-rules.ts'
import { callsOf, replyTo, type Script, type ScriptedReply } from './script.ts'

export interface ScriptedServer {
  /** For `--base-url`. */
  readonly baseUrl: string
  /** Every request so far, the refused ones too. `raw` is the body as it arrived. */
  readonly requests: readonly {
    readonly body: ChatRequest
    readonly raw: string
    readonly headers: Readonly<Record<string, unknown>>
  }[]
  readonly close: () => Promise<void>
}

const wordsOf = (prose = ''): string[] => prose.match(/\s*\S+|\s+/g) ?? []

function* deltasOf(reply: ScriptedReply, requestIndex: number): Iterable<object> {
  yield { role: 'assistant', content: '' }
  for (const word of wordsOf(reply.reasoning)) yield { reasoning_content: word }
  for (const word of wordsOf(reply.text)) yield { content: word }
  for (const [index, { id, name, arguments: args }] of callsOf(reply, requestIndex).entries()) {
    yield { tool_calls: [{ index, id, type: 'function', function: { name, arguments: '' } }] }
    for (const word of wordsOf(args)) yield { tool_calls: [{ index, function: { arguments: word } }] }
  }
}

function refuse(response: ServerResponse, status: number, message: string): void {
  if (!response.headersSent) response.writeHead(status, { 'content-type': 'application/json' })
  response.end(JSON.stringify({ error: { message } }))
}

/**
 * Serves a scripted model as chat completions on a loopback port. Like the real services, it answers 400 to unpaired
 * tool calls, malformed arguments and missing reasoning. `wordDelayMs` paces the stream.
 */
export async function serveScriptedModel(
  script: Script<ChatRequest>,
  { wordDelayMs = 0 } = {},
): Promise<ScriptedServer> {
  const requests: ScriptedServer['requests'][number][] = []

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (request.url !== '/v1/chat/completions') return refuse(response, 404, 'no such route')
    const raw = await text(request)
    const body = JSON.parse(raw) as ChatRequest
    const index = requests.push({ body, raw, headers: request.headers }) - 1
    const objection = objectionTo(body)
    if (objection) return refuse(response, 400, objection)
    const reply = await replyTo(script, body, index)
    if (reply.error) return refuse(response, reply.error.status, reply.error.message)

    response.writeHead(200, { 'content-type': 'text/event-stream' })
    const send = (delta: object, finish_reason: string | null): void => {
      const choices = [{ index: 0, delta, finish_reason }]
      const event = { id: `scripted-${index}`, object: 'chat.completion.chunk', created: 0, model: body.model, choices }
      response.write(`data: ${JSON.stringify(event)}\n\n`)
    }
    for (const delta of deltasOf(reply, index)) {
      if (response.destroyed) return
      send(delta, null)
      if (wordDelayMs > 0) await delay(wordDelayMs)
    }
    if (reply.finish === 'never') return
    send({}, reply.finish === 'max-tokens' ? 'length' : reply.calls?.length ? 'tool_calls' : 'stop')
    response.end('data: [DONE]\n\n')
  }

  const server = createServer((request, response) => {
    answer(request, response).catch((error: unknown) => refuse(response, 500, messageOf(error)))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return {
    baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    requests,
    close: async () => {
      const closed = once(server.close(), 'close')
      server.closeAllConnections()
      await closed
    },
  }
}
