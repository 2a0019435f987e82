// The submitter only watches, so the batch goes on without it.
import { setTimeout as sleep } from 'node:timers/promises'
import type { AttemptProgress, AttemptResult, Batch } from 'reins/batch'
import type { Database } from '../database/database.ts'
import type { PublishedState } from '../orders/live.ts'
import { outcomeOf } from '../orders/specs.ts'
import { batchWorkflowId } from './contract.ts'
import { batchOf } from './records.ts'
import type { Fleet } from './submit.ts'

type PendingTasks = Map<string, Batch['tasks'][number]>
type Note = (text: string) => void

const POLL_MS = 250
const WORKFLOW_CHECK_MS = 5000
const NO_WORKER_MS = 15_000

/** Shows progress and writes results, until every task has one, the batch stops, or its signal aborts. */
export async function follow(fleet: Fleet, batch: Batch, note: Note): Promise<void> {
  const { db } = fleet
  const pending: PendingTasks = new Map(batch.tasks.map((one) => [one.key, one]))
  let noWorkerAt = Date.now() + NO_WORKER_MS
  let checkAt = Date.now() + WORKFLOW_CHECK_MS
  let shown = new Map<string, string>()
  while (pending.size > 0 && !batch.signal.aborted) {
    const stopped = (await batchOf(db, batch.id))?.stopped
    const isCheckDue = Boolean(stopped) || Date.now() > checkAt
    if (isCheckDue) checkAt = Date.now() + WORKFLOW_CHECK_MS
    // This comes first, so that what the workflow wrote last is still read below.
    const hasEnded = isCheckDue && (await hasWorkflowEnded(fleet, batch.id))
    await collectResults(db, batch, pending)
    shown = await showProgress(db, batch, pending, shown)
    if (hasEnded && stopped === 'cancelled') note('The batch was cancelled.')
    if (hasEnded || pending.size === 0) return
    if (shown.size > 0 || pending.size < batch.tasks.length) noWorkerAt = Infinity
    if (Date.now() > noWorkerAt) {
      note(`No task has begun. Is "reins-fleet worker" running, on the task queue ${fleet.taskQueue}?`)
      noWorkerAt = Infinity
    }
    await sleep(POLL_MS)
  }
  note('The fleet goes on with the batch. To stop it, run "reins-fleet cancel" with the output folder.')
}

/** While Temporal is away the answer is no, since it will take the workflow up again. */
async function hasWorkflowEnded({ temporal }: Fleet, batchId: string): Promise<boolean> {
  const handle = temporal.workflow.getHandle(batchWorkflowId(batchId))
  const description = await temporal.withDeadline(Date.now() + 2000, () => handle.describe()).catch(() => undefined)
  return description !== undefined && description.status.name !== 'RUNNING'
}

async function collectResults(db: Database, batch: Batch, pending: PendingTasks): Promise<void> {
  for (;;) {
    const { rows } = await db.query<{ key: string; session_id: string; results: string }>(
      `SELECT key, session_id, results FROM batch_tasks
       WHERE batch = $1 AND is_done AND NOT is_collected ORDER BY position LIMIT 100`,
      [batch.id],
    )
    if (rows.length === 0 || batch.signal.aborted) return
    for (const { key, session_id: sessionId, results } of rows) {
      const task = pending.get(key)
      if (!task) continue
      const patch = (await outcomeOf(db, sessionId))?.patch ?? new Uint8Array()
      await batch.finish(task, JSON.parse(results) as AttemptResult[], patch)
      pending.delete(key)
    }
    const sql = 'UPDATE batch_tasks SET is_collected = true WHERE batch = $1 AND key = ANY($2)'
    await db.query(sql, [batch.id, rows.map(({ key }) => key)])
  }
}

/** Reports what differs from `shown`, and returns what is shown now. */
async function showProgress(
  db: Database,
  batch: Batch,
  pending: PendingTasks,
  shown: ReadonlyMap<string, string>,
): Promise<Map<string, string>> {
  type Row = { key: string; session_id: string; results: string; progress: string; state: string | null }
  const { rows } = await db.query<Row>(
    `SELECT key, session_id, results, progress, state FROM batch_tasks JOIN specs USING (session_id)
     WHERE batch = $1 AND NOT is_done AND slot IS NOT NULL AND progress IS NOT NULL`,
    [batch.id],
  )
  const now = new Map<string, string>()
  for (const { key, session_id: sessionId, results, progress, state } of rows) {
    const task = pending.get(key)
    if (!task) continue
    const earlier = JSON.parse(results) as AttemptResult[]
    const asks = state === null ? [] : (JSON.parse(state) as PublishedState).state.asks
    now.set(key, JSON.stringify([sessionId, progress, asks.map(({ id }) => id)]))
    if (now.get(key) === shown.get(key)) continue
    // The last cost of an attempt that ended between two looks must count toward the budget too.
    for (const [index, { sessionId: id, steps, spend }] of earlier.entries()) {
      const isNews = id !== undefined && !shown.get(key)?.includes(sessionId)
      if (isNews) batch.report(task, { attempt: index + 1, sessionId: id, phase: 'checking', steps, spend })
    }
    batch.report(task, { ...(JSON.parse(progress) as AttemptProgress), attempt: earlier.length + 1, sessionId, asks })
  }
  return now
}
