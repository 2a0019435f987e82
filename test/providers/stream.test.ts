import { readFileSync } from 'node:fs'
import { setImmediate as nextTick } from 'node:timers/promises'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { eventually } from '../support/system.ts'
import { connect, delta, rawServer, replyFrom, sse } from '../support/wire.ts'

const part = (index, id, name, args) => delta({ tool_calls: [{ index, id, function: { name, arguments: args } }] })
const STOP = sse(delta({}, 'stop'), '[DONE]')

describe('a stream', () => {
  test('gives the same reply wherever the network cuts it, with any line ending', async () => {
    const events = sse(
      delta({ role: 'assistant', content: null, reasoning_content: '' }),
      delta({ reasoning_content: '想' }),
      delta({ content: '好 ' }),
      delta({ content: '🙂' }),
      part(0, 'a', 'read', ''),
      part(0, undefined, undefined, '{"p":"é"}'),
      {
        ...delta({}, 'tool_calls'),
        usage: {
          prompt_tokens: 10,
          prompt_cache_hit_tokens: 8,
          completion_tokens: 5,
          completion_tokens_details: { reasoning_tokens: 2 },
        },
      },
      '[DONE]',
    )
    let pieces: Buffer[] = []
    const { baseUrl } = await rawServer(async (response) => {
      for (const piece of pieces) await nextTick(response.write(piece))
      response.end()
    })
    const send = await connect({ baseUrl })
    await fc.assert(
      fc.asyncProperty(
        fc.constantFrom('\n', '\r\n'),
        fc.array(fc.nat(events.length), { maxLength: 30, size: 'max' }),
        async (ending, cuts) => {
          const bytes = Buffer.from(`: keep-alive\n\n${events}`.replaceAll('\n', ending))
          pieces = [0, ...cuts.toSorted((a, b) => a - b)].map((start, index, all) =>
            bytes.subarray(start, all[index + 1]),
          )
          expect(await send()).toMatchObject({
            content: [
              { type: 'reasoning', text: '想' },
              { type: 'text', text: '好 🙂' },
              { type: 'tool-call', id: 'a', name: 'read', arguments: '{"p":"é"}' },
            ],
            finish: { kind: 'tool-calls' },
            usage: { inputTokens: 2, cacheReadTokens: 8, outputTokens: 5, reasoningTokens: 2 },
          })
        },
      ),
      { seed: 1, numRuns: 60 },
    )
  })

  test('merges the deltas of one network read', async () => {
    const { chunks } = await replyFrom(sse(...['a', 'b', 'c'].map((content) => delta({ content }))) + STOP)
    expect(chunks.map(({ type, text }) => text ?? type)).toEqual(['block-start', 'abc', 'block-end', 'finish'])
  })

  test.each([
    [
      'interleaved',
      [part(0, 'a', 'x', '{"n"'), part(1, 'b', 'y', '{"n"'), part(0, null, null, ':1}'), part(1, '', '', ':2}')],
      'y',
    ],
    ['sharing index 0', [part(0, 'a', 'x', '{"n":1}'), part(0, 'b', 'x', '{"n":2}')], 'x'],
    [
      'with no index or id',
      [part(undefined, undefined, 'x', '{"n":1}'), part(undefined, undefined, 'x', '{"n":2}')],
      'x',
    ],
    ['with object arguments', [part(0, 'a', 'x', { n: 1 }), part(1, 'b', 'y', { n: 2 })], 'y'],
    ['repeating id and name', [part(0, 'a', 'x', '{"n":'), part(0, 'a', 'x', '1}'), part(1, 'b', 'y', '{"n":2}')], 'y'],
  ])('yields both of two calls %s, though it says "stop"', async (_how, events, second) => {
    const { content, finish } = await replyFrom(sse(...events) + STOP)
    expect(content).toMatchObject([
      { name: 'x', arguments: '{"n":1}' },
      { name: second, arguments: '{"n":2}' },
    ])
    expect(finish.kind).toBe('tool-calls')
  })

  test.each([
    ['no [DONE]', sse(delta({ reasoning: 'hm', content: 'hi' }, 'stop'))],
    ['no finish reason', sse(delta({ reasoning: 'hm', content: 'hi' }), '[DONE]')],
    ['no last blank line', sse(delta({ reasoning: 'hm', content: 'hi' }, 'stop')).trimEnd()],
    ['no end after [DONE]', (response) => response.write(sse(delta({ reasoning: 'hm', content: 'hi' })) + STOP)],
  ])('is whole with %s', async (_what, answer) => {
    expect(await replyFrom(answer)).toMatchObject({
      content: [{ text: 'hm' }, { text: 'hi' }],
      finish: { kind: 'stop' },
    })
  })
})

