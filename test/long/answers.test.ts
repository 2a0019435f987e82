import { expect, test } from 'vitest'
import { call } from '../support/runtime.ts'
import { contents, serve, workspace } from '../support/system.ts'

const VERDICT = {
  type: 'object',
  properties: { ok: { type: 'boolean' } },
  required: ['ok'],
  additionalProperties: false,
}
const answering = (value) => ({ text: 'Here it is.', calls: [call('final_answer', value)] })

async function runWith(schema, script) {
  const { flags, requests } = await serve(script)
  const { reins } = workspace({
    'schema.json': typeof schema === 'object' && !Buffer.isBuffer(schema) ? JSON.stringify(schema) : schema,
  })
  return { ...(await reins(['run', ...flags, '--output-schema', 'schema.json', 'go'])), requests }
}

test('text and a wrong answer are sent back, and stdout gets only the answer that fits', async () => {
  const saved = Buffer.from(`\uFEFF${JSON.stringify(VERDICT, null, 2).replaceAll('\n', '\r\n')}`, 'utf16le')
  const { code, stdout, requests } = await runWith(saved, [
    { text: 'It is fine.' },
    answering({ ok: 'yes' }),
    answering({ ok: true }),
  ])
  expect([code, stdout, requests.length]).toEqual([0, '{"ok":true}\n', 3])
  expect(contents(requests[2]).slice(-3)).toEqual([
    expect.stringContaining('final_answer'),
    'Here it is.',
    expect.stringContaining('boolean'),
  ])
})

test('a schema that is no object keeps its references', async () => {
  const tree = {
    type: 'array',
    items: { anyOf: [{ $ref: '#' }, { $ref: '#/$defs/leaf' }] },
    $defs: { leaf: { type: 'integer' } },
  }
  const { code, stdout } = await runWith(tree, [answering({ value: [['x']] }), answering({ value: [1, [2]] })])
  expect([code, stdout]).toEqual([0, '[1,[2]]\n'])
})

test('a model that never answers ends the run with nothing on stdout', async () => {
  const { code, stdout, requests } = await runWith(VERDICT, () => ({ text: '{"ok":true}' }))
  expect([code, stdout, requests.length]).toEqual([6, '', 4])
})

test.each([
  ['{"type":', 'JSON'],
  ['[]', 'must be an object'],
  [{ type: 'object', properties: { a: { type: 'str' } } }, '"str" is not a type'],
  [{ items: { $ref: '#/$defs/gone' } }, 'leads nowhere'],
  [{ pattern: '(' }, 'Invalid regular expression'],
])('the schema %j is refused before any request', async (schema, cause) => {
  expect(await runWith(schema, [])).toMatchObject({ code: 2, requests: [], stderr: expect.stringContaining(cause) })
})

const cutOff = { calls: [call('write', '{"file_path":"a","content":"lo')], finish: 'max-tokens' }

test('a model whose call was cut off is told, and the run ends well', async () => {
  const { flags, requests } = await serve([
    cutOff,
    { calls: [call('write', { file_path: 'a', content: 'short' })] },
    { text: 'done' },
  ])
  const { reins, read } = workspace()
  expect(await reins(['run', ...flags, 'go'])).toMatchObject({ code: 0, stdout: 'done\n' })
  expect([contents(requests[1]).at(-1), read('a')]).toEqual([expect.stringContaining('none of its calls ran'), 'short'])
})

test('but only three times in a row', async () => {
  const { flags, requests } = await serve(() => cutOff)
  expect([(await workspace().reins(['run', ...flags, 'go'])).code, requests.length]).toEqual([3, 4])
})
