// One run of a batch: which tasks are left, what has been spent, and where results go. A scheduler does the rest.
import { createHash } from 'node:crypto'
import { existsSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import type { OpenAsk } from '../../protocol/client.ts'
import { Journal } from './journal.ts'
import { OutputFolder, type Patch, PRIVATE_FOLDER, SUMMARY_FILE } from './output-folder.ts'
import { fingerprintOf, resultOf, type TaskResult, unfinishedResult } from './results.ts'
import type { AttemptProgress, AttemptResult, BatchTask } from './types.ts'

export interface PendingTask {
  readonly task: BatchTask
  /** Names the work on it. It stays the same from run to run, and is new once the task is changed or retried. */
  readonly key: string
}

/** How far a task's present attempt is. */
export interface TaskStatus extends AttemptProgress {
  /** From 1. */
  readonly attempt: number
  readonly sessionId: string
  /** What waits for a person. */
  readonly asks?: readonly OpenAsk[]
  /** Whether its next request waits, after a failure or for a provider's rate limit. */
  readonly isDelayed?: boolean
}

/** What a scheduler is given. A task that it doesn't `finish` goes on in the next run. */
export interface Batch {
  /** The same for every run in one output folder. */
  readonly id: string
  /** Those that have no result, in the order of the file. */
  readonly tasks: readonly PendingTask[]
  /** How many tasks may work at once. */
  readonly jobs: number
  /** How many attempts a task gets at most. */
  readonly attempts: number
  /** In US dollars, for all runs together. */
  readonly budget?: number
  /** By earlier runs, and by this one as far as it was reported. */
  readonly spent: number
  readonly isOverBudget: boolean
  /** Aborts when the person stops the run. */
  readonly signal: AbortSignal
  /** The id for the session of a task's attempt, counted from 1. */
  sessionIdOf(pending: PendingTask, attempt: number): string
  /** Shows the status, and counts its cost toward the budget. */
  report(pending: PendingTask, status: TaskStatus): void
  /** Writes the task's files. The last attempt is the one that is kept, and `patch` is its patch. */
  finish(pending: PendingTask, attempts: readonly AttemptResult[], patch: Patch): Promise<void>
}

export interface BatchOptions extends Pick<Batch, 'jobs' | 'attempts' | 'budget' | 'signal'> {
  readonly out: string
  readonly retryFailed?: boolean
  readonly onStatus: (id: string, status: TaskStatus) => void
  readonly onResult: (result: TaskResult) => void
}

const journalIn = (out: string): string => join(out, PRIVATE_FOLDER, 'journal.jsonl')

/** The `id` of the batch in an output folder, if one has been run there. It takes no lock. */
export function batchIdOf(out: string): string | undefined {
  return existsSync(journalIn(out)) ? new Journal(journalIn(out)).id : undefined
}

/** What a person has stopped stays stopped, and what never got to a session would fail in the same way again. */
export function isAnotherAttemptDue(attempts: readonly AttemptResult[], limit: number): boolean {
  const last = attempts.at(-1)
  if (!last) return true
  return attempts.length < limit && last.sessionId !== undefined && !['succeeded', 'cancelled'].includes(last.outcome)
}

/** A `Batch` over an output folder, which it keeps locked until `close`. */
export class BatchRun implements Batch {
  readonly tasks: PendingTask[] = []
  /** The tasks that start over because they differ from what their result was for. */
  readonly changed: string[] = []
  readonly jobs: number
  readonly attempts: number
  readonly budget?: number
  readonly signal: AbortSignal
  readonly folder: OutputFolder
  readonly journal: Journal
  /** The latest status of each task that is under way. */
  readonly running = new Map<string, TaskStatus>()
  /** The last status of each task that was stopped on its way. */
  private readonly paused = new Map<string, TaskStatus>()
  private readonly all: readonly BatchTask[]
  private readonly options: BatchOptions

  static async open(all: readonly BatchTask[], options: BatchOptions): Promise<BatchRun> {
    const folder = new OutputFolder(options.out)
    try {
      const run = new BatchRun(all, folder, options)
      rmSync(join(folder.path, SUMMARY_FILE), { force: true })
      await folder.writeResults(run.results({ finishedOnly: true }))
      return run
    } catch (error) {
      folder.close()
      throw error
    }
  }

  private constructor(all: readonly BatchTask[], folder: OutputFolder, options: BatchOptions) {
    this.all = all
    this.folder = folder
    this.options = options
    this.jobs = options.jobs
    this.attempts = options.attempts
    this.budget = options.budget
    this.signal = options.signal
    this.journal = new Journal(journalIn(folder.path))
    for (const task of all) this.plan(task)
    // In this order, a kill can't leave a task without its result but with the key of the work that led to it.
    this.journal.save()
    for (const { task } of this.tasks) folder.setAside(task.id)
  }

  get id(): string {
    return this.journal.id
  }

  get spent(): number {
    return this.journal.spent
  }

  get isOverBudget(): boolean {
    return this.budget !== undefined && this.spent >= this.budget
  }

  sessionIdOf({ key }: PendingTask, attempt: number): string {
    return createHash('sha256').update(`${key} ${attempt}`).digest('hex').slice(0, 12)
  }

  report({ task }: PendingTask, status: TaskStatus): void {
    this.journal.recordCost(status.sessionId, status.spend.cost)
    this.running.set(task.id, status)
    this.options.onStatus(task.id, status)
  }

  async finish({ task }: PendingTask, attempts: readonly AttemptResult[], patch: Patch): Promise<void> {
    for (const { sessionId, spend } of attempts) if (sessionId) this.journal.recordCost(sessionId, spend.cost)
    const result = resultOf(task, attempts)
    await this.folder.writeResult(result, patch)
    this.journal.recordFinish(task.id)
    this.running.delete(task.id)
    this.options.onResult(result)
  }

  /** Takes a task off the list of those under way, if it has no result. */
  pause({ task }: PendingTask): void {
    const status = this.running.get(task.id)
    if (status) this.paused.set(task.id, status)
    this.running.delete(task.id)
  }

  /** In the order of the file. They are read from disk one at a time, so that no run holds them all. */
  *results({ finishedOnly = false } = {}): Generator<TaskResult> {
    for (const task of this.all) {
      const result = this.folder.readResult(task.id)
      if (result) yield result
      else if (!finishedOnly) yield unfinishedResult(task, this.running.get(task.id) ?? this.paused.get(task.id))
    }
  }

  close(): void {
    this.folder.close()
  }

  private plan(task: BatchTask): void {
    this.folder.assertUsable(task.id)
    const fingerprint = fingerprintOf(task)
    const result = this.folder.readResult(task.id)
    if (result || (this.options.retryFailed && this.journal.isStuck(task.id))) this.journal.forget(task.id)
    if (result && result.fingerprint !== fingerprint) this.changed.push(task.id)
    else if (result && !this.isRetried(result)) return
    this.tasks.push({ task, key: this.journal.keyOf(task.id, fingerprint) })
  }

  /** A task that never got to a session, as for want of a key, has cost nothing, so every run tries it again. */
  private isRetried({ outcome, attempts }: TaskResult): boolean {
    if (outcome === 'succeeded') return false
    return this.options.retryFailed === true || attempts.every(({ sessionId }) => sessionId === undefined)
  }
}