describe('a failure', () => {
  const status =
    (code, body, headers = {}) =>
    (response) =>
      response.writeHead(code, headers).end(typeof body === 'string' ? body : JSON.stringify(body))
  const half = sse(delta({ content: 'half' }))

  test.each([
    ['AUTH', 'bad key', status(401, { error: { message: 'bad key' } })],
    ['BALANCE', 'Insufficient Balance', status(402, { error: { message: 'Insufficient Balance' } })],
    ['UNKNOWN_MODEL', 'Model Not Exist', status(400, { error: { message: 'Model Not Exist' } })],
    ['UNKNOWN_MODEL', "model 'x' not found", status(404, { error: "model 'x' not found" })],
    ['NOT_FOUND', '/v1/chat/completions answered 404', status(404, { detail: 'Not Found' })],
    ['NOT_FOUND', 'redirects to /login', status(302, '', { location: '/login' })],
    [
      'CONTEXT_OVERFLOW',
      'context size',
      status(400, { error: { message: 'request exceeds the available context size' } }),
    ],
    ['RATE_LIMIT', 'no reason given', status(429, '')],
    ['SERVER', '502: Bad Gateway', status(502, '<h1>Bad Gateway</h1>\n')],
    ['BAD_RESPONSE', 'did not answer with an event stream: <html>', status(200, '<html>')],
    ['BAD_RESPONSE', 'no JSON object: {oops', sse('{oops')],
    ['SERVER', 'overloaded', half + sse({ error: { message: 'overloaded' } })],
    ['SERVER', 'insufficient_system_resource', half + sse(delta({}, 'insufficient_system_resource'))],
    ['CONTENT_FILTER', 'filter', sse(delta({}, 'content_filter'))],
    ['CONNECTION_LOST', 'in the middle', half],
    ['CONNECTION_LOST', 'broke', (response) => response.write(half, () => response.destroy())],
    ['CONNECTION_LOST', 'without a reply', (response) => response.destroy()],
  ])('gets the code %s and says "%s"', async (code, words, answer) => {
    expect((await replyFrom(answer)).finish).toMatchObject({
      kind: 'error',
      failure: { code, message: expect.stringContaining(words) },
    })
  })

  test('does not repeat a key that the server quotes', async () => {
    const { baseUrl } = await rawServer((response, request) =>
      response.writeHead(401).end(`bad ${request.headers.authorization}`),
    )
    const { finish } = await (await connect({ baseUrl, apiKey: 'sk-0123456789\r\n' }))()
    expect(finish.failure.message).toMatch(/bad Bearer \[redacted\]\. Check REINS_API_KEY\.$/)
  })
})

describe('the connection', () => {
  test('is used again, and replaced if the server drops it just then', async () => {
    const ports: number[] = []
    const { baseUrl } = await rawServer((response, request) =>
      ports.push(request.socket.remotePort) === 3 ? response.destroy() : response.end(STOP),
    )
    const send = await connect({ baseUrl })
    for (let n = 0; n < 3; n++) {
      expect((await send()).finish.kind).toBe('stop')
      await nextTick()
    }
    expect(ports.map((port) => port === ports[0])).toEqual([true, true, true, false])
  })

  test('is not harmed by a cancel that comes just after the reply', async () => {
    const send = await connect({ baseUrl: (await rawServer((response) => response.end(STOP))).baseUrl })
    const controller = new AbortController()
    await send({ signal: controller.signal })
    controller.abort()
    await nextTick()
    expect((await send()).finish.kind).toBe('stop')
  })

  test('closes on a cancel, so that the server stops generating', async () => {
    const controller = new AbortController()
    let isClosed = false
    const { baseUrl } = await rawServer((response) =>
      response.on('close', () => (isClosed = true)).write(': waiting\n\n', () => controller.abort()),
    )
    const { finish } = await (await connect({ baseUrl }))({ signal: controller.signal })
    expect(finish.kind).toBe('aborted')
    await eventually(() => expect(isClosed).toBe(true))
  })
})

test.each([
  ['answer', { content: [{ text: expect.stringMatching(/1\D+2\D+3\D+4\D+5/) }], finish: { kind: 'stop' } }],
  [
    'tool-call',
    {
      content: [{ name: 'read', arguments: expect.stringMatching(/^\{"file_path": ".*notes\.txt"\}$/) }],
      finish: { kind: 'tool-calls' },
    },
  ],
  [
    'after-tool-call',
    { content: [{ text: expect.stringContaining('walrus-42') }], usage: { cacheReadTokens: expect.any(Number) } },
  ],
  ['cancelled', { content: [{ text: expect.stringMatching(/^1/) }], finish: { failure: { code: 'CONNECTION_LOST' } } }],
  [
    'resumed',
    { content: [{ text: expect.stringContaining('Paris') }], usage: { cacheReadTokens: expect.any(Number) } },
  ],
])('the stream "%s", recorded from llama-server, is read', async (name, expected) => {
  const bytes = readFileSync(new URL(`../fixtures/llama-server/${name}.sse`, import.meta.url))
  expect(await replyFrom(bytes)).toMatchObject(expected)
})
