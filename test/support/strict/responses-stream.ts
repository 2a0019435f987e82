import { callsOf, wordsOf } from '../../../src/testing/script.ts'
import { seal } from './checks.ts'
import { canReason } from './responses-rules.ts'

function itemsOf(reply, { model, reasoning }, requestIndex) {
  const reasons = Boolean(reply.reasoning) && canReason(model) && reasoning?.effort !== 'none'
  const items: any[] = []
  const add = (kind, fieldsFor) => {
    const id = `${kind}_${requestIndex}_${items.length}${reasons && items.length === 1 ? 'r' : ''}`
    items.push({ id, ...fieldsFor(id) })
  }
  const summary = reasoning?.summary ? [{ type: 'summary_text', text: reply.reasoning }] : []
  if (reasons) add('rs', (id) => ({ type: 'reasoning', summary, encrypted_content: seal(model, id) }))
  if (reply.text) {
    const content = [{ type: 'output_text', text: reply.text, annotations: [] }]
    const phase = reply.calls?.length ? 'commentary' : 'final_answer'
    add('msg', () => ({ type: 'message', role: 'assistant', status: 'completed', phase, content }))
  }
  for (const { id, name, arguments: args } of callsOf(reply, requestIndex)) {
    add('fc', () => ({ type: 'function_call', status: 'completed', call_id: id, name, arguments: args }))
  }
  return items
}

function* eventsOf(item, output_index) {
  const event = (type, fields) => ({ type: `response.${type}`, output_index, item_id: item.id, ...fields })
  const deltas = (type, whole, place = {}) => wordsOf(whole).map((delta) => event(`${type}.delta`, { ...place, delta }))
  const added = (emptied) => ({ type: 'response.output_item.added', output_index, item: { ...item, ...emptied } })
  if (item.type === 'function_call') {
    yield added({ status: 'in_progress', arguments: '' })
    yield* deltas('function_call_arguments', item.arguments)
    yield event('function_call_arguments.done', { name: item.name, arguments: item.arguments })
  } else {
    const isMessage = item.type === 'message'
    const [partEvent, textEvent] = isMessage
      ? ['content_part', 'output_text']
      : ['reasoning_summary_part', 'reasoning_summary_text']
    const place = isMessage ? { content_index: 0 } : { summary_index: 0 }
    yield added(isMessage ? { status: 'in_progress', content: [] } : { summary: [], encrypted_content: 'partial' })
    for (const part of item.content ?? item.summary) {
      yield event(`${partEvent}.added`, { ...place, part: { ...part, text: '' } })
      yield* deltas(textEvent, part.text, place)
      yield event(`${textEvent}.done`, { ...place, text: part.text })
      yield event(`${partEvent}.done`, { ...place, part })
    }
  }
  yield { type: 'response.output_item.done', output_index, item }
}

function usageOf({ inputTokens, outputTokens, cacheReadTokens = 0, cacheWriteTokens = 0, reasoningTokens = 0 }) {
  return {
    input_tokens: inputTokens + cacheReadTokens,
    input_tokens_details: { cached_tokens: cacheReadTokens, cache_write_tokens: cacheWriteTokens },
    output_tokens: outputTokens,
    output_tokens_details: { reasoning_tokens: reasoningTokens },
    total_tokens: inputTokens + cacheReadTokens + outputTokens,
  }
}

export function streamResponse(reply, body, requestIndex) {
  const output = itemsOf(reply, body, requestIndex)
  const response = { id: `resp_${requestIndex}`, object: 'response', created_at: 0, model: body.model, error: null }
  const status = reply.finish === 'max-tokens' ? 'incomplete' : 'completed'
  const incomplete_details = status === 'incomplete' ? { reason: 'max_output_tokens' } : null
  const events = [
    { type: 'response.created', response: { ...response, status: 'in_progress', output: [] } },
    ...output.flatMap((item, index) => [...eventsOf(item, index)]),
    {
      type: `response.${status}`,
      response: { ...response, status, incomplete_details, output, usage: reply.usage && usageOf(reply.usage) },
    },
  ].map((event, sequence_number) => ({ ...event, sequence_number }))
  return { content: events.slice(0, -1), ending: events.slice(-1) }
}
