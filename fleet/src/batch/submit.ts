import { isAbsolute } from 'node:path'
import type { Client } from '@temporalio/client'
import type { Batch } from 'reins/batch'
import type { Database } from '../database/database.ts'
import { type Redact, refuseCredentials, refuseKeys } from '../orders/secrets.ts'
import { BATCH_WORKFLOW, type BatchRun, batchWorkflowId } from './contract.ts'
import { attemptSessionId, type BatchSettings, spentBy } from './records.ts'
import { localCommit, shipCommits } from '../workspace/shipping.ts'

export interface Fleet {
  readonly db: Database
  readonly temporal: Client
  readonly taskQueue: string
}

const ROWS_AT_ONCE = 200

/** Stores the batch's unfinished tasks and starts its workflow. Work that an earlier submission began goes on. */
export async function submit(
  { db, temporal, taskQueue }: Fleet,
  batch: Batch,
  options: Pick<BatchSettings, 'flags' | 'unattended'>,
  redact: Redact,
): Promise<void> {
  refuseKeys('a flag', options, redact)
  for (const { task } of batch.tasks) {
    refuseCredentials(`the repo of task ${task.id}`, task.repo)
    refuseCredentials(`the base URL of task ${task.id}`, task.baseUrl)
    refuseKeys(`task ${task.id}`, { ...task, prompt: '' }, redact)
  }
  const commits = await shipLocalRepositories(db, batch)
  batch.signal.throwIfAborted()

  // The output folder may also have paid for runs on one machine, of which the fleet knows nothing.
  const spentElsewhere = Math.max(0, batch.spent - (await spentBy(db, batch.id)))
  const budget = batch.budget === undefined ? undefined : batch.budget - spentElsewhere
  const settings: BatchSettings = { ...options, attempts: batch.attempts, budget }
  const { rows } = await db.query<{ run: number }>(
    `INSERT INTO batches (id, run, settings) VALUES ($1, 1, $2)
     ON CONFLICT (id) DO UPDATE SET run = batches.run + 1, settings = $2, stopped = NULL RETURNING run`,
    [batch.id, JSON.stringify(settings)],
  )
  const run: BatchRun = { batchId: batch.id, run: rows[0]?.run ?? 1 }
  await storeTasks(db, batch, run, commits, redact)
  await temporal.workflow.start(BATCH_WORKFLOW, {
    workflowId: batchWorkflowId(batch.id),
    workflowIdConflictPolicy: 'TERMINATE_EXISTING',
    taskQueue,
    args: [{ ...run, jobs: Math.min(batch.jobs, batch.tasks.length) }],
  })
}

/** Gives the commit of each task, by key. A path that this machine can't resolve is left for the workers to try. */
async function shipLocalRepositories(db: Database, batch: Batch): Promise<Map<string, string>> {
  const stored = await db.query<{ key: string }>('SELECT key FROM batch_tasks WHERE batch = $1', [batch.id])
  const known = new Set(stored.rows.map(({ key }) => key))
  const byRepo = new Map<string, Map<string | undefined, string | undefined>>()
  const commits = new Map<string, string>()
  for (const { task, key } of batch.tasks) {
    if (known.has(key) || !isAbsolute(task.repo)) continue
    batch.signal.throwIfAborted()
    const byRef = byRepo.get(task.repo) ?? new Map<string | undefined, string | undefined>()
    byRepo.set(task.repo, byRef)
    if (!byRef.has(task.ref)) byRef.set(task.ref, await localCommit(task.repo, task.ref))
    const commit = byRef.get(task.ref)
    if (commit) commits.set(key, commit)
  }
  for (const [repo, byRef] of byRepo) {
    batch.signal.throwIfAborted()
    await shipCommits(
      db,
      repo,
      [...byRef.values()].filter((commit) => commit !== undefined),
    )
  }
  return commits
}

async function storeTasks(
  db: Database,
  batch: Batch,
  run: BatchRun,
  commits: ReadonlyMap<string, string>,
  redact: Redact,
): Promise<void> {
  for (let first = 0; first < batch.tasks.length; first += ROWS_AT_ONCE) {
    const some = batch.tasks.slice(first, first + ROWS_AT_ONCE)
    await db.query(
      `INSERT INTO batch_tasks (batch, wanted_in, position, key, task, commit, session_id, source)
       SELECT $1, $2, $3 + n, key, task, commit, session_id, source
       FROM unnest($4::text[], $5::text[], $6::text[], $7::text[], $8::text[])
         WITH ORDINALITY AS t (key, task, commit, session_id, source, n)
       ON CONFLICT (batch, key) DO UPDATE
       SET wanted_in = $2, position = excluded.position, task = excluded.task, is_collected = false`,
      [
        run.batchId,
        run.run,
        first,
        some.map(({ key }) => key),
        some.map(({ task }) => JSON.stringify({ ...task, prompt: redact(task.prompt) })),
        some.map(({ key }) => commits.get(key) ?? null),
        some.map(({ key }) => attemptSessionId(key, 1)),
        some.map(({ task }) => JSON.stringify([task.repo, task.ref])),
      ],
    )
  }
}
