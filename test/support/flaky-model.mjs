// A chat-completions server for a long turn: it has a small window, and one request in five fails.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'

const event = (data) => `data: ${JSON.stringify(data)}\n\n`
const delta = (fields, finish_reason = null) => event({ choices: [{ index: 0, delta: fields, finish_reason }] })
const refuse = (response, status, message, headers) =>
  response.writeHead(status, headers).end(JSON.stringify({ error: { message } }))

const FAULTS = [
  (response) => refuse(response, 429, 'slow down', { 'retry-after-ms': '2' }),
  (response) => refuse(response, 500, 'internal error'),
  (response) => response.writeHead(502).end('<html><h1>Bad Gateway</h1></html>'),
  (response) => response.write(delta({ content: 'Half a' }), () => response.destroy()),
  (response) =>
    response.end(delta({ tool_calls: [{ index: 0, id: 'x', function: { name: 'read', arguments: '{"fi' } }] })),
  (response) => response.end(delta({ content: 'Half a' }) + event({ error: { message: 'overloaded' } })),
  (response) => response.end(delta({}, 'insufficient_system_resource')),
  (response) => response.end('data: {"choices":[{"del\n\n'),
  (response) => response.writeHead(200).write(': keep-alive\n\n'),
]

/** Denser than reins guesses, so that it has to go by the counts. */
const tokensIn = (body) => Math.ceil(body.length / 3)

/** It reads `data.txt` for `steps` steps. `onStep` hears of each. `check` may refuse a body, by returning why. */
export async function serveFlakyModel({ steps, window, onStep, check }) {
  const seen = { requests: 0, faults: 0, overflows: 0, summaries: 0, steps: 0, brokenPrefixes: 0, refusals: [] }
  let seed = 1
  const random = () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647
  let last = ''

  function answer(response, raw) {
    seen.requests++
    const body = JSON.parse(raw)
    const objection = check?.(body)
    if (objection) return refuse(response, 400, seen.refusals[seen.refusals.push(objection) - 1])
    if (tokensIn(raw) > window) {
      seen.overflows++
      return refuse(response, 400, `This model's maximum context length is ${window} tokens.`)
    }
    if (seen.steps > 0 && random() < 0.2) {
      // A stall costs real time, so it is the rarest.
      const kinds = ++seen.faults % 50 === 0 ? FAULTS.slice(-1) : FAULTS.slice(0, -1)
      return kinds[Math.floor(random() * kinds.length)](response)
    }

    const isExtension = raw.startsWith(last)
    if (!isExtension) seen.brokenPrefixes++
    const cached = isExtension ? tokensIn(last) : 0
    const usage = {
      prompt_tokens: tokensIn(raw),
      completion_tokens: 20,
      prompt_tokens_details: { cached_tokens: cached },
    }
    const finish = (fields, reason) =>
      response.end(`${delta(fields, reason)}${event({ choices: [], usage })}data: [DONE]\n\n`)
    if (body.messages.at(-1).content.includes('Answer with the notes alone')) {
      seen.summaries++
      return finish({ content: `Read data.txt ${seen.steps} times. ${'Nothing of note. '.repeat(40)}` }, 'stop')
    }
    last = raw.slice(0, raw.lastIndexOf(']'))
    onStep?.(seen.steps)
    if (++seen.steps === steps) return finish({ content: 'All read.' }, 'stop')
    const args = JSON.stringify({ file_path: 'data.txt', offset: seen.steps, limit: 1 + Math.floor(random() * 20) })
    const call = { index: 0, id: `call_${seen.steps}`, type: 'function', function: { name: 'read', arguments: args } }
    return finish({ tool_calls: [call] }, 'tool_calls')
  }

  const server = createServer((request, response) => void text(request).then((raw) => answer(response, raw)))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return {
    seen,
    data: Array.from({ length: steps + 20 }, (_, line) => `line ${line} of a file that is read piece by piece\n`).join(
      '',
    ),
    config: 'models: { stallSeconds: 0.5 }\nretry: { firstWaitMs: 1 }\n',
    flags: [
      '-m',
      'compatible/flaky',
      '--base-url',
      `http://127.0.0.1:${server.address().port}/v1`,
      '--context-window',
      String(window),
    ],
    close: () => server.close().closeAllConnections(),
  }
}
