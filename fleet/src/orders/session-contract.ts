// What the session workflow, its activities and its callers agree on. It is bundled with the workflows.
import type { Failure } from './specs.ts'

export const SESSION_WORKFLOW = 'sessionWorkflow'
/** Says that an order may wait. It carries nothing: Temporal's history holds ids, never a person's words. */
export const POKE_SIGNAL = 'poke'

export const sessionWorkflowId = (sessionId: string): string => `session-${sessionId}`

export interface SessionInput {
  readonly sessionId: string
}

export interface DriveInput extends SessionInput {
  /** Grows with each drive of a session. Within a drive, Temporal's attempt number does. */
  readonly drive: number
}

/**
 * `done`: nothing is left to do, or the session has failed for good. `again`: another drive must follow at once, for
 * example because the worker is stopping.
 */
export type DriveEnd = 'done' | 'again'

export interface SessionActivities {
  /** The workers' setting, in milliseconds, so that no client has to know it. */
  heartbeatTimeout(): Promise<number>
  driveSession(input: DriveInput): Promise<DriveEnd>
  /** Records why no drive succeeded, and answers the orders that wait. */
  failSession(input: DriveInput & { readonly failure: Failure }): Promise<void>
}
