// Each activity acts on what the tables say now, so it may run twice, or late on a worker that was frozen.
import { type Client, WorkflowNotFoundError } from '@temporalio/client'
import { type AttemptResult, type BatchTask, failedAttempt, isAnotherAttemptDue } from 'reins/batch'
import type { Database } from '../database/database.ts'
import { codeOf, FleetError } from '../database/errors.ts'
import { liveStateOf } from '../orders/live.ts'
import { CHANNELS } from '../database/orders-schema.ts'
import { failureOf, progressOf, type SessionSpec } from '../orders/specs.ts'
import { sessionWorkflowId } from '../orders/session-contract.ts'
import type { BatchActivities, BatchRun, Slot } from './contract.ts'
import { attemptSessionId, batchOf, type BatchRecord, type BatchSettings, spentBy } from './records.ts'

interface TakenTask {
  readonly key: string
  readonly task: string
  readonly commit: string | null
  readonly session_id: string
  readonly results: string
}

const UNIQUE_VIOLATION = '23505'

export function batchActivities(db: Database, temporal: Client): BatchActivities {
  return { nextSession: (slot) => nextSession(db, slot), enforceLimits: (run) => enforceLimits(db, temporal, run) }
}

async function nextSession(db: Database, slot: Slot): Promise<string | null> {
  for (;;) {
    const batch = await checkBudget(db, slot)
    if (!batch) return null
    const taken = (await heldBy(db, slot)) ?? (batch.stopped ? undefined : await takeTask(db, slot))
    if (!taken) return null
    const result = await resultOf(db, taken.session_id)
    if (result) await recordAttempt(db, slot, taken, result, batch.settings)
    else return batch.stopped ? null : describeSession(db, slot, taken, batch.settings)
  }
}

/** The batch as it is after a look at its budget, or undefined if it has been submitted again. */
async function checkBudget(db: Database, { batchId, run }: BatchRun): Promise<BatchRecord | undefined> {
  const batch = await batchOf(db, batchId)
  if (batch?.run !== run) return undefined
  const { budget } = batch.settings
  if (batch.stopped || budget === undefined || (await spentBy(db, batchId)) < budget) return batch
  await db.query(`UPDATE batches SET stopped = 'budget' WHERE id = $1 AND run = $2 AND stopped IS NULL`, [batchId, run])
  return { ...batch, stopped: 'budget' }
}

async function heldBy(db: Database, { batchId, run, slot }: Slot): Promise<TakenTask | undefined> {
  const { rows } = await db.query<TakenTask>(
    `SELECT key, task, commit, session_id, results FROM batch_tasks
     WHERE batch = $1 AND taken_in = $2 AND slot = $3 AND NOT is_done`,
    [batchId, run, slot],
  )
  return rows[0]
}

async function takeTask(db: Database, slot: Slot): Promise<TakenTask | undefined> {
  try {
    const { rows } = await db.query<TakenTask>(
      `UPDATE batch_tasks SET taken_in = $2, slot = $3 WHERE batch = $1 AND key = (
         SELECT key FROM batch_tasks WHERE batch = $1 AND wanted_in = $2 AND taken_in < $2 AND NOT is_done
         ORDER BY position LIMIT 1 FOR UPDATE SKIP LOCKED)
       RETURNING key, task, commit, session_id, results`,
      [slot.batchId, slot.run, slot.slot],
    )
    return rows[0] ?? (await heldBy(db, slot))
  } catch (error) {
    // A repeat of this activity has given the slot a task already.
    if (error instanceof Error && codeOf(error.cause) === UNIQUE_VIOLATION) return heldBy(db, slot)
    throw error
  }
}

