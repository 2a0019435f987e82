import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { compatible, Context, core, Reply, userMessage } from 'reins'
import { onTestFinished } from 'vitest'

export const sse = (...events) =>
  events.map((event) => `data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`).join('')
export const delta = (fields, finish_reason: any = null) => ({ choices: [{ index: 0, delta: fields, finish_reason }] })

/** A loopback server that answers however `handle` likes. */
export async function rawServer(handle) {
  const server = createServer((request, response) => void text(request).then((body) => handle(response, request, body)))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const close = () => void server.close().closeAllConnections()
  onTestFinished(close)
  return { server, close, baseUrl: `http://127.0.0.1:${(server.address() as any).port}/v1` }
}

/** Returns a function that sends one request through a provider plugin, and assembles the reply. */
export async function connect(config, plugin: any = compatible) {
  const ctx = new Context()
  await ctx.plugin(core)
  await ctx.plugin(plugin, config)
  return async (request = {}) => {
    const whole = {
      provider: plugin.name,
      model: 'm',
      messages: [userMessage('hi')],
      sessionId: 's',
      signal: new AbortController().signal,
      ...request,
    }
    const reply = new Reply(whole)
    const chunks: any[] = []
    for await (const chunk of ctx.llm.stream(whole)) {
      chunks.push(chunk)
      reply.push(chunk)
    }
    return { chunks, content: reply.message().content, finish: reply.finish as any, usage: reply.usage }
  }
}

export async function replyFrom(handle) {
  const { baseUrl } = await rawServer(typeof handle === 'function' ? handle : (response) => response.end(handle))
  return (await connect({ baseUrl }))()
}
