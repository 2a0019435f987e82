// How a session's header and events become rows, and come back.
import type { LogDamage, ReadFilter, ReadOptions, SessionEvent, SessionHeader, SessionInfo } from 'reins'
import type { Database } from '../database/database.ts'
import { FleetError } from '../database/errors.ts'

/** A row of the log is closed once it has this many characters. One event is never split. */
const FULL_ROW_LENGTH = 256 * 1024
const ROWS_PER_READ = 500
const BYTES_PER_READ = 1024 * 1024

export const IS_HELD = 'coalesce(held_until > now(), false)'
export const INFO_COLUMNS = `header, coalesce(given_title, prompt_title) AS title, bytes::float8, is_turn_open,
  floor(date_part('epoch', updated_at) * 1000) AS updated_ms, ${IS_HELD} AS is_held`

export interface InfoRow {
  readonly header: string
  readonly title: string | null
  readonly bytes: number
  readonly is_turn_open: boolean
  readonly updated_ms: number
  readonly is_held: boolean
}

/** Where a log is, and how far it goes. */
export interface LogEnd {
  readonly id: string
  readonly key: string
  readonly next_seq: number
}

export const noSuchSession = (id: string): FleetError =>
  new FleetError('SESSION_NOT_FOUND', `there is no session "${id}"`)
export const sessionExists = (id: string): FleetError =>
  new FleetError('SESSION_EXISTS', `session ${id} already exists`)
export const sessionInUse = (id: string): FleetError =>
  new FleetError('SESSION_IN_USE', `session ${id} is already open`)

/** Text to look for. PostgreSQL refuses a NUL, and null matches nothing. */
export const searchable = (text: string): string | null => (text.includes('\0') ? null : text)

export const toJson = (text: string | undefined): string | null => (text === undefined ? null : JSON.stringify(text))

/** The values of the columns `header`, `cwd` and `spawned_by`. */
export function headerValues({ id, createdAt, cwd, parent, spawnedBy }: SessionHeader): (string | null)[] {
  return [JSON.stringify({ id, createdAt, cwd, parent, spawnedBy }), cwd, spawnedBy ?? null]
}

export function infoOf(row: InfoRow): SessionInfo {
  return Object.assign(JSON.parse(row.header) as SessionHeader, {
    title: row.title === null ? '' : (JSON.parse(row.title) as string),
    updatedAt: row.updated_ms,
    isHeld: row.is_held,
    isTurnOpen: row.is_turn_open,
    bytes: row.bytes,
  })
}

/** The events of one row, and what they change in a list of sessions. */
export class LogRow {
  /** JSON escapes NUL and lone surrogates, which a `text` could not hold. */
  lines = ''
  readonly from: number
  nextSeq: number
  isTurnOpen: boolean | null = null
  title: string | undefined

  constructor(from: number) {
    this.from = this.nextSeq = from
  }

  get isFull(): boolean {
    return this.lines.length >= FULL_ROW_LENGTH
  }

  add(event: SessionEvent, title: string | undefined): void {
    this.lines += `${JSON.stringify(event)}\n`
    this.nextSeq = event.seq + 1
    this.title ??= title
    if (event.type === 'turn/start' || event.type === 'turn/end') this.isTurnOpen = event.type === 'turn/start'
  }
}

function parseEvent(line: string): SessionEvent | undefined {
  try {
    const event = JSON.parse(line) as Partial<SessionEvent>
    return typeof event.type === 'string' && Number.isInteger(event.seq) ? (event as SessionEvent) : undefined
  } catch {
    return undefined
  }
}

function damageAt(id: string, seq: number): LogDamage {
  const [line, problem] = [seq + 2, 'it is not an event']
  const error = new FleetError('SESSION_DAMAGED', `session ${id} is damaged at line ${line}: ${problem}`)
  return Object.assign(error, { line, problem })
}

const READ = `
  SELECT next_seq, lines FROM (
    SELECT next_seq, lines, sum(octet_length(lines)) OVER (ORDER BY next_seq) - octet_length(lines) AS before
    FROM log WHERE session = $1 AND next_seq > $2::bigint AND next_seq <= $3 AND ($4::text[] IS NULL OR lines LIKE ANY ($4))
    ORDER BY next_seq LIMIT ${ROWS_PER_READ}
  ) page WHERE before < ${BYTES_PER_READ} ORDER BY next_seq`

/** Reads a log up to `end`, about a mebibyte at a time. */
export async function* readLog(
  database: Database,
  end: LogEnd,
  { from = 0, types, prefilter, onDamage }: ReadOptions & ReadFilter = {},
): AsyncIterable<readonly SessionEvent[]> {
  const marks = types?.map((type) => `"type":${JSON.stringify(type)}`)
  const patterns = marks?.map((mark) => `%${mark.replaceAll('\\', '\\\\')}%`) ?? null
  for (let after = from; after < end.next_seq;) {
    const values = [end.key, after, end.next_seq, patterns]
    const { rows } = await database.query<{ next_seq: number; lines: string }>(READ, values)
    if (rows.length === 0 && types) return
    if (rows.length === 0) throw noSuchSession(end.id)
    const events: SessionEvent[] = []
    for (const row of rows) {
      const lines = row.lines.slice(0, -1).split('\n')
      for (const [index, line] of lines.entries()) {
        if (marks?.every((mark) => !line.includes(mark)) || prefilter?.(line) === false) continue
        const event = parseEvent(line)
        const seq = event?.seq ?? row.next_seq - lines.length + index
        if (seq < from) continue
        if (event) {
          if (!types || types.includes(event.type)) events.push(event)
          continue
        }
        // The reader gets what came before the damage first.
        if (events.length > 0) yield events.splice(0)
        if (!onDamage) throw damageAt(end.id, seq)
        onDamage(damageAt(end.id, seq))
      }
      after = row.next_seq
    }
    if (events.length > 0) yield events
  }
}
