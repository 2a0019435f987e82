import { readFileSync } from 'node:fs'
import { createParser } from 'eventsource-parser'
import { describe, expect, test } from 'vitest'
import { Reply } from '../../src/llm/reply.ts'
import { serveWires } from '../support/strict/index.ts'
import { ask, CLAUDE, GPT, resultFor, user, wireFor } from '../support/wires.ts'

const CHAT = { provider: 'chat', model: 'm' }
const dataOf = (events) => events.map((event) => (typeof event === 'string' ? event : JSON.stringify(event)))

function decode(target, events) {
  const decoder = wireFor(target).createDecoder()
  const chunks = [...decoder.push(dataOf(events)), ...decoder.end()]
  const reply = new Reply(target)
  for (const chunk of chunks) reply.push(chunk)
  return { chunks, content: reply.message().content, finish: reply.finish, usage: reply.usage }
}

const start = (index, content_block) => ({ type: 'content_block_start', index, content_block })
const delta = (index, fields) => ({ type: 'content_block_delta', index, delta: fields })
const stop = (index) => ({ type: 'content_block_stop', index })
const stopFor = (stop_reason) => [{ type: 'message_delta', delta: { stop_reason } }, { type: 'message_stop' }]
const item = (stage, output_index, fields) => ({ type: `response.output_item.${stage}`, output_index, item: fields })
const piece = (kind, output_index, text) => ({ type: `response.${kind}.delta`, output_index, delta: text })
const incomplete = (reason) => ({ type: 'response.incomplete', response: { incomplete_details: { reason } } })
const choice = (fields) => ({ choices: [{ delta: fields }] })
const COMPLETED = { type: 'response.completed', response: {} }

describe.each([CLAUDE, GPT, CHAT])('on the wire $provider', (target) => {
  test('a reply comes through with its usage', async () => {
    const usage = { inputTokens: 30, cacheWriteTokens: 20, cacheReadTokens: 100, outputTokens: 9, reasoningTokens: 4 }
    const calls = [
      { name: 't', id: 'a', arguments: '{"x": 1}' },
      { name: 't', id: 'b' },
    ]
    const { baseUrl } = await serveWires([{ reasoning: 'let me see', text: '好 🙂', calls, usage }])
    const reply = await ask(baseUrl, target)
    expect(reply.message.content).toMatchObject([
      { type: 'reasoning', text: 'let me see' },
      { type: 'text', text: '好 🙂' },
      { id: 'a', name: 't', arguments: '{"x": 1}' },
      { id: 'b', name: 't', arguments: '{}' },
    ])
    expect([reply.finish, reply.usage]).toEqual([{ kind: 'tool-calls' }, usage])
  })

  test('a stream that stops short is a lost connection, and an error event is a failure', () => {
    expect(() => decode(target, [{ type: 'ping' }])).toThrow(expect.objectContaining({ code: 'CONNECTION_LOST' }))
    const error = { type: 'overloaded_error', message: 'Overloaded' }
    expect(() => decode(target, [{ type: 'error', error }])).toThrow(/Overloaded/)
  })
})

test.each([
  [
    CLAUDE,
    start(0, { type: 'tool_use', id: 'c', name: 't' }),
    (text) => delta(0, { partial_json: text }),
    stopFor('max_tokens'),
  ],
  [
    GPT,
    item('added', 0, { type: 'function_call', call_id: 'c', name: 't' }),
    (text) => piece('function_call_arguments', 0, text),
    [incomplete('max_output_tokens')],
  ],
  [
    CHAT,
    choice({ tool_calls: [{ id: 'c', function: { name: 't' } }] }),
    (text) => choice({ tool_calls: [{ function: { arguments: text } }] }),
    [{ choices: [{ finish_reason: 'length' }] }],
  ],
])(
  'a call that is cut off streams in merged deltas, and empty ones give nothing: %o',
  (target, opening, fragment, ending) => {
    const decoder = wireFor(target).createDecoder()
    const part = { type: 'tool-call-delta', index: 0, id: 'c', name: 't' }
    expect(decoder.push(dataOf([opening]))).toEqual([
      { type: 'block-start', index: 0, blockType: 'tool-call' },
      { ...part, argumentsDelta: '' },
    ])
    expect(decoder.push(dataOf([{ type: 'ping' }, fragment(''), '']))).toEqual([])
    expect(decoder.push(dataOf([fragment('{"a'), fragment('":'), ...ending]))).toEqual([
      { ...part, argumentsDelta: '{"a":' },
    ])
    expect(decoder.end().at(-1)).toEqual({ type: 'finish', reason: { kind: 'max-tokens' } })
  },
)

test.each([
  ['CONTENT_FILTER', CLAUDE, stopFor('refusal')],
  ['CONTEXT_OVERFLOW', CLAUDE, stopFor('model_context_window_exceeded')],
  ['CONTENT_FILTER', GPT, [incomplete('content_filter')]],
  ['SERVER', GPT, [incomplete(undefined)]],
])('an early stop is the failure %s: %o', (code, target, events) => {
  expect(decode(target, events).finish).toMatchObject({ kind: 'error', failure: { code } })
})

