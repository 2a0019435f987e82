// `reins/batch`: the parts of `reins batch` that a program needs to run the same batches with a scheduler of its own.
export * from './host/batch/index.ts'
export { type Batch, batchIdOf, isAnotherAttemptDue, type PendingTask, type TaskStatus } from './host/batch/batch.ts'
export type { Patch } from './host/batch/output-folder.ts'
export type { TaskResult } from './host/batch/results.ts'
export { runBatchCommand } from './frontends/cli/batch-command.ts'
export { addBatchFlags, type BatchFlags } from './frontends/cli/batch-options.ts'
export { lockFile } from './util/lock-file.ts'
