import { closeSync, fstatSync, openSync, readSync } from 'node:fs'
import { codeOf, messageOf } from '../kernel/errors.ts'
import { namesIn } from '../kernel/files.ts'
import { oneLine } from '../kernel/text.ts'
import { tryParseJson } from '../kernel/values.ts'
import type { SessionHeader } from '../session/store.ts'
import { parseHeader } from './format.ts'
import { isHeld } from './holder.ts'
import { type Layout, LOG_SUFFIX, sidecarOf } from './layout.ts'

export interface SessionInfo extends Partial<SessionHeader> {
  readonly id: string
  /** `crashed` if its last holder never let go; `unreadable` if its header can't be read. */
  readonly status: 'idle' | 'running' | 'crashed' | 'unreadable'
  /** The start of the first prompt, or why the log is unreadable. */
  readonly title: string
  readonly updatedAt: number
  readonly bytes: number
  readonly path: string
}

const TITLE_WIDTH = 80
/** Holds a header with the longest path there is, and the start of the first prompt. */
const head = Buffer.allocUnsafe(6 * 1024)
/** Reads the text from a line that `head` may hold only the start of. */
const FIRST_TEXT = /"text":"((?:[^"\\]|\\[^u]|\\u[\da-f]{4}){0,160})/

function* linesOfHead(length: number): Generator<string, undefined> {
  for (let start = 0, end = 0; start < length; start = end + 1) {
    end = head.indexOf(10, start)
    if (end < 0 || end > length) end = length
    const line = head.toString('utf8', start, end).trim()
    if (line !== '') yield line
  }
}

function titleIn(lines: Iterable<string>): string {
  for (const line of lines) {
    const text = line.includes('"source":{"kind":"plugin"') ? undefined : FIRST_TEXT.exec(line)?.[1]
    if (text !== undefined) return oneLine(text.includes('\\') ? String(tryParseJson(`"${text}"`)) : text, TITLE_WIDTH)
  }
  return ''
}

/** Reads only the start of the log, and never throws for what is in it: one bad log must not hide the others. */
function describe(id: string, path: string, hasHolderNote: boolean): SessionInfo | undefined {
  let fd: number | undefined
  let [updatedAt, bytes] = [0, 0]
  try {
    fd = openSync(path, 'r')
    const stats = fstatSync(fd)
    ;[updatedAt, bytes] = [Math.floor(stats.mtimeMs), stats.size]
    const lines = linesOfHead(readSync(fd, head, 0, head.length, 0))
    const header = parseHeader(lines.next().value ?? '', 'the log')
    if (typeof header === 'string') throw new Error(`damaged at line 1: ${header}`)
    const status = hasHolderNote ? (isHeld(path) ? 'running' : 'crashed') : 'idle'
    const { cwd, createdAt, parent } = header
    return { id, title: titleIn(lines), status, cwd, createdAt, updatedAt, parent, bytes, path }
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined
    return { id, title: messageOf(error), status: 'unreadable', updatedAt, bytes, path }
  } finally {
    if (fd !== undefined) closeSync(fd)
  }
}

/** The sessions of one workspace or of all, the most recently written first. */
export function listSessions(layout: Layout, cwd?: string): SessionInfo[] {
  const sessions: SessionInfo[] = []
  for (const folder of layout.folders(cwd)) {
    const names = new Set(namesIn(folder))
    for (const name of names) {
      if (!name.endsWith(LOG_SUFFIX)) continue
      const info = describe(
        name.slice(0, -LOG_SUFFIX.length),
        `${folder}/${name}`,
        names.has(sidecarOf(name, 'holder')),
      )
      if (info) sessions.push(info)
    }
  }
  return sessions.toSorted((a, b) => b.updatedAt - a.updatedAt)
}