/** How an attempt ended, if it has. */
async function resultOf(db: Database, sessionId: string): Promise<AttemptResult | undefined> {
  const sql = 'SELECT outcome FROM specs WHERE session_id = $1 AND outcome IS NOT NULL'
  const { rows } = await db.query<{ outcome: string }>(sql, [sessionId])
  if (rows[0]) return JSON.parse(rows[0].outcome) as AttemptResult
  const failure = await failureOf(db, sessionId)
  if (!failure) return undefined
  const progress = (await progressOf(db, [sessionId])).get(sessionId)
  const figures = progress && { sessionId, steps: progress.steps, spend: progress.spend }
  return { ...failedAttempt(new FleetError(failure.code, failure.message)), ...figures }
}

async function recordAttempt(
  db: Database,
  slot: Slot,
  taken: TakenTask,
  result: AttemptResult,
  limits: BatchSettings,
): Promise<void> {
  const results = [...(JSON.parse(taken.results) as AttemptResult[]), result]
  const isDone = !isAnotherAttemptDue(results, limits.attempts)
  const sessionId = isDone ? taken.session_id : attemptSessionId(taken.key, results.length + 1)
  await db.query(
    `UPDATE batch_tasks SET results = $4, cost = cost + $5, is_done = $6, session_id = $7
     WHERE batch = $1 AND key = $2 AND session_id = $3 AND NOT is_done`,
    [slot.batchId, taken.key, taken.session_id, JSON.stringify(results), result.spend.cost, isDone, sessionId],
  )
}

/** Stores what a worker needs to run the attempt. Its next drive gets the flags and budgets of the last submission. */
async function describeSession(
  db: Database,
  { batchId }: Slot,
  taken: TakenTask,
  settings: BatchSettings,
): Promise<string> {
  const task = JSON.parse(taken.task) as BatchTask
  const { flags, unattended, budget } = settings
  const attempt = { task, flags, unattended, batchId, needsPrice: budget !== undefined }
  const spec: SessionSpec = { repo: task.repo, ref: taken.commit ?? task.ref, setup: task.setup, attempt }
  await db.query(
    `INSERT INTO specs (session_id, spec) VALUES ($1, $2)
     ON CONFLICT (session_id) DO UPDATE SET spec = $2 WHERE specs.spec <> $2`,
    [taken.session_id, JSON.stringify(spec)],
  )
  return taken.session_id
}

/** Also stops the sessions of tasks that have left the file, or have changed. */
async function enforceLimits(db: Database, temporal: Client, run: BatchRun): Promise<{ againInMs: number }> {
  const batch = await checkBudget(db, run)
  if (!batch) return { againInMs: 60_000 }
  const { rows } = await db.query<{ key: string; session_id: string; is_wanted: boolean }>(
    `SELECT key, session_id, wanted_in = $2 AS is_wanted FROM batch_tasks
     WHERE batch = $1 AND NOT is_done AND slot IS NOT NULL AND wanted_in <= $2 AND ($3 OR wanted_in < $2)`,
    [run.batchId, run.run, batch.stopped !== null],
  )
  await Promise.all(
    rows.map(async ({ key, session_id: sessionId, is_wanted: isWanted }) => {
      await db.notify(CHANNELS.pause, sessionId)
      // A session at work pauses before its next request, so that no reply that is paid for is thrown away.
      if (isWanted && batch.stopped === 'budget' && (await isAtWork(db, sessionId))) return
      await cancelSession(temporal, sessionId)
      const release = 'UPDATE batch_tasks SET slot = NULL WHERE batch = $1 AND key = $2 AND wanted_in < $3'
      if (!isWanted) await db.query(release, [run.batchId, key, run.run])
    }),
  )
  return { againInMs: batch.stopped || batch.settings.budget !== undefined ? 1000 : 3000 }
}

async function isAtWork(db: Database, sessionId: string): Promise<boolean> {
  return (await liveStateOf(db, sessionId))?.state.asks.length === 0
}

async function cancelSession(temporal: Client, sessionId: string): Promise<void> {
  try {
    await temporal.workflow.getHandle(sessionWorkflowId(sessionId)).cancel()
  } catch (error) {
    if (!(error instanceof WorkflowNotFoundError)) throw error
  }
}
