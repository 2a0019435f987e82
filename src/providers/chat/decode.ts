import { isRecord, tryParseJson } from '../../kernel/values.ts'
import type { Finish, Usage } from '../../llm/chunk.ts'
import { type Draft, draftOf } from '../block-stream.ts'
import { streamError } from '../errors.ts'
import { EventDecoder, failure, FILTERED, usageOf } from '../event-decoder.ts'
import { type Fields, fieldsOf, numberOf, recordsOf, stringOf } from '../json.ts'
import { addDetail } from './reasoning-details.ts'

function decodeUsage(usage: Fields): Usage {
  const [prompt, details] = [numberOf(usage.prompt_tokens), fieldsOf(usage.prompt_tokens_details)]
  const cacheReadTokens = numberOf(usage.prompt_cache_hit_tokens ?? details.cached_tokens)
  const completion = numberOf(usage.completion_tokens)
  // Gemini counts thinking in the total alone.
  const uncounted = Math.max(0, numberOf(usage.total_tokens) - prompt - completion)
  return usageOf({
    inputTokens: prompt - cacheReadTokens,
    outputTokens: completion + uncounted,
    cacheReadTokens,
    cacheWriteTokens: numberOf(details.cache_write_tokens),
    reasoningTokens: numberOf(fieldsOf(usage.completion_tokens_details).reasoning_tokens) || uncounted,
  })
}

/** Some servers give every call the same index, and even the same id. Others repeat both with each fragment. */
function startsAnotherCall(call: Draft, id: string, name: string, text: string): boolean {
  if (name === '' || call.name === '') return false
  if (name !== call.name || (id !== '' && call.id !== '' && id !== call.id)) return true
  return text.startsWith('{') && isRecord(tryParseJson(call.text))
}

/** Reads the events of one chat completion. */
export class ChatDecoder extends EventDecoder {
  private readonly reasoning = draftOf('reasoning')
  private readonly text = draftOf('text')
  private readonly reasoningDetails: Fields[] = []
  private readonly callsByWireIndex = new Map<unknown, Draft>()

  protected read(event: Fields): void {
    if (event.error) throw streamError(event.error)
    if (isRecord(event.usage)) this.usage = decodeUsage(event.usage)
    const choice = fieldsOf(Array.isArray(event.choices) ? event.choices[0] : undefined)
    const delta = fieldsOf(choice.delta)
    this.blocks.extend(this.reasoning, stringOf(delta.reasoning_content) || stringOf(delta.reasoning))
    if (delta.reasoning_details) for (const detail of recordsOf(delta.reasoning_details)) this.readDetail(detail)
    this.blocks.extend(this.text, stringOf(delta.content) || stringOf(delta.refusal))
    if (delta.tool_calls) for (const call of recordsOf(delta.tool_calls)) this.readCall(call)
    this.stopReason = stringOf(choice.finish_reason) || this.stopReason
  }

  protected earlyFinish(): Finish | undefined {
    switch (this.stopReason) {
      case 'length':
        return { kind: 'max-tokens' }
      case 'content_filter':
        return FILTERED
      case 'insufficient_system_resource':
      case 'aborted':
      case 'error':
        return failure('SERVER', `the server broke off the reply (${this.stopReason})`)
      default:
        return undefined
    }
  }

  private readDetail(fragment: Fields): void {
    addDetail(this.reasoningDetails, fragment)
    this.reasoning.opaque = { reasoningDetails: this.reasoningDetails }
    this.blocks.open(this.reasoning)
  }

  private readCall(delta: Fields): void {
    const { name: givenName, arguments: args } = fieldsOf(delta.function)
    const [id, name] = [stringOf(delta.id), stringOf(givenName)]
    const text = isRecord(args) ? JSON.stringify(args) : stringOf(args)
    let call = this.callsByWireIndex.get(delta.index)
    if (!call || startsAnotherCall(call, id, name, text)) {
      call = draftOf('tool-call')
      this.callsByWireIndex.set(delta.index, call)
      this.blocks.open(call)
    }
    call.id ||= id
    call.name ||= name
    const thoughtSignature = stringOf(fieldsOf(fieldsOf(delta.extra_content).google).thought_signature)
    if (thoughtSignature) call.opaque = { thoughtSignature }
    this.blocks.extend(call, text)
  }
}
