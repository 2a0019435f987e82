import type { Awaitable, Undo } from '../../util/values.ts'
import type { SessionEvent } from './events.ts'
import type { SavedState } from './state.ts'

export interface SessionHeader {
  readonly id: string
  /** Milliseconds since the epoch. */
  readonly createdAt: number
  /** The workspace: the absolute path that tools work in. */
  readonly cwd: string
  /** For a fork: the session that it came from, and the last turn that it took along. */
  readonly parent?: { readonly id: string; readonly turn: number }
  /** For a subagent: the session that started it. */
  readonly spawnedBy?: string
}

/** The sole right to append to one session. */
export interface SessionWriter {
  /** Takes an event, or throws if it can't be serialised. Trouble with the storage itself is left to `flush`. */
  append(event: SessionEvent): void
  /** Offers the state after the last event, for a later replay to start from. */
  checkpoint?(state: SavedState): void
  /** Resolves once all that was appended is durable. */
  flush(): Promise<void>
  /** Flushes, then gives the session up, even if the flush failed. */
  close(): Promise<void>
}

/** Receives a stored session as it is opened. A store may call `start` again if its checkpoint turns out to be bad. */
export interface Replayer {
  start(saved?: SavedState): void
  take(event: SessionEvent): void
}

export interface OpenedLog {
  readonly header: SessionHeader
  readonly writer: SessionWriter
}

/** What a list shows of a session. If its header can't be read, the header's fields are missing. */
export interface SessionInfo extends Partial<SessionHeader> {
  readonly id: string
  /** The title that a person gave it, or else the start of its first prompt. */
  readonly title: string
  /** When its log last changed, in milliseconds since the epoch. */
  readonly updatedAt: number
  /** Whether some process has the lease. */
  readonly isHeld: boolean
  /** Whether its last turn has not ended. If it is not held either, its holder crashed. */
  readonly isTurnOpen: boolean
  /** Why it can't be read. The title then says the same. */
  readonly problem?: string
  /** Changes when another log takes this one's place, as in a repair. Only `info` gives it, and only if that can happen. */
  readonly generation?: string
  /** The size of its log, if the store knows that. */
  readonly bytes?: number
  /** Its file, if the store has files. It is for people to see: no method takes it. */
  readonly path?: string
}

/** An error with the code `SESSION_DAMAGED`. */
export interface LogDamage extends Error {
  /** Counts from 1, as in the JSONL format, where the header comes first. */
  readonly line: number
  readonly problem: string
}

export interface ReadOptions {
  /** The seq of the first event to read. */
  readonly from?: number
  /** Hears of each damaged part, which is then skipped. Without it, the first damage is thrown. */
  readonly onDamage?: (damage: LogDamage) => void
}

/** A filtered read skips events without parsing them, so it may not notice damage. */
export interface ReadFilter {
  readonly types?: readonly SessionEvent['type'][]
  /** A hint: a store that keeps events as JSON may leave out those for whose text this is false. */
  readonly prefilter?: (json: string) => boolean
}

export interface FollowOptions extends ReadOptions {
  readonly signal?: AbortSignal
  /** End once nobody holds the session, and all that was written has been read. */
  readonly whileHeld?: boolean
}

/** Returns `stop` to end a scan. `line` is as in `LogDamage`. */
export type EventVisitor = (event: SessionEvent, line: number) => 'stop' | undefined | void

/** The end of a session: enough to show it without reading the rest. */
export interface SessionPage {
  readonly header: SessionHeader
  /** The earlier events that still matter, such as the inbox, the mode and the model. */
  readonly context: readonly SessionEvent[]
  /** The last steps, without request headers, and without the chunks of finished replies. */
  readonly events: readonly SessionEvent[]
  /** Whether `events` starts where the log does. */
  readonly isWhole: boolean
  /** -1 if the log is empty. */
  readonly lastSeq: number
}

