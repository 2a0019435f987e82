import { describe, expect, test } from 'vitest'
import { serveWires } from '../support/strict/index.ts'
import { ask, CLAUDE, GPT, HAIKU, resultFor, user, wireFor } from '../support/wires.ts'

/** Makes a valid request in the middle of a tool loop, spoils it, and expects a refusal. */
function expectRefusals(target, cases: [string, (body, headers) => unknown][], reasoningEffort = 'high') {
  test.each(cases)(`${target.model}: %s`, async (words, spoil) => {
    const server = await serveWires(() => ({ reasoning: 'hm', text: 'so', calls: [{ name: 't', id: 'c' }] }))
    const messages = [user('go')]
    messages.push((await ask(server.baseUrl, target, { messages, reasoningEffort })).message, resultFor('c'))
    await ask(server.baseUrl, target, { messages, reasoningEffort })
    const { body } = server.requests[1]
    const wire = wireFor(target)
    const headers = wire.headers('', { ...target, messages })
    spoil(body, headers)
    const response = await fetch(server.baseUrl + wire.path, { method: 'POST', headers, body: JSON.stringify(body) })
    expect([response.status, server.objections]).toEqual([400, [expect.stringContaining(words)]])
  })
}

describe('the Messages server refuses', () => {
  const blocks = (body, index) => body.messages[index].content
  expectRefusals(CLAUDE, [
    ['anthropic-version', (_body, headers) => delete headers['anthropic-version']],
    ['beta header', (_body, headers) => delete headers['anthropic-beta']],
    ['max_tokens', (body) => delete body.max_tokens],
    ['temperature', (body) => (body.temperature = 0)],
    ['blank', (body) => (blocks(body, 1)[1].text = ' ')],
    ['lone surrogate', (body) => (blocks(body, 2)[0].content[0].text = '\uD83D')],
    ['id', (body) => (blocks(body, 1)[2].id = 'a.b')],
    ['input', (body) => (blocks(body, 1)[2].input = '{}')],
    ['unique', (body) => blocks(body, 1).push(blocks(body, 1)[2])],
    ['answer exactly', (body) => (blocks(body, 2)[0].tool_use_id = 'other')],
    ['results must come first', (body) => blocks(body, 2).unshift({ type: 'text', text: 'x' })],
    ['first and last', (body) => body.messages.pop()],
    ['define tools', (body) => delete body.tools],
    ['at most 4', (body) => blocks(body, 2).push(blocks(body, 0)[0], blocks(body, 0)[0])],
    ['invalid signature', (body) => (blocks(body, 1)[0].thinking = 'edited')],
    ['end with thinking', (body) => (body.messages[1].content = blocks(body, 1).toReversed())],
    ['different conversation', (body) => ((body.system = 'new'), delete body.thinking.block_binding)],
    ['type of thinking', (body) => (body.thinking = { type: 'enabled', budget_tokens: 2000 })],
  ])
  expectRefusals(HAIKU, [
    ['greater than budget_tokens', (body) => (body.max_tokens = 256)],
    ['start with thinking', (body) => blocks(body, 1).shift()],
    ['thinking is off', (body) => (body.thinking = { type: 'disabled' })],
  ])
})

describe('the Responses server refuses', () => {
  expectRefusals(GPT, [
    ['not persisted', (body) => delete body.input[1].encrypted_content],
    ['could not be verified', (body) => (body.model = 'gpt-5.4')],
    ['required following item', (body) => body.input.splice(2)],
    ['required reasoning item', (body) => body.input.splice(1, 1)],
    ['no output found', (body) => body.input.pop()],
    ['no call found', (body) => body.input.splice(3, 1)],
    ['not JSON', (body) => (body.input[3].arguments = '{')],
    ['name', (body) => (body.input[3].name = 'a.b')],
    ['strict', (body) => delete body.tools[0].strict],
    ['max_output_tokens', (body) => (body.max_output_tokens = 15)],
    ['effort minimal', (body) => (body.reasoning.effort = 'minimal')],
    ['does not reason', (body) => (body.model = 'gpt-4.1')],
  ])
})

describe('the chat server refuses', () => {
  expectRefusals({ provider: 'openai-chat', model: 'o3' }, [
    ['max_completion_tokens', (body) => (body.max_tokens = 5)],
    ['reasoning_content', (body) => (body.messages[1].reasoning_content = 'hm')],
    ['40', (body) => (body.messages[1].tool_calls[0].id = 'x'.repeat(41))],
    ['repeated', (body) => body.messages.push(...body.messages.slice(1))],
    ['no result', (body) => body.messages.pop()],
    ['lone surrogate', (body) => (body.messages[1].tool_calls[0].function.arguments = '{"a":"\\ud83d"}')],
  ])
  expectRefusals({ provider: 'deepseek', model: 'deepseek-flash' }, [
    ['reasoning_content back', (body) => delete body.messages[1].reasoning_content],
  ])
  expectRefusals({ provider: 'gemini', model: 'gemini-3.1-pro' }, [
    ['missing a thought_signature', (body) => delete body.messages[1].tool_calls[0].extra_content],
  ])
  expectRefusals({ provider: 'openrouter', model: 'maker/model' }, [
    ['invalid signature', (body) => (body.messages[1].reasoning_details[0].text = 'edited')],
  ])
})
