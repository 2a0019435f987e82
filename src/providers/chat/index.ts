import type { Wire } from '../wire.ts'
import { ChatDecoder } from './decode.ts'
import { type ChatDialect, ChatEncoder } from './encode.ts'

export function chatWire(dialect: ChatDialect): Wire {
  const encoder = new ChatEncoder(dialect)
  return {
    path: '/chat/completions',
    headers: (apiKey): Record<string, string> => (apiKey ? { authorization: `Bearer ${apiKey}` } : {}),
    encode: (request) => encoder.encode(request),
    fingerprint: (request) => encoder.fingerprint(request),
    createDecoder: () => new ChatDecoder(),
  }
}
