import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { call } from '../support/runtime.ts'
import { eventually } from '../support/system.ts'
import { readOnly, rough, withMcp } from './support.ts'

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=='

async function withTools(tools, limits = {}) {
  const server = rough(tools)
  return { server, ...(await withMcp({ ...limits, servers: { s: server.settings } })) }
}

test('read-only tools run in parallel, also when forwarded', async () => {
  const { useAll } = await withTools([readOnly('meet')])
  const results = await useAll(call('mcp__s__meet'), call('mcp_call', { name: 'mcp__s__meet' }))
  expect(results).toEqual([{ text: 'met' }, { text: 'met' }])
})

test('a server that dies in a call is started again on next use, and the call is not repeated', async () => {
  const { server, use, toolLists } = await withTools(['crash', 'flood', 'a'])
  expect(await use('mcp__s__crash')).toEqual({
    code: 'TOOL_OUTCOME_UNKNOWN',
    text: expect.stringMatching(/exited with code 3.*out of cheese/),
  })
  expect((await use('mcp__s__flood')).text).toContain('over 32 MiB')
  expect(await use('mcp__s__a')).toEqual({ text: 'a {}' })
  expect(server.called()).toEqual(['crash', 'flood', 'a'])
  expect(toolLists()).toHaveLength(1)
})

test.each([
  ['a timeout', 0.05, 'TOOL_OUTCOME_UNKNOWN'],
  ['a cancel', 60, 'ABORTED'],
])('%s ends a call, and the server is told', async (how, callTimeoutSeconds, code) => {
  const { server, agent, use } = await withTools(['hang'], { callTimeoutSeconds })
  const using = use('mcp__s__hang')
  await eventually(() => expect(server.called()).toEqual(['hang']))
  if (how === 'a cancel') agent.cancel({ kind: 'user' })
  expect((await using).code).toBe(code)
  await eventually(() => expect(server.heard('notifications/cancelled')).toHaveLength(1))
})

test('results of every kind become something that a provider takes', async () => {
  const { use, from } = await withTools([{ name: 'a', outputSchema: { type: 'nonsense' } }])
  const give = (result) => use('mcp__s__a', { result })
  const image = (data) => ({ type: 'image', mimeType: 'image/jpeg', data })

  expect(await give({ content: [] })).toEqual({ text: '[No output.]' })
  expect(await give({ content: [{ type: 'text', text: 'no' }], isError: true })).toEqual({
    text: 'Error: no',
    code: 'MCP_TOOL_ERROR',
  })
  expect((await give({ content: [{ type: 'text', text: 'ok' }], structuredContent: { n: 1 } })).text).toBe(
    'ok\n{"n":1}',
  )
  expect((await give({ content: 'text' })).code).toBe('TOOL_OUTCOME_UNKNOWN')
  const { text } = await give({ content: [image('AAAA'), image(PNG.slice(0, 48)), ...Array(8).fill(image(PNG))] })
  expect(text).toMatch(/^\[3 bytes of image\/jpeg.*\n.*damaged[^]*left out: a result can have 8/)
  expect(from('mcp-images').map(({ content }) => content[1].mediaType)).toEqual(Array(7).fill('image/png'))

  const rows = Array.from({ length: 4000 }, (_, id) => ({ id, name: 'a, "b" 😀' }))
  const long = await give({ content: [{ type: 'text', text: JSON.stringify(rows) }] })
  expect(Buffer.byteLength(long.text)).toBeLessThan(50_000)
  const saved = readFileSync(/All of it is in (\S+)\]/.exec(long.text)![1], 'utf8')
  expect(JSON.parse(saved)).toEqual(rows)
  expect(saved.split('\n')).toHaveLength(8000)
})

test('mcp_call reaches MCP tools alone, and listeners see the real one', async () => {
  const inputSchema = { type: 'object', properties: { n: { type: 'integer' } }, required: ['n'] }
  const { ctx, useAll } = await withTools([{ name: 'a', inputSchema }], { maxListedBytes: 0 })
  const seen: unknown[] = []
  ctx.on('tools/pre-execute', (exec, next) => (seen.push([exec.name, exec.arguments]), next()))
  const results = await useAll(
    call('mcp_call', { name: 'mcp__s__a', arguments: '{"n":1}' }),
    call('mcp_call', { name: 'mcp__s__a', arguments: { n: 'one' } }),
    call('mcp_call', { name: 'bash', arguments: { command: 'true' } }),
    call('mcp_call', { name: 'mcp__s__b' }),
    call('mcp_call', '{"name":'),
  )
  expect(results.map(({ code }) => code)).toEqual([
    undefined,
    'INVALID_ARGUMENTS',
    'UNKNOWN_TOOL',
    'UNKNOWN_TOOL',
    'INVALID_ARGUMENTS',
  ])
  expect(seen[0]).toEqual(['mcp__s__a', { n: 1 }])
})
