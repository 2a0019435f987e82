import { isRecord, tryParseJson } from '../../kernel/values.ts'
import { type Block, type Message, textOf, type ToolCallBlock, toolCallsOf, toolResultOf } from '../../llm/message.ts'
import type { BodyFingerprint, CallConfig, ToolSchema } from '../../llm/request.ts'
import { EncodedHistory } from '../encoded-history.ts'
import type { RequestContent } from '../wire.ts'

/** Where servers that speak chat completions differ. */
export interface ChatDialect {
  /** Logs name it, so bodies in this format must come out the same for good. Any change needs a new name. */
  readonly format: string
  /** Whether an assistant message without reasoning still carries `reasoning_content`, empty. */
  readonly alwaysReturnsReasoning: boolean
  readonly takesImages?: true
  effortFields(effort: string): Record<string, unknown>
}

/** Half of a surrogate pair is valid in JavaScript and in JSON, but servers answer it with a 400. */
function stringify(value: unknown): string {
  const json = JSON.stringify(value)
  if (!json.includes('\\ud')) return json
  return JSON.stringify(value, (_key, inner: unknown) => (typeof inner === 'string' ? inner.toWellFormed() : inner))
}

function encodeCall({ id, name, arguments: raw }: ToolCallBlock): object {
  // llama.cpp and vLLM refuse a history with arguments that they can't parse. The call's result says what was wrong.
  const args = isRecord(tryParseJson(raw)) ? raw : '{}'
  return { id, type: 'function', function: { name: name || 'unnamed', arguments: args } }
}

function plainText(content: readonly Block[]): string {
  const parts = content.map((block) =>
    block.type === 'image' ? '[an image that cannot be shown here]' : textOf([block]),
  )
  return parts.join('\n')
}

function userContent(content: readonly Block[], { takesImages }: ChatDialect): unknown {
  if (!takesImages || !content.some((block) => block.type === 'image')) return plainText(content)
  return content.map((block) =>
    block.type === 'image'
      ? { type: 'image_url', image_url: { url: `data:${block.mediaType};base64,${block.data}` } }
      : { type: 'text', text: textOf([block]) },
  )
}

function encodeMessage(message: Message, dialect: ChatDialect): object {
  const result = toolResultOf(message)
  if (result)
    return { role: 'tool', tool_call_id: result.toolCallId, content: plainText(result.content) || '(no output)' }
  if (message.role === 'user') return { role: 'user', content: userContent(message.content, dialect) }
  const reasoning = textOf(message.content, 'reasoning')
  const calls = toolCallsOf(message)
  return {
    role: 'assistant',
    content: textOf(message.content),
    ...((reasoning || dialect.alwaysReturnsReasoning) && { reasoning_content: reasoning }),
    ...(calls.length > 0 && { tool_calls: calls.map(encodeCall) }),
  }
}

/** Makes the bodies of chat-completions requests. A body depends on its request and the dialect, and on nothing else. */
export class ChatEncoder {
  private readonly dialect: ChatDialect
  private readonly history: EncodedHistory
  private readonly toolLists = new WeakMap<readonly ToolSchema[], string>()

  constructor(dialect: ChatDialect) {
    this.dialect = dialect
    this.history = new EncodedHistory((message) => `,${stringify(encodeMessage(message, dialect))}`)
  }

  /** The body, in parts. */
  encode(request: RequestContent): Buffer[] {
    const { opening, skip, closing } = this.frame(request)
    return [Buffer.from(opening), this.history.bytesOf(request.messages).subarray(skip), Buffer.from(closing)]
  }

  fingerprint(request: RequestContent): BodyFingerprint {
    const { opening, skip, closing } = this.frame(request)
    return { format: this.dialect.format, ...this.history.hashOf(opening, request.messages, skip, closing) }
  }

  /** What goes around the history. `max_tokens` comes after it, so that a change of that leaves the start alone. */
  private frame(request: RequestContent): { opening: string; skip: number; closing: string } {
    const system = request.system ? stringify({ role: 'system', content: request.system }) : ''
    return {
      opening: `${stringify(this.settings(request)).slice(0, -1)}${this.tools(request.tools)},"messages":[${system}`,
      skip: system ? 0 : ','.length,
      closing: request.maxTokens === undefined ? ']}' : `],"max_tokens":${stringify(request.maxTokens)}}`,
    }
  }

  private settings({ model, reasoningEffort }: CallConfig): object {
    const effort = reasoningEffort === undefined ? {} : this.dialect.effortFields(reasoningEffort)
    return { model, stream: true, stream_options: { include_usage: true }, ...effort }
  }

  private tools(tools: readonly ToolSchema[] | undefined): string {
    if (!tools?.length) return ''
    const json = this.toolLists.get(tools) ?? stringify(tools.map((tool) => ({ type: 'function', function: tool })))
    this.toolLists.set(tools, json)
    return `,"tools":${json}`
  }
}
