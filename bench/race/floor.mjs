// The practical limit: a bare agent loop with no log, validation or retries.
// Usage: node floor.mjs <base url> <prompt>
import { exec } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'

const { request } = createRequire(import.meta.url)('node:http') // measurably cheaper than importing it on Node 24
const [url, prompt] = process.argv.slice(2)
const tool = (name, arg) => ({
  type: 'function',
  function: { name, parameters: { type: 'object', properties: { [arg]: { type: 'string' } } } },
})
const tools = [tool('read', 'path'), tool('bash', 'command')]
const messages = [
  { role: 'system', content: 'You are a coding agent.' },
  { role: 'user', content: prompt },
]
const run = {
  read: ({ path }) => readFileSync(path, 'utf8'),
  bash: ({ command }) => new Promise((done) => exec(command, (_, out, err) => done(out + err))),
}

// Each message is serialised once. Pages of the buffer cost nothing until they are written.
const buf = Buffer.allocUnsafe(1 << 28)
let len = buf.write(`{"model":"race","stream":true,"tools":${JSON.stringify(tools)},"messages":[`),
  sent = 0
for (;;) {
  for (; sent < messages.length; sent++) len += buf.write((sent ? ',' : '') + JSON.stringify(messages[sent]), len)
  const body = buf.subarray(0, len + buf.write(']}', len))
  const res = await new Promise((done, fail) =>
    request(`${url}/chat/completions`, { method: 'POST' }, done).on('error', fail).end(body),
  )
  const reply = { role: 'assistant', content: '', reasoning_content: '', tool_calls: [] }
  let rest = ''
  for await (const chunk of res.setEncoding('utf8')) {
    const events = (rest + chunk).split('\n\n')
    rest = events.pop()
    for (const event of events) {
      if (event === 'data: [DONE]') continue
      const { delta } = JSON.parse(event.slice(6)).choices[0]
      reply.content += delta.content ?? ''
      reply.reasoning_content += delta.reasoning_content ?? ''
      for (const { index, ...call } of delta.tool_calls ?? []) {
        if (call.id) reply.tool_calls[index] = call
        else reply.tool_calls[index].function.arguments += call.function.arguments
      }
    }
  }
  if (reply.tool_calls.length === 0) {
    console.log(reply.content)
    break
  }
  messages.push(
    reply,
    ...(await Promise.all(
      reply.tool_calls.map(async ({ id, function: call }) => ({
        role: 'tool',
        tool_call_id: id,
        content: await run[call.name](JSON.parse(call.arguments)),
      })),
    )),
  )
}
