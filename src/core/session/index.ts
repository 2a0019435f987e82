export type {
  CancelCause,
  InboxTarget,
  RequestHeader,
  SessionEvent,
  SessionEvents,
  StepPosition,
  TurnEndReason,
} from './events.ts'
export { workspaceOf } from './move.ts'
export { type TurnOutcome, TurnOutcomeTracker } from './outcome.ts'
export type { CacheMiss, CompactionTrigger, MissCause, TodoItem } from './plugin-events.ts'
export { defineState, lastEventState, type StateDefinition } from './plugin-state.ts'
export type { Session } from './session.ts'

export { BaseSessionStore } from './base-store.ts'
export { MemoryStore } from './memory-store.ts'
export type { ChildRecord } from './subagent-events.ts'
