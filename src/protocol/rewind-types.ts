// The arguments and results of `SessionClient`'s `rewind`, `history` and `diff`.
import type { HistoryPoint } from '../core/session/events.ts'
import type { GitRestoration, UnrestorableFile } from '../core/snapshots/index.ts'
import type { UnsentMessage } from './client.ts'

export type { GitRestoration, HistoryPoint, UnrestorableFile }

export interface RewindOptions {
  /** The first turn to take back. Without it, the last rewind is undone. */
  readonly turn?: number
  /** Whether files go back too. By default they do. */
  readonly files?: boolean
  /** What to do with files that the person has changed too. By default they stop the rewind, with `EDITED_SINCE`. */
  readonly edits?: 'keep' | 'overwrite'
  /** Only makes the plan. */
  readonly dryRun?: boolean
  /** The files of a dry run. If the plan's files now differ, it rejects with `PLAN_CHANGED` and changes nothing. */
  readonly shown?: readonly RewoundFile[]
  /** The `token` of a dry run. If the turns or the files have changed since, it rejects with `PLAN_CHANGED`. */
  readonly token?: string
  /** In place of `turn`: brings back the conversation and the whole workspace as they were at this point. */
  readonly restore?: HistoryPoint
  /** Whether the conversation goes back. By default it does, unless `paths` are given. */
  readonly conversation?: boolean
  /** Only these files or folders go back. Each is a path from the workspace. */
  readonly paths?: readonly string[]
  /** Also puts the repository's branch and index back, as the plan's `git` offers. */
  readonly git?: boolean
}

/** What a rewind does to one file. */
export interface RewoundFile {
  readonly path: string
  /** `keep` leaves the person's edit; `skip` leaves a file that is in no snapshot. */
  readonly action: 'revert' | 'delete' | 'recreate' | 'keep' | 'skip'
  readonly isEdited: boolean
  /** Set if the edit is not the person's: it is another session's, or there is no telling whose. */
  readonly editedBy?: 'session' | 'unknown'
}

export interface RewindPlan {
  readonly removedMessages: number
  readonly restoredMessages: number
  /** The person's prompts in the turns that are taken back. */
  readonly prompts: readonly string[]
  readonly files: readonly RewoundFile[]
  /** Identifies this plan, for `RewindOptions.token`. A holder of an older release gives none. */
  readonly token?: string
  /** The changes that won't be taken back. */
  readonly lost?: readonly UnrestorableFile[]
  /** What the plan can't know or can't do, as sentences for the person. */
  readonly notes?: readonly string[]
  /** Set if the repository's branch or index was different then. They change only with the option `git`. */
  readonly git?: GitRestoration
}

export interface RewindResult {
  readonly plan: RewindPlan
  readonly isChanged: boolean
  /** Unless it was a dry run, the prompts of the plan with their images. */
  readonly unsent: readonly UnsentMessage[]
  /** A line for each file that could not be restored. */
  readonly failures: readonly string[]
}

/** The turns of a session form a tree, because a turn after a rewind branches off from an earlier one. */
export interface SessionHistory {
  /** Oldest first. */
  readonly turns: readonly HistoryTurn[]
  readonly rewinds: readonly HistoryRewind[]
  /** The turn that the next one will follow, or 0. */
  readonly current: number
  /** The disk that the stock snapshots of the workspace take, for all its sessions together. */
  readonly snapshotBytes?: number
}

export interface HistoryTurn {
  readonly turn: number
  /** The turn that it followed in the conversation, or 0. */
  readonly parent: number
  /** The person's first message in it, if any. */
  readonly prompt: string
  readonly time: number
  /** Whether it is part of the present conversation. */
  readonly isLive: boolean
  /** Whether it took a snapshot, as a turn does that may change files. */
  readonly hasFiles: boolean
}

export interface HistoryRewind {
  /** The state just before it, with all that it overwrote or deleted. */
  readonly point: `r${number}`
  readonly time: number
  /** The last turn of the conversation just before it, or 0. */
  readonly from: number
  /** Whether it changed files. */
  readonly hasFiles: boolean
}

export interface DiffOptions {
  readonly from: HistoryPoint | 'now'
  readonly to: HistoryPoint | 'now'
  /** Only this file or folder. */
  readonly path?: string
}

export interface DiffResult {
  /** In git's format. */
  readonly patch: string
  /** Set if the patch was too long, and its end is missing. */
  readonly isCut?: boolean
}
