import type { FileHandle } from 'node:fs/promises'
import { messageOf } from '../kernel/errors.ts'
import type { SessionEvent } from '../session/events.ts'
import type { SessionHeader } from '../session/store.ts'
import { damage, parseEvent, parseHeader } from './format.ts'
import { readLines } from './lines.ts'

export interface Replayed {
  readonly header: SessionHeader
  /** Where the last good line ends. Whatever follows is what a crash left of one more. */
  readonly end: number
  readonly lacksNewline: boolean
}

/** Feeds every event of a log to `replay`. */
export async function replayLog(
  file: FileHandle,
  path: string,
  replay: (event: SessionEvent) => void,
): Promise<Replayed> {
  let header: SessionHeader | undefined
  let last = { end: 0, isWhole: true }
  let lineNumber = 0
  let nextSeq = 0
  for await (const lines of readLines(file)) {
    for (const line of lines) {
      lineNumber++
      if (line.text === '') continue
      if (header) {
        const event = parseEvent(line.text)
        if (typeof event === 'string' && !line.isWhole) break
        if (typeof event === 'string') throw damage(path, lineNumber, event)
        if (event.seq !== nextSeq)
          throw damage(path, lineNumber, `it holds event ${event.seq} where ${nextSeq} belongs`)
        nextSeq++
        try {
          replay(event)
        } catch (error) {
          throw damage(path, lineNumber, `its ${event.type} event is malformed (${messageOf(error)})`)
        }
      } else header = parseHeader(line.text, path, lineNumber)
      last = line
    }
  }
  if (!header) throw damage(path, 1, 'the file is empty')
  return { header, end: last.end, lacksNewline: !last.isWhole }
}
