import { ReinsError } from '../kernel/errors.ts'
import { redact } from '../kernel/secrets.ts'
import type { Chunk } from '../llm/chunk.ts'
import type { ModelRequest } from '../llm/request.ts'
import type { Endpoint } from './endpoint.ts'
import { ProviderError } from './errors.ts'
import { formatFor, openWire, type WireName } from './formats.ts'
import { postForEvents } from './transport.ts'
import type { Wire } from './wire.ts'

export function wires(name: WireName): (model: string, takesImages: boolean) => Wire {
  const open = new Map<string, Wire>()
  return (model, takesImages) => {
    const format = formatFor(name, model, takesImages)
    const wire = open.get(format) ?? openWire(format)
    if (!wire) throw new ReinsError('UNKNOWN_FORMAT', `unknown format ${format}`)
    open.set(format, wire)
    return wire
  }
}

export async function* streamReply(endpoint: Endpoint, wire: Wire, request: ModelRequest): AsyncIterable<Chunk> {
  const { baseUrl, apiKey } = endpoint
  const url = new URL(baseUrl + wire.path)
  const decoder = wire.createDecoder()
  try {
    const post = { url, headers: wire.headers(apiKey, request), body: wire.encode(request), signal: request.signal }
    for await (const events of postForEvents(post)) {
      yield* decoder.push(events)
      if (decoder.isDone) break
    }
    yield* decoder.end()
  } catch (error) {
    // Servers quote the key that they refuse, and failures are logged.
    if (error instanceof ProviderError) error.message = redact(error.message, [apiKey])
    throw error
  }
}
