import { StringDecoder } from 'node:string_decoder'
import { streamRedactor } from '../../kernel/secrets.ts'

const WINDOW_MS = 100
const BYTES_PER_WINDOW = 64 * 1024

/** Passes output on as text. Nobody can read a flood, so of one it passes only a sample, and decodes no more. */
export function liveOutput(show: (text: string) => void, secrets: readonly string[]): (bytes: Buffer) => void {
  const redact = streamRedactor(secrets)
  let decoder = new StringDecoder()
  let [windowStart, sent] = [0, 0]
  let hasSkipped = false
  return (bytes) => {
    if (Date.now() - windowStart > WINDOW_MS) [windowStart, sent] = [Date.now(), 0]
    if (sent >= BYTES_PER_WINDOW) return void (hasSkipped = true)
    if (hasSkipped) decoder = new StringDecoder()
    show((hasSkipped ? '\n…\n' : '') + redact(decoder.write(bytes)))
    sent += bytes.length
    hasSkipped = false
  }
}
