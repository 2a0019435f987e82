import { createParser } from 'eventsource-parser'
import { onTestFinished } from 'vitest'
import { eventually } from './system.ts'

/**
 * Starts `reins web` in a `workspace()`, on a free port unless `args` name one. `api` gives the JSON of a success, and
 * rejects with the `status`, `code` and `message` of anything else. Its paths start with `/api`.
 */
export async function startWeb(place, args: string[] = [], options = {}) {
  const exited = place.reins(['web', '--no-open', '--port', '0', '--set', 'environment=false', ...args], options)
  const url: string = await Promise.race([
    eventually(() => /^(http\S+)\n/.exec(exited.output())![1]),
    exited.then(({ stderr }) => Promise.reject(new Error(`reins web ended: ${stderr}`))),
  ])
  const { origin, port, hash } = new URL(url)
  const token = hash.slice('#token='.length)
  const authorization = `Bearer ${token}`

  async function refusal(response: Response) {
    const { error }: any = await response.json()
    return Object.assign(new Error(error.message), { status: response.status, code: error.code })
  }

  async function api(method: string, path: string, body?: unknown): Promise<any> {
    const headers = { authorization, 'content-type': 'application/json' }
    const response = await fetch(origin + path, { method, headers, body: JSON.stringify(body) })
    if (!response.ok) throw await refusal(response)
    return response.json()
  }

  /** Reads a session's event stream into `log`, `state` and `output`. */
  async function watch(id: string, after?: number) {
    const stop = new AbortController()
    onTestFinished(() => stop.abort())
    const headers = { authorization, ...(after !== undefined && { 'last-event-id': String(after) }) }
    const response = await fetch(`${origin}/api/sessions/${id}/events`, { headers, signal: stop.signal })
    if (!response.ok) throw await refusal(response)
    const seen = { log: [] as any[], state: [] as any[], output: [] as any[] }
    const parser = createParser({ onEvent: ({ event, data }) => seen[event!].push(JSON.parse(data)) })
    const sink = new WritableStream({ write: (text) => parser.feed(text) })
    const ended = response
      .body!.pipeThrough(new TextDecoderStream())
      .pipeTo(sink)
      .catch(() => {})
    return { ...seen, ended, close: () => stop.abort() }
  }

  return { url, origin, token, port: Number(port), api, watch, child: exited.child, exited }
}