/** Lets code that keeps a session's data outside its log, such as files, copy and delete it with the session. */
export interface StoreObserver {
  /** `copies` gives the id of each new session by the id of its source: the fork, and its subagents. */
  forked?(copies: ReadonlyMap<string, string>): Awaitable<void>
  /** The session and its subagents, all in one call. */
  deleted?(sessions: readonly Pick<SessionInfo, 'id' | 'cwd'>[]): Awaitable<void>
}

/**
 * Where sessions are kept. Only `create`, `open` and `delete` take a session's lease, so the rest works whoever holds
 * it. A method rejects with `SESSION_NOT_FOUND` for an unknown id. A store may leave out the chunks of finished steps
 * when it reads, all but `finish`, since their messages repeat them. To write a store, extend `BaseSessionStore`.
 *
 * @example
 * const { store } = ctx.sessions
 * for (const { id, title } of await store.list({ cwd })) console.log(id, title)
 * for await (const events of store.read(await store.resolve('3f2'))) console.log(events)
 */
export interface SessionStore {
  /** Starts an empty log, and takes its lease. Rejects with `SESSION_EXISTS`. */
  create(header: SessionHeader): Promise<SessionWriter>
  /** Takes the lease, and replays the log. Rejects with `SESSION_IN_USE` if it is held. */
  open(id: string, replayer: Replayer): Promise<OpenedLog>
  /** The id of the workspace's session that was written to last. Subagents don't count. */
  newest(cwd: string): Promise<string | undefined>
  /** Adds a whole session, or nothing if `batches` throws. Nobody holds it afterwards. Rejects with `SESSION_EXISTS`. */
  import(header: SessionHeader, batches: AsyncIterable<readonly SessionEvent[]>): Promise<void>
  /** All sessions, or those of one workspace, the most recently written first. */
  list(filter?: { readonly cwd?: string }): Promise<SessionInfo[]>
  /** Undefined if no session has exactly this id. */
  info(id: string): Promise<SessionInfo | undefined>
  /** Unlike `info`, it rejects if the header can't be read. */
  header(id: string): Promise<SessionHeader>
  /** `prefix` if that is an id, or else the only id that starts with it. Rejects with `SESSION_AMBIGUOUS`. */
  resolve(prefix: string): Promise<string>
  /** The events that are there now, in order, in batches that are never empty. */
  read(id: string, options?: ReadOptions & ReadFilter): AsyncIterable<readonly SessionEvent[]>
  /** Like `read`, but it waits for more. It ends when `signal` aborts, or the log is deleted or replaced by a repair. */
  follow(id: string, options?: FollowOptions): AsyncIterable<readonly SessionEvent[]>
  /** Calls `visit` for each event, and with `whileHeld` follows the log. If `visit` throws, that event counts as damage. */
  scan(id: string, visit: EventVisitor, options?: FollowOptions): Promise<void>
  /** The last `steps` steps. Damaged events are left out. */
  page(id: string, steps: number): Promise<SessionPage>
  /** Copies a session and its subagents, whole or up to the end of turn `at`. The copy has an empty inbox. */
  fork(id: string, at?: number): Promise<SessionHeader>
  /** Gives the copy the id `copyId`. Rejects with `SESSION_EXISTS`. */
  fork(id: string, at: number | undefined, copyId: string): Promise<SessionHeader>
  /** Returns the title that the session now has. A blank title brings back the start of the first prompt. */
  rename(id: string, title: string): Promise<string>
  /** Deletes a session and its subagents. Rejects with `SESSION_IN_USE` if one of them is held. */
  delete(id: string): Promise<void>
  /** Tells `observer` of each fork and deletion that is made through this object. */
  observe(observer: StoreObserver): Undo
  /** The file of a session's log, if the store has files. It is for other programs, such as hooks. */
  pathOf?(session: Pick<SessionHeader, 'id' | 'cwd'>): string
}
