// What the session workflow, its activities and its callers agree on. It is bundled with the workflows.
import type { Failure } from './specs.ts'

export const SESSION_WORKFLOW = 'sessionWorkflow'
/** Says that an order may wait. It carries nothing: Temporal's history holds ids, never a person's words. */
export const POKE_SIGNAL = 'poke'

export const DEFAULT_HEARTBEAT_MS = 10_000

export const sessionWorkflowId = (sessionId: string): string => `session-${sessionId}`

export interface SessionInput {
  readonly sessionId: string
}

export interface DriveInput extends SessionInput {
  /** Grows with each drive of a session. Within a drive, Temporal's attempt number does. */
  readonly drive: number
  /** The heartbeat timeout, once a worker has asked for another than the default. */
  readonly heartbeatMs?: number | undefined
}

/**
 * `done`: nothing is left to do, or the session has failed for good. `again`: another drive must follow at once, for
 * example because the worker is stopping.
 */
export type DriveEnd = 'done' | 'again'

export interface SessionActivities {
  /** A worker with a heartbeat timeout of its own first answers with that, so that no client has to know it. */
  driveSession(input: DriveInput): Promise<DriveEnd | { readonly heartbeatMs: number }>
  /** Records why no drive succeeded, and answers the orders that wait. */
  failSession(input: DriveInput & { readonly failure: Failure }): Promise<void>
}