test.each([
  { type: 'error', code: 'server_error', message: 'it broke' },
  { type: 'response.failed', response: { error: { code: 'server_error', message: 'it broke' } } },
])('the event $type of a response is a failure', (event) => {
  expect(() => decode(GPT, [event])).toThrow(/it broke/)
})

test('hidden and redacted thinking is kept; empty text and unknown blocks are not', () => {
  const { content } = decode(
    CLAUDE,
    [
      [start(0, { type: 'thinking', thinking: '' }), delta(0, { type: 'signature_delta', signature: 's' }), stop(0)],
      [start(1, { type: 'redacted_thinking', data: 'r' }), stop(1)],
      [start(2, { type: 'text', text: '' }), stop(2)],
      [start(3, { type: 'server_tool_use' }), delta(3, { partial_json: '{}' }), stop(3)],
      stopFor('end_turn'),
    ].flat(),
  )
  expect(content).toEqual([
    { type: 'reasoning', text: '', opaque: { signature: 's' } },
    { type: 'reasoning', text: '', opaque: { redacted: 'r' } },
  ])
})

test('an item is taken from its last copy, with or without deltas', () => {
  const reasoning = { id: 'rs', summary: [{ text: 'one' }, { text: 'two' }], encrypted_content: 'whole' }
  const { content } = decode(GPT, [
    item('added', 0, { type: 'reasoning', id: 'rs', encrypted_content: 'wh' }),
    piece('reasoning_summary_text', 0, 'one'),
    { type: 'response.reasoning_summary_part.added', output_index: 0, summary_index: 1 },
    piece('reasoning_summary_text', 0, 'two'),
    item('done', 0, { type: 'reasoning', ...reasoning }),
    item('done', 1, { type: 'message', id: 'msg', phase: 'commentary', content: [{ text: 'hi' }] }),
    item('done', 2, { type: 'function_call', call_id: 'c', name: 't', arguments: '{}' }),
    COMPLETED,
  ])
  expect(content).toEqual([
    { type: 'reasoning', text: 'one\n\ntwo', opaque: { reasoningItem: reasoning } },
    { type: 'text', text: 'hi', opaque: { itemId: 'msg', phase: 'commentary' } },
    { type: 'tool-call', id: 'c', name: 't', arguments: '{}' },
  ])
})

test('reasoning whose following item is blank is not sent back, since that item is not', async () => {
  const { baseUrl, requests } = await serveWires([{ reasoning: 'hm', text: ' ', calls: [{ name: 't', id: 'c' }] }, {}])
  const { message } = await ask(baseUrl, GPT)
  await ask(baseUrl, GPT, { messages: [user('hi'), message, resultFor('c')] })
  expect(requests[1].body.input.map(({ type }) => type)).toEqual(['message', 'function_call', 'function_call_output'])
})

test('fragments of reasoning details are joined, in order', () => {
  const encrypted = { type: 'reasoning.encrypted', index: 0, data: 'd' }
  const details = [
    { type: 'reasoning.text', index: 0, text: 'a' },
    { type: 'reasoning.text', index: 0, text: 'b', signature: 's' },
    encrypted,
    encrypted,
  ]
  const { content } = decode(CHAT, [...details.map((detail) => choice({ reasoning_details: [detail] })), '[DONE]'])
  expect(content).toMatchObject([
    { opaque: { reasoningDetails: [{ text: 'ab', signature: 's' }, encrypted, encrypted] } },
  ])
})

test('thinking that is counted only in the total is output', () => {
  const { usage } = decode(CHAT, [{ usage: { prompt_tokens: 10, completion_tokens: 2, total_tokens: 42 } }, '[DONE]'])
  expect(usage).toEqual({ inputTokens: 10, outputTokens: 32, reasoningTokens: 30 })
})

test.each(['anthropic', 'responses'])('the %s streams recorded from llama-server are read', (provider) => {
  const read = (name) => {
    const events: string[] = []
    const path = new URL(`../fixtures/llama-server/${provider}-${name}.sse`, import.meta.url)
    createParser({ onEvent: ({ data }) => events.push(data) }).feed(readFileSync(path, 'utf8'))
    return decode({ provider, model: 'live' }, events)
  }
  expect(read('answer')).toMatchObject({
    content: [{ type: 'text', text: expect.stringMatching(/^Sure, .*4\n5\. 5$/s) }],
    finish: { kind: 'stop' },
    usage: { outputTokens: 39 },
  })
  expect(read('tool-call')).toMatchObject({
    content: [
      { id: expect.stringMatching(/\w{32}/), name: 'read', arguments: '{"file_path": "/home/user/notes.txt"}' },
    ],
    finish: { kind: 'tool-calls' },
  })
})
