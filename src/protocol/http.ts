// The shapes that only the HTTP API has. The others are those of a `SessionClient`.
import type { SessionEvent } from '../core/session/events.ts'
import type { SessionHeader } from '../core/session/store.ts'
import type { Attention } from './attention.ts'
import type { LiveState } from './client.ts'

/** The body of every answer that is not a success. */
export interface Problem {
  readonly error: { readonly code: string; readonly message: string }
}

/** `GET /api/info` */
export interface Info {
  readonly version: string
  /** The folder that the server was started in. */
  readonly cwd: string
}

/** `GET /api/sessions?q=TEXT` gives `{ sessions }`, the newest first. */
export interface SessionSummary {
  readonly id: string
  readonly title: string
  readonly cwd?: string
  readonly updatedAt: number
  /** `open` if some process holds it and it is not at work; `crashed` if its holder died during a turn. */
  readonly status: 'idle' | 'open' | 'running' | 'asking' | 'crashed' | 'unreadable'
  readonly spawnedBy?: string
  /** Where `q` was found. */
  readonly excerpt?: string
  /** Where in `excerpt` the match starts and ends, in UTF-16 code units. */
  readonly match?: readonly [start: number, end: number]
  /** The session that it is a fork of, and the last turn that they share. */
  readonly parent?: SessionHeader['parent']
  /** Set if it works in a git worktree. `mainFolder` is the folder that this was made from. */
  readonly worktree?: { readonly name: string; readonly mainFolder: string }
  /** Only with `newsSince`. */
  readonly news?: News
}

/** What a session waits for, or how its last work ended. */
export interface News extends Attention {
  /** Tells this ask or ending from the session's others. */
  readonly key: string
}

/** `GET /api/sessions/{id}/log?steps=N`: the end of a log, in a time that hardly depends on its length. */
export interface LogPage {
  readonly header: SessionHeader
  readonly title: string
  /**
   * The events from before the page that still matter, in order: every `agent/inbox/spliced`, `turn/start` and
   * `session/rewound`, and the last `model/selected`, `request/context`, `permissions/state`, `todo/list`,
   * `subagent/list`, `usage/spent` and `turn/end`, with every `tool/effects` after that `turn/end`.
   */
  readonly context: readonly SessionEvent[]
  /** The last N steps. The chunks of a step that has its message are left out, and so are `request/header` events. */
  readonly events: readonly SessionEvent[]
  /** Whether `events` starts at the start of the log. */
  readonly isWhole: boolean
  /** The `seq` of the log's last event, for `Last-Event-ID`; -1 if it has none. */
  readonly lastSeq: number
}

/** `GET /api/sessions/{id}/events`, by event name. Only `log` has an id, its `seq`. `state` comes first, and on each change. */
export interface StreamEvents {
  log: SessionEvent
  state: Pick<LiveState, 'holder' | 'asks' | 'warnings'>
  output: { readonly callId: string; readonly text: string }
}

/** `PATCH /api/sessions/{id}/inbox/{messageId}`. `DELETE` drops the message. */
export type InboxEdit = { readonly text: string } | { readonly promote: true }

/** `GET /api/models?cwd=FOLDER` */
export interface Models {
  readonly default: string
  /** `models` are suggestions; `problem` is why the provider can't be used. */
  readonly providers: readonly {
    readonly name: string
    readonly models: readonly string[]
    readonly problem?: string
  }[]
  /** What is wrong with the workspace's configuration, or left out of it for want of trust. */
  readonly warnings?: readonly string[]
}
