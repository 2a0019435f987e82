// SSE encoders. A reply is { text: [deltas] } or { calls: [{ id, name, args }] }.
// Each returns [head, tail]. With several calls the split falls just after the
// last call has opened, so all earlier calls are complete within `head`.
const THOUGHT = 'Working on the next step.'

export function chat(reply, id, tokens) {
  const base = { id, object: 'chat.completion.chunk', created: 1700000000, model: 'race' }
  const event = (delta, finish_reason = null, more) =>
    `data: ${JSON.stringify({ ...base, choices: [{ index: 0, delta, finish_reason }], ...more })}\n\n`
  const head = [event({ role: 'assistant', content: null, reasoning_content: THOUGHT })]
  const tail = []
  head.push(deltas(reply.text, (content) => event({ content })))
  reply.calls?.forEach((call, index, all) => {
    const opening = { index, id: call.id, type: 'function', function: { name: call.name, arguments: '' } }
    head.push(event({ tool_calls: [opening] }))
    const rest = event({ tool_calls: [{ index, function: { arguments: JSON.stringify(call.args) } }] })
    ;(index === all.length - 1 ? tail : head).push(rest)
  })
  const usage = { prompt_tokens: tokens, completion_tokens: 20, total_tokens: tokens + 20 }
  tail.push(event({}, reply.calls ? 'tool_calls' : 'stop', { usage }), 'data: [DONE]\n\n')
  return [head.join(''), tail.join('')]
}

export function responses(reply, id, tokens) {
  const event = (type, body) =>
    `event: response.${type}\ndata: ${JSON.stringify({ type: `response.${type}`, ...body })}\n\n`
  const head = [event('created', { response: { id, status: 'in_progress' } })]
  const tail = []
  let output_index = -1
  const open = (item) => head.push(event('output_item.added', { output_index: ++output_index, item }))
  const done = (item) => event('output_item.done', { output_index, item })

  const thought = { type: 'reasoning', id: `rs_${id}`, summary: [{ type: 'summary_text', text: THOUGHT }] }
  open({ ...thought, summary: [] })
  head.push(done(thought))
  if (reply.text) {
    const item = { type: 'message', id: `msg_${id}`, role: 'assistant', content: [] }
    open(item)
    head.push(
      deltas(reply.text, (delta) =>
        event('output_text.delta', { item_id: item.id, output_index, content_index: 0, delta }),
      ),
    )
    tail.push(done({ ...item, content: [{ type: 'output_text', text: reply.text.join('') }] }))
  }
  reply.calls?.forEach((call, index, all) => {
    const item = { type: 'function_call', id: `fc_${call.id}`, call_id: call.id, name: call.name, arguments: '' }
    const args = JSON.stringify(call.args)
    open(item)
    const rest = event('function_call_arguments.delta', { item_id: item.id, output_index, delta: args })
    ;(index === all.length - 1 ? tail : head).push(rest, done({ ...item, arguments: args }))
  })
  const usage = { input_tokens: tokens, output_tokens: 20, total_tokens: tokens + 20 }
  tail.push(event('completed', { response: { id, status: 'completed', usage } }))
  return [head.join(''), tail.join('')]
}

// Encode one event and reuse it as a template: 100,000 deltas must stay cheap.
function deltas(texts = [], encode) {
  const [before, after] = encode('@@').split('"@@"')
  return texts.map((text) => before + JSON.stringify(text) + after).join('')
}
