import { redact } from '../../kernel/secrets.ts'
import type { Chunk } from '../../llm/chunk.ts'
import type { ModelRequest } from '../../llm/request.ts'
import type { Endpoint } from '../endpoint.ts'
import { ProviderError } from '../errors.ts'
import { postForEvents } from '../transport.ts'
import { ChatDecoder } from './decode.ts'
import type { ChatEncoder } from './encode.ts'

export async function* streamChat(
  endpoint: Endpoint,
  encoder: ChatEncoder,
  request: ModelRequest,
): AsyncIterable<Chunk> {
  const { baseUrl, apiKey } = endpoint
  const url = new URL(`${baseUrl}/chat/completions`)
  const headers: Record<string, string> = apiKey ? { authorization: `Bearer ${apiKey}` } : {}
  const decoder = new ChatDecoder()
  try {
    for await (const events of postForEvents({ url, headers, body: encoder.encode(request), signal: request.signal })) {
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
