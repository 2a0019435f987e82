// What the batch's workflows, their activities and the submitter agree on. Only ids and numbers pass through Temporal.

export const BATCH_WORKFLOW = 'batchWorkflow'

export const batchWorkflowId = (batchId: string): string => `batch-${batchId}`

/** A batch's activities have a queue of their own, or they would wait for ever on workers that are full of sessions. */
export const batchQueueOf = (taskQueue: string): string => `${taskQueue}-batches`

/** One submission of a batch. A later one takes its tasks over, and what is left of this one then does nothing. */
export interface BatchRun {
  readonly batchId: string
  readonly run: number
}

/** A slot runs one task at a time. A batch has as many as `--jobs` says. */
export interface Slot extends BatchRun {
  readonly slot: number
}

export interface BatchActivities {
  /** The session that the slot should have driven next, or null once there is nothing more for it. */
  nextSession(input: Slot): Promise<string | null>
  /** Stops the sessions of a batch that was cancelled or has spent its budget. It says when to look again. */
  enforceLimits(input: BatchRun): Promise<{ readonly againInMs: number }>
}
