import { expect, test } from 'vitest'
import { call } from '../support/runtime.ts'
import { eventually, serve, workspace } from '../support/system.ts'
import { collector } from './collector.ts'

const KEY = 'sk-0123456789abcdefgh'

async function traced(script, { telemetry = {}, answer = undefined as any } = {}) {
  const [model, receiver] = [await serve(script), await collector(answer)]
  const place = workspace({ 'notes.txt': 'PRIVATE file' })
  const provider = { baseUrl: model.baseUrl, contextWindow: 100_000, price: { input: 10, cacheRead: 1, output: 100 } }
  const models = { default: 'local/m', providers: { local: provider } }
  place.configure(
    JSON.stringify({ models, retry: { firstWaitMs: 1 }, telemetry: { endpoint: receiver.endpoint, ...telemetry } }),
  )
  const named = (name) => receiver.spans().filter((span) => span.name === name)
  return { ...place, ...receiver, model, named }
}

const WORK = [
  { error: { status: 503, message: 'PRIVATE outage' } },
  {
    calls: [call('read', { file_path: 'notes.txt' }), call('read', { file_path: 'PRIVATE' })],
    usage: { inputTokens: 100, cacheReadTokens: 900, outputTokens: 10 },
  },
  { text: 'PRIVATE answer', usage: { inputTokens: 1000, outputTokens: 1 } },
]

test('a turn, each attempt and each call become spans, with usage, cost and errors, and no content', async () => {
  const { reins, spans, named, requests, text, id } = await traced(WORK, {
    telemetry: { headers: { authorization: 'Bearer t' } },
  })
  expect((await reins(['run', 'PRIVATE prompt'])).code).toBe(0)

  expect(requests[0]).toMatchObject({
    url: '/v1/traces',
    headers: { authorization: 'Bearer t', 'content-type': 'application/x-protobuf' },
  })
  const [turn] = named('invoke_agent reins')
  expect(turn).toMatchObject({
    parent: undefined,
    isError: false,
    resource: { 'service.name': 'reins' },
    'gen_ai.operation.name': 'invoke_agent',
    'gen_ai.conversation.id': id(),
    'reins.turn.end': 'completed',
    'reins.turn.input_tokens': 2000,
    'reins.turn.cost.usd': expect.closeTo(0.013, 6),
  })
  expect(named('chat m')).toMatchObject([
    { isError: true, 'error.type': 'SERVER', 'reins.step': 1, 'reins.attempt': 1 },
    {
      kind: 3,
      'reins.attempt': 2,
      'gen_ai.provider.name': 'local',
      'gen_ai.request.model': 'm',
      'server.address': '127.0.0.1',
      'gen_ai.response.finish_reasons': ['tool_call'],
      'gen_ai.usage.input_tokens': 1000,
      'gen_ai.usage.cache_read.input_tokens': 900,
      'gen_ai.usage.output_tokens': 10,
      'reins.cost.usd': expect.closeTo(0.0029, 6),
    },
    { 'reins.step': 2, 'reins.attempt': 1, 'gen_ai.response.finish_reasons': ['stop'] },
  ])
  expect(named('execute_tool read')).toMatchObject([
    { isError: false, 'gen_ai.tool.name': 'read', 'gen_ai.tool.call.id': 'call_2_1' },
    { isError: true, 'error.type': expect.stringMatching(/^[A-Z_]+$/) },
  ])
  for (const span of spans().filter((each) => each.id !== turn.id)) {
    expect(span).toMatchObject({ trace: turn.trace, parent: turn.id })
    expect(span.end).toBeGreaterThan(span.start)
  }
  expect(text()).not.toMatch(/PRIVATE|notes\.txt/)
})

test('content is sent when asked for, cut to size and without keys', async () => {
  const { reins, named, text } = await traced(WORK, { telemetry: { content: true } })
  await reins(['run', `my key is ${KEY} ${'x'.repeat(20_000)}`], { env: { OPENAI_API_KEY: KEY } })
  const [failed, first, last] = named('chat m')
  expect(failed.message).toContain('PRIVATE outage')
  expect(JSON.parse(first['gen_ai.input.messages'])).toContainEqual({
    role: 'user',
    parts: [{ type: 'text', content: expect.stringMatching(/^my key is \[redacted\] x{8000,8192}…$/) }],
  })
  expect(JSON.parse(last['gen_ai.input.messages']).map(({ role }) => role)).toEqual(['tool', 'tool'])
  expect(JSON.parse(last['gen_ai.output.messages'])).toEqual([
    { role: 'assistant', parts: [{ type: 'text', content: 'PRIVATE answer' }], finish_reason: 'stop' },
  ])
  expect(named('execute_tool read')[0]).toMatchObject({
    'gen_ai.tool.call.arguments': '{"file_path":"notes.txt"}',
    'gen_ai.tool.call.result': '1\tPRIVATE file',
  })
  expect(text()).not.toContain(KEY)
})

