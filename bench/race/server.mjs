// Scripted loopback model. A script is an array of steps, one per main request:
//   { text | calls, expect?: [strings the next request must hold], pause?: ms, beforeEnd?() }
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import { slice } from './request.mjs'
import { chat, responses } from './wire.mjs'

const newRun = (script, usageCap) => ({ script, usageCap, log: { requests: [], side: [], errors: [] } })

export async function startServer(dumpPrefix) {
  let runFor,
    serial = 0

  async function answer(run, req, res, body) {
    const at = performance.now()
    const { script, log } = run
    const encode = req.url.endsWith('/chat/completions') ? chat : req.url.endsWith('/responses') ? responses : null
    if (req.method !== 'POST' || !encode) {
      log.side.push({ at, what: `${req.method} ${req.url}` })
      return res.writeHead(404).end()
    }
    const id = `r${++serial}`
    if (dumpPrefix) writeFileSync(`${dumpPrefix}${id}.json`, body)
    const parts = slice(body, run.previous)
    const tokens = Math.min(body.length >> 2, run.usageCap)
    res.writeHead(200, { 'content-type': 'text/event-stream' })

    // Title generation and the like offer no tools.
    if (parts.tools.length <= 4) {
      log.side.push({ at, what: 'no tools' })
      return res.end(encode({ text: ['Benchmark'] }, id, tokens).join(''))
    }

    const index = log.requests.length
    const missing = script[index - 1]?.expect?.find((text) => parts.fresh.lastIndexOf(text) < 0)
    if (missing) log.errors.push(`step ${index}: result lacks "${missing}": …${parts.fresh.subarray(-400).toString()}`)
    if (index >= script.length) log.errors.push('more requests than scripted')
    const step = log.errors.length ? { text: ['aborted'] } : script[index]
    const entry = { at, bytes: body.length, toolBytes: parts.tools.length, extends: parts.extends }
    log.requests.push(entry)
    log.last = parts.history
    run.previous = parts

    const [head, tail] = step.encoded ?? encode(step, id, tokens)
    res.write(head)
    if (step.pause) await sleep(step.pause)
    step.beforeEnd?.()
    entry.end = performance.now()
    res.end(tail)
  }

  const server = createServer({ keepAliveTimeout: 0, requestTimeout: 0, noDelay: true }, (req, res) => {
    const chunks = []
    req.on('data', (chunk) => chunks.push(chunk))
    req.on('end', () => {
      const body = Buffer.concat(chunks)
      const run = runFor(body)
      if (!run) return void res.writeHead(404).end()
      answer(run, req, res, body).catch((error) => {
        run.log.errors.push(`mock: ${error.message}`)
        res.destroy()
      })
    })
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')

  return {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    // Loads a script and returns the log that will fill as it is played.
    play(script, { wire, usageCap = Infinity }) {
      const encode = { chat, responses }[wire]
      for (const step of script) {
        if (step.text?.length > 1000) step.encoded = encode(step, 'big', 1000).map((part) => Buffer.from(part))
      }
      // A resumed session is compared with the last request of the run before.
      const run = { ...newRun(script, usageCap), previous: runFor?.(Buffer.alloc(0))?.previous }
      runFor = () => run
      return run.log
    },
    // Loads many scripts that are played at once, and returns their logs. `indexIn(body)` says whose a request is.
    playAll(scripts, indexIn) {
      const runs = scripts.map((script) => newRun(script, Infinity))
      runFor = (body) => runs[indexIn(body)]
      return runs.map(({ log }) => log)
    },
    close() {
      server.closeAllConnections()
      server.close()
    },
  }
}
