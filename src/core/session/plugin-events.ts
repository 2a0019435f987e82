// Events that a stock plugin writes, and that other plugins and front ends read. Its replacement should write them too.
import type { Review } from '../../util/findings.ts'
import type { Failure } from '../llm/chunk.ts'
import type { Spend } from '../llm/spend.ts'
import type { StepPosition } from './events.ts'

export type CompactionTrigger = 'pressure' | 'overflow' | 'manual'

export interface TodoItem {
  readonly text: string
  readonly status: 'pending' | 'in_progress' | 'completed'
}

export interface MissCause {
  readonly kind: 'model' | 'effort' | 'system' | 'tools' | 'history' | 'provider'
  readonly plugin?: string
  /** For a person. */
  readonly text: string
}

/** Why a request got less from the provider's cache than it could have. */
export interface CacheMiss {
  readonly causes: readonly MissCause[]
  /** The prompt tokens that an unbroken prefix would have had from the cache; absent if the server counts none. */
  readonly tokens?: number
  /** What those tokens cost over their price from the cache. */
  readonly cost?: number
}

declare module './events.ts' {
  interface SessionEvents {
    /** Follows the `history/spliced` of a compaction. The sizes are estimates of the next request's tokens. */
    'history/compacted': { readonly trigger: CompactionTrigger; readonly before: number; readonly after: number }
    /** A hook has ended: by itself with `exitCode`, or else as `mishap` says. */
    'hook/ran': {
      readonly event: string
      readonly command: string
      readonly ms: number
      readonly exitCode?: number
      readonly mishap?: string
    }
    /** A request failed for the `failures`th time in a row, and goes again after `waitMs`. During `/compact`, `step` is 0. */
    'request/retry': StepPosition & { readonly failures: number; readonly waitMs: number; readonly failure: Failure }
    /** A review has ended with a report. `afterTurn` is the session's last turn before it. */
    'review/finished': { readonly review: Review; readonly afterTurn: number }
    /** The whole list, as it now is. It is logged again after a rewind that changes it. */
    'todo/list': { readonly items: readonly TodoItem[] }
    /** One request has ended. The totals include it. */
    'usage/spent': {
      readonly turn: number
      /** The plugin whose aside it was; absent for a step's own request. */
      readonly plugin?: string
      /** The subagent whose request it was. */
      readonly child?: string
      /** If `child` is nested, the subagent of this session that it works under. */
      readonly via?: string
      readonly request: Spend
      readonly ofTurn: Spend
      readonly ofSession: Spend
      readonly miss?: CacheMiss
      /** The last answered step's prompt: its tokens, when it was answered, and whether the cache had a part in it. */
      readonly lastPrompt?: { readonly tokens: number; readonly time: number; readonly isCached: boolean }
    }
  }
}
