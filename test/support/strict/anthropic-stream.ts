import { callsOf, wordsOf } from '../../../src/testing/script.ts'
import { isThinking, signatureFor } from './anthropic-rules.ts'

/** Scripted reasoning that comes back as a `redacted_thinking` block. */
export const REDACTED = '(redacted)'

function* blocksOf(reply, body, requestIndex): Iterable<[object, object[]]> {
  const deltas = (type, field, whole) => wordsOf(whole).map((word) => ({ type, [field]: word }))
  if (reply.reasoning === REDACTED && isThinking(body)) {
    yield [{ type: 'redacted_thinking', data: signatureFor(body, undefined) }, []]
  } else if (reply.reasoning && isThinking(body)) {
    const signed = { type: 'signature_delta', signature: signatureFor(body, reply.reasoning) }
    yield [
      { type: 'thinking', thinking: '', signature: '' },
      [...deltas('thinking_delta', 'thinking', reply.reasoning), signed],
    ]
  }
  if (reply.text) yield [{ type: 'text', text: '' }, deltas('text_delta', 'text', reply.text)]
  for (const { id, name, arguments: args } of callsOf(reply, requestIndex)) {
    const fragments = deltas('input_json_delta', 'partial_json', args === '{}' ? '' : args)
    yield [{ type: 'tool_use', id, name, input: {} }, [{ type: 'input_json_delta', partial_json: '' }, ...fragments]]
  }
}

export function streamMessage(reply, body, requestIndex) {
  const {
    inputTokens = 0,
    outputTokens = 0,
    cacheReadTokens = 0,
    cacheWriteTokens = 0,
    reasoningTokens = 0,
  } = reply.usage ?? {}
  const usage = {
    input_tokens: inputTokens - cacheWriteTokens,
    cache_creation_input_tokens: cacheWriteTokens,
    cache_read_input_tokens: cacheReadTokens,
    output_tokens: 1,
  }
  const message = {
    id: `msg_${requestIndex}`,
    type: 'message',
    role: 'assistant',
    model: body.model,
    content: [],
    usage,
  }
  const blocks = [...blocksOf(reply, body, requestIndex)].flatMap(([content_block, deltas], index) => [
    { type: 'content_block_start', index, content_block },
    ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
    { type: 'content_block_stop', index },
  ])
  const stop_reason = reply.finish === 'max-tokens' ? 'max_tokens' : reply.calls?.length ? 'tool_use' : 'end_turn'
  const output = {
    input_tokens: null,
    output_tokens: outputTokens,
    output_tokens_details: { thinking_tokens: reasoningTokens },
  }
  return {
    content: [{ type: 'message_start', message: { ...message, stop_reason: null } }, { type: 'ping' }, ...blocks],
    ending: [
      { type: 'message_delta', delta: { stop_reason, stop_sequence: null }, usage: output },
      { type: 'message_stop' },
    ],
  }
}

const ERROR_TYPES = {
  400: 'invalid_request_error',
  401: 'authentication_error',
  429: 'rate_limit_error',
  529: 'overloaded_error',
}

export const messagesError = (status, message) => ({
  type: 'error',
  error: { type: ERROR_TYPES[status] ?? 'api_error', message },
})
