import { oneLine } from '../../kernel/text.ts'
import { isRecord, tryParseJson } from '../../kernel/values.ts'
import type { Chunk, Finish, Usage } from '../../llm/chunk.ts'
import { ProviderError, streamError } from '../errors.ts'

type Fields = Record<string, unknown>

interface Prose {
  readonly type: 'text' | 'reasoning'
  readonly index: number
  text: string
}

interface Call {
  readonly type: 'tool-call'
  readonly index: number
  id: string
  name: string
  text: string
}

const fieldsOf = (value: unknown): Fields => (isRecord(value) ? value : {})
const stringOf = (value: unknown): string => (typeof value === 'string' ? value : '')
const numberOf = (value: unknown): number => (typeof value === 'number' ? value : 0)

function decodeUsage(usage: Fields): Usage {
  const cacheReadTokens = numberOf(usage.prompt_cache_hit_tokens ?? fieldsOf(usage.prompt_tokens_details).cached_tokens)
  const reasoningTokens = numberOf(fieldsOf(usage.completion_tokens_details).reasoning_tokens)
  return {
    inputTokens: numberOf(usage.prompt_tokens) - cacheReadTokens,
    outputTokens: numberOf(usage.completion_tokens),
    ...(cacheReadTokens > 0 && { cacheReadTokens }),
    ...(reasoningTokens > 0 && { reasoningTokens }),
  }
}

function decodeFinish(reason: string, hasCalls: boolean): Finish {
  switch (reason) {
    case 'length':
      return { kind: 'max-tokens' }
    case 'content_filter':
      return { kind: 'error', failure: { code: 'CONTENT_FILTER', message: "the provider's filter withheld the reply" } }
    case 'insufficient_system_resource':
    case 'aborted':
    case 'error':
      return { kind: 'error', failure: { code: 'SERVER', message: `the server broke off the reply (${reason})` } }
    default:
      // Some servers say "stop" after making calls.
      return { kind: hasCalls ? 'tool-calls' : 'stop' }
  }
}

/** Turns the events of one chat completion into chunks, merging the deltas that arrive together. */
export class ChatDecoder {
  /** Whether `[DONE]` has arrived. */
  isDone = false
  private readonly blocks: (Prose | Call)[] = []
  private readonly prose: Partial<Record<Prose['type'], Prose>> = {}
  private readonly callsByWireIndex = new Map<unknown, Call>()
  private finishReason = ''
  private usage: Usage | undefined
  private chunks: Chunk[] = []
  private pending: { readonly block: Prose | Call; text: string } | undefined

  /** Takes the events of one network read. */
  push(events: readonly string[]): Chunk[] {
    for (const data of events) {
      this.isDone ||= data.trim() === '[DONE]'
      if (!this.isDone && data !== '') this.readEvent(data)
    }
    this.emitPending()
    return this.chunks.splice(0)
  }

  /** The closing chunks. It throws if the stream was cut short. */
  end(): Chunk[] {
    if (!this.isDone && !this.finishReason) {
      throw new ProviderError('CONNECTION_LOST', 'the stream ended in the middle of the reply')
    }
    const chunks = this.blocks.map(({ index, text, ...rest }): Chunk => {
      const block = rest.type === 'tool-call' ? { ...rest, arguments: text } : { ...rest, text }
      return { type: 'block-end', index, block }
    })
    if (this.usage) chunks.push({ type: 'usage', usage: this.usage })
    return [...chunks, { type: 'finish', reason: decodeFinish(this.finishReason, this.callsByWireIndex.size > 0) }]
  }

  private readEvent(data: string): void {
    const event = tryParseJson(data)
    if (!isRecord(event)) {
      throw new ProviderError('BAD_RESPONSE', `the server sent an event that is no JSON object: ${oneLine(data, 200)}`)
    }
    if (event.error) throw streamError(event.error)
    if (isRecord(event.usage)) this.usage = decodeUsage(event.usage)
    const choice = fieldsOf(Array.isArray(event.choices) ? event.choices[0] : undefined)
    const delta = fieldsOf(choice.delta)
    this.readProse('reasoning', stringOf(delta.reasoning_content) || stringOf(delta.reasoning))
    this.readProse('text', stringOf(delta.content) || stringOf(delta.refusal))
    if (Array.isArray(delta.tool_calls)) for (const call of delta.tool_calls) this.readCall(fieldsOf(call))
    this.finishReason = stringOf(choice.finish_reason) || this.finishReason
  }

  private readProse(type: Prose['type'], text: string): void {
    if (text !== '') this.extend((this.prose[type] ??= this.open({ type, index: this.blocks.length, text: '' })), text)
  }

  private readCall(delta: Fields): void {
    const { name: givenName, arguments: args } = fieldsOf(delta.function)
    const [id, name] = [stringOf(delta.id), stringOf(givenName)]
    const text = isRecord(args) ? JSON.stringify(args) : stringOf(args)
    let call = this.callsByWireIndex.get(delta.index)
    if (!call || (name !== '' && this.startsAnotherCall(call, id, name, text))) {
      call = this.open({ type: 'tool-call', index: this.blocks.length, id, name, text: '' })
      this.callsByWireIndex.set(delta.index, call)
    }
    call.id ||= id
    call.name ||= name
    this.extend(call, text)
  }

  /** Some servers give every call the same index, and even the same id. Others repeat both with each fragment. */
  private startsAnotherCall(call: Call, id: string, name: string, text: string): boolean {
    if (call.name === '') return false
    if (name !== call.name || (id !== '' && call.id !== '' && id !== call.id)) return true
    if (!text.startsWith('{')) return false
    this.emitPending()
    return isRecord(tryParseJson(call.text))
  }

  private open<Opened extends Prose | Call>(block: Opened): Opened {
    this.emitPending()
    this.blocks.push(block)
    this.chunks.push({ type: 'block-start', index: block.index, blockType: block.type })
    return block
  }

  private extend(block: Prose | Call, text: string): void {
    if (this.pending?.block !== block) this.emitPending()
    this.pending ??= { block, text: '' }
    this.pending.text += text
  }

  private emitPending(): void {
    if (!this.pending) return
    const { block, text } = this.pending
    this.pending = undefined
    block.text += text
    this.chunks.push(
      block.type === 'tool-call'
        ? { type: 'tool-call-delta', index: block.index, id: block.id, name: block.name, argumentsDelta: text }
        : { type: `${block.type}-delta`, index: block.index, text },
    )
  }
}
