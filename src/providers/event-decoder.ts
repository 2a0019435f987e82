import { oneLine } from '../kernel/text.ts'
import { isRecord, tryParseJson } from '../kernel/values.ts'
import type { Chunk, Finish, Usage } from '../llm/chunk.ts'
import { BlockStream } from './block-stream.ts'
import { ProviderError } from './errors.ts'
import type { Fields } from './json.ts'
import type { Decoder } from './wire.ts'

export const failure = (code: string, message: string): Finish => ({ kind: 'error', failure: { code, message } })

export const FILTERED = failure('CONTENT_FILTER', "the provider's filter withheld the reply")

/** Leaves out the optional counts that are zero. */
export function usageOf({ inputTokens, outputTokens, ...optional }: Required<Usage>): Usage {
  return { inputTokens, outputTokens, ...Object.fromEntries(Object.entries(optional).filter(([, count]) => count > 0)) }
}

/** What the decoders of all wires share: events of JSON in, merged deltas out, and the closing chunks. */
export abstract class EventDecoder implements Decoder {
  isDone = false
  protected readonly blocks = new BlockStream()
  usage: Usage | undefined
  /** In the server's own words. */
  protected stopReason = ''

  push(events: readonly string[]): Chunk[] {
    for (const data of events) {
      this.isDone ||= data.trim() === '[DONE]'
      if (!this.isDone && data !== '') this.read(parseEvent(data))
    }
    return this.blocks.take()
  }

  end(): Chunk[] {
    if (!this.isDone && !this.stopReason) {
      throw new ProviderError('CONNECTION_LOST', 'the stream ended in the middle of the reply')
    }
    const chunks = this.blocks.ends()
    if (this.usage) chunks.push({ type: 'usage', usage: this.usage })
    // Some servers say "stop" after making calls.
    const reason = this.earlyFinish() ?? { kind: this.blocks.hasCalls ? 'tool-calls' : 'stop' }
    return [...chunks, { type: 'finish', reason }]
  }

  protected abstract read(event: Fields): void

  /** What `stopReason` means, unless it is that the model had finished. */
  protected abstract earlyFinish(): Finish | undefined
}

function parseEvent(data: string): Fields {
  const event = tryParseJson(data)
  if (isRecord(event)) return event
  throw new ProviderError('BAD_RESPONSE', `the server sent an event that is no JSON object: ${oneLine(data, 200)}`)
}
