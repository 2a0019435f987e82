import { closeSync, openSync, readSync } from 'node:fs'
import { setImmediate as yieldToEventLoop } from 'node:timers/promises'

const BLOCK_SIZE = 64 * 1024
const NEWLINE = 10

/** Takes a line without its newline. The bytes are only valid during the call. Returning false stops the scan. */
type LineVisitor = (bytes: Buffer, number: number, isCut: boolean) => boolean

/**
 * Visits the lines of a file of any size from line `first` on, holding at most `maxLineBytes` of each.
 * It returns how many lines it passed.
 */
export async function scanLines(
  path: string,
  { first, maxLineBytes, signal }: { first: number; maxLineBytes: number; signal: AbortSignal },
  visit: LineVisitor,
): Promise<number> {
  // Most files fit one block, and a synchronous read of that costs a fraction of a trip through the thread pool.
  const fd = openSync(path, 'r')
  const buffer = Buffer.allocUnsafe(BLOCK_SIZE)
  let number = 1
  let carried = Buffer.alloc(0)
  const visitLine = (bytes: Buffer): boolean =>
    number < first || visit(bytes.subarray(0, maxLineBytes), number, bytes.length > maxLineBytes)
  try {
    for (let length = readSync(fd, buffer); length > 0; length = readSync(fd, buffer)) {
      const block = buffer.subarray(0, length)
      let start = 0
      for (let end = block.indexOf(NEWLINE); end >= 0; end = block.indexOf(NEWLINE, start)) {
        const piece = block.subarray(start, end)
        if (!visitLine(start === 0 ? Buffer.concat([carried, piece]) : piece)) return number
        number++
        start = end + 1
      }
      carried = Buffer.concat([start === 0 ? carried : Buffer.alloc(0), block.subarray(start)]).subarray(
        0,
        maxLineBytes + 1,
      )
      if (length === BLOCK_SIZE) await yieldToEventLoop()
      signal.throwIfAborted()
    }
    if (carried.length === 0) return number - 1
    visitLine(carried)
    return number
  } finally {
    closeSync(fd)
  }
}
