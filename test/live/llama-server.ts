import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { createServer, request as forward } from 'node:http'
import { join } from 'node:path'
import { vi } from 'vitest'
import { ROOT } from '../support/system.ts'

const { LIVE_MODEL, LIVE_TEMPLATE = join(ROOT, 'test/live/chat-template.jinja'), LIVE_RECORD } = process.env

/** Small, since a CPU takes minutes to fill it. */
export const CONTEXT_WINDOW = 4096

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return server.address().port
}

/** Starts llama-server behind a proxy that keeps the bytes of each reply. */
export async function startLlamaServer() {
  if (!LIVE_MODEL) throw new Error('Set LIVE_MODEL to a GGUF file, and put llama-server on PATH: see docs/testing.md.')
  const probe = createServer()
  const port = await listen(probe)
  await once(probe.close(), 'close')
  const template = LIVE_TEMPLATE ? ['--chat-template-file', LIVE_TEMPLATE] : []
  const flags = `--host 127.0.0.1 --port ${port} --jinja --temp 0 -c ${CONTEXT_WINDOW} -np 1 -ub 2048 -n 256`.split(' ')
  const child = spawn('llama-server', ['-m', LIVE_MODEL, ...flags, ...template], { stdio: 'ignore' })
  await once(child, 'spawn')
  const isReady = () =>
    fetch(`http://127.0.0.1:${port}/health`).then(
      ({ ok }) => ok,
      () => false,
    )
  await vi.waitUntil(() => child.exitCode !== null || isReady(), { timeout: 240_000, interval: 500 })
  if (child.exitCode !== null) throw new Error(`llama-server could not load ${LIVE_MODEL}`)

  const replies: Buffer[][] = []
  const proxy = createServer((request, response) => {
    const pieces: Buffer[] = []
    replies.push(pieces)
    const upstream = forward(
      { host: '127.0.0.1', port, path: request.url, method: request.method, headers: request.headers },
      (reply) =>
        reply.on('data', (piece) => pieces.push(piece)).pipe(response.writeHead(reply.statusCode!, reply.headers)),
    )
    response.on('close', () => upstream.destroy())
    request.pipe(upstream.on('error', () => response.destroy()))
  })
  return {
    baseUrl: `http://127.0.0.1:${await listen(proxy)}/v1`,
    /** With LIVE_RECORD set, saves a reply, counted from the end, as a fixture. */
    record(name, fromEnd = 1) {
      if (LIVE_RECORD)
        writeFileSync(join(ROOT, `test/fixtures/llama-server/${name}.sse`), Buffer.concat(replies.at(-fromEnd)!))
    },
    stop() {
      proxy.close().closeAllConnections()
      child.kill()
    },
  }
}