test('subagents that start together each nest under their own call', async () => {
  const calls = [
    { ...call('agent', { prompt: 'a', kind: 'explore' }), id: 'explore' },
    { ...call('agent', { prompt: 'b', background: true }), id: 'general' },
  ]
  const { reins, named, spans } = await traced((_request, index) => (index === 0 ? { calls } : { text: 'done' }))
  expect((await reins(['run', 'go'])).code).toBe(0)
  expect(named('execute_tool agent')).toHaveLength(2)
  for (const started of named('execute_tool agent')) {
    const [child] = named(`invoke_agent ${started['gen_ai.tool.call.id']}`)
    expect(child).toMatchObject({ trace: started.trace, parent: started.id })
    expect(named('chat m').filter(({ parent }) => parent === child.id)).toHaveLength(1)
  }
  expect(new Set(spans().map(({ trace }) => trace)).size).toBe(1)
})

test("a compaction's request is a span of its turn", async () => {
  const reading = { text: 'word '.repeat(6000), calls: [call('read', { file_path: 'notes.txt' })] }
  const { reins, named } = await traced((_request, index) => (index < 2 ? reading : { text: 'short' }))
  expect((await reins(['run', '--context-window', '20000', 'go'])).code).toBe(0)
  expect(named('chat m').filter((span) => span['reins.aside'])).toMatchObject([
    { 'reins.aside': 'compaction', parent: named('invoke_agent reins')[0].id },
  ])
})

test('a turn that fails, and one that is interrupted, are still sent', async () => {
  const { reins, named, model } = await traced([
    { error: { status: 401, message: 'no' } },
    { text: 'so', finish: 'never' },
  ])
  await reins(['run', 'go'])
  const running = reins(['run', 'go'])
  await eventually(() => expect(model.requests).toHaveLength(2))
  running.child.kill('SIGINT')
  expect((await running).code).toBe(130)
  expect(named('invoke_agent reins')).toMatchObject([
    { isError: true, 'error.type': 'AUTH' },
    { isError: false, 'reins.turn.end': 'aborted' },
  ])
  expect(named('chat m')[1]['error.type']).toBe('ABORTED')
})

test('the standard variables shape it once it is on, and never turn it on', async () => {
  const [model, receiver, place] = [await serve(() => ({ text: 'hi' })), await collector(), workspace()]
  const standard = {
    OTEL_TRACES_EXPORTER: 'otlp',
    OTEL_EXPORTER_OTLP_ENDPOINT: `${receiver.endpoint}/base/`,
    OTEL_EXPORTER_OTLP_HEADERS: 'x-team=a%20b',
    OTEL_EXPORTER_OTLP_COMPRESSION: 'gzip',
    OTEL_SERVICE_NAME: 'ci',
    OTEL_RESOURCE_ATTRIBUTES: 'job=7',
  }
  const go = (more = {}) => place.reins(['run', ...model.flags, 'go'], { env: { ...standard, ...more } })
  expect((await go()).code).toBe(0)
  place.configure('telemetry: true')
  expect((await go({ OTEL_SDK_DISABLED: 'true' })).code).toBe(0)
  expect(await go({ OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('says grpc'),
  })
  expect(await go({ OTEL_EXPORTER_OTLP_ENDPOINT: 'not an address' })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('OTEL_EXPORTER_OTLP_ENDPOINT must be'),
  })
  expect(receiver.requests).toEqual([])

  await go()
  expect(receiver.requests[0]).toMatchObject({
    url: '/base/v1/traces',
    headers: { 'x-team': 'a b', 'content-encoding': 'gzip' },
  })
  expect(receiver.spans()[0].resource).toMatchObject({ 'service.name': 'ci', job: '7' })
})

test.each([
  ['hangs up', (response) => response.destroy()],
  ['refuses', (response) => response.writeHead(401).end()],
  [
    'never finishes its answer',
    (response) => {
      const drip = setInterval(() => response.write('.'), 100)
      response.on('close', () => clearInterval(drip))
    },
  ],
])('a collector that %s is reported once, and the run ends well', async (_name, answer) => {
  const { reins } = await traced([{ text: 'hi' }], { answer })
  const { code, stdout, stderr } = await reins(['run', 'go'])
  expect([code, stdout]).toEqual([0, 'hi\n'])
  expect(stderr.match(/telemetry did not reach/g)).toHaveLength(1)
})
