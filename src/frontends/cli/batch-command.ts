// All of a batch command but its scheduler, which is where one machine and a fleet differ.
import { join, resolve } from 'node:path'
import { type Batch, BatchRun } from '../../host/batch/batch.ts'
import { RESULTS_FILE, SUMMARY_FILE, writeWhole } from '../../host/batch/output-folder.ts'
import { readTaskFile } from '../../host/batch/task-file.ts'
import type { BatchTask } from '../../host/batch/types.ts'
import { codeOf, messageOf, ReinsError } from '../../util/errors.ts'
import { realPath } from '../../util/paths.ts'
import { count, dollars } from '../../util/text.ts'
import { stated } from '../../util/values.ts'
import { choiceOf } from './flags.ts'
import { complain, EXIT } from './output/exit.ts'
import { printJson, say } from './output/print.ts'
import { flushOutput, stdout } from './output/streams.ts'
import { Interruption } from './signals.ts'
import { type BatchFlags, DEFAULT_JOBS } from './batch-options.ts'
import { BatchProgress } from './output/batch-progress.ts'
import { summaryLines, tallyOf } from './output/batch-summary.ts'

const MAX_WARNINGS_SHOWN = 100

/**
 * Checks a task file, has `schedule` run the tasks that the output folder lacks, and reports on all. It handles the
 * process's signals and output, and returns the exit code. `schedule` is not called if nothing is left to run. It should
 * resolve once it has finished every task, or soon after the batch's signal aborts or its budget is spent.
 */
export async function runBatchCommand(
  file: string,
  flags: BatchFlags,
  schedule: (batch: Batch, note: (text: string) => void) => Promise<void>,
): Promise<number> {
  const exitCode = await runBatch(file, flags, async (run, note) =>
    run.tasks.length > 0 ? schedule(run, note) : undefined,
  )
  await flushOutput()
  return exitCode
}

/** @internal The same for the local scheduler, which also uses the output folder and tidies it. */
export async function runBatch(
  file: string,
  flags: BatchFlags,
  schedule: (run: BatchRun, note: (text: string) => void) => Promise<void>,
): Promise<number> {
  const warnings = new Map<string, string>()
  const tasks = await readTasks(file, flags, (text, { id }) => warnings.set(id, text))
  if (!tasks) return EXIT.usage
  const stopping = new AbortController()
  const progress = new BatchProgress(tasks.length)
  const { out, jobs = DEFAULT_JOBS, attempts = 1, budget, retryFailed } = flags
  const run = await BatchRun.open(tasks, {
    out,
    jobs,
    attempts,
    budget,
    retryFailed,
    signal: stopping.signal,
    onStatus: (id, status) => progress.showStatus(id, status),
    onResult: (result) => progress.showResult(result),
  })
  try {
    const interruption = new Interruption(() => {
      progress.note('Stopping. Press Ctrl-C again to leave at once.')
      stopping.abort()
    })
    // The repository of a task that has finished may well be gone.
    const due = run.tasks.flatMap(({ task }) => warnings.get(task.id) ?? [])
    for (const text of due.slice(0, MAX_WARNINGS_SHOWN)) progress.note(`Warning: ${file}, ${text}`)
    if (due.length > MAX_WARNINGS_SHOWN) progress.note(`Warning: and ${due.length - MAX_WARNINGS_SHOWN} more`)
    progress.start(run)
    await schedule(run, (text) => progress.note(text))
      .catch((error: unknown) => {
        if (!stopping.signal.aborted) throw error
      })
      .finally(() => progress.stop())
    const exitCode = await report(run, flags)
    return interruption.exitCode ?? exitCode
  } finally {
    run.close()
  }
}

/** Undefined if the file has mistakes, which it prints. */
async function readTasks(
  file: string,
  flags: BatchFlags,
  onWarning: (text: string, task: BatchTask) => void,
): Promise<readonly BatchTask[] | undefined> {
  const { out, setup, until, untilTries, maxSteps, maxCost, maxSeconds } = flags
  if (out === '') throw new ReinsError('USAGE', '--out needs the name of a folder')
  if ([RESULTS_FILE, SUMMARY_FILE].some((name) => realPath(resolve(out, name)) === realPath(resolve(file))))
    throw new ReinsError('USAGE', `the batch's output would replace ${file}. Rename it, or give another --out`)
  try {
    return await readTaskFile(
      file,
      stated({ ...choiceOf(flags), setup, until, untilTries, maxSteps, maxCost, maxSeconds }),
      onWarning,
    )
  } catch (error) {
    if (codeOf(error) !== 'BAD_TASKS') throw error
    const [first = '', ...rest] = messageOf(error).split('\n')
    complain(first)
    for (const line of rest) say(line)
    return undefined
  }
}

/** Writes and prints the summary, and returns the exit code. */
async function report(run: BatchRun, { json, out }: BatchFlags): Promise<number> {
  const tally = tallyOf(run.results())
  const table = (): Iterable<string> => summaryLines(() => run.results(), tally)
  try {
    await run.folder.writeResults(run.results())
    await writeWhole(join(run.folder.path, SUMMARY_FILE), table())
  } finally {
    // Even if the disk is full.
    if (json) for (const result of run.results()) printJson(result)
    else for (const line of table()) stdout.write(line)
  }

  const unfinished = tally.get('unfinished') ?? 0
  const isOutOfMoney = unfinished > 0 && run.isOverBudget
  say(`The patches and results are in ${out}.`)
  if (isOutOfMoney)
    complain(`${dollars(run.spent)} is spent, and the budget is ${dollars(run.budget ?? 0)}. Raise --budget to go on.`)
  else if (unfinished > 0) say(`Run the same command to go on with ${count(unfinished, 'unfinished task')}.`)
  else if (tally.size > 1) say('Add --retry-failed to start over those that did not succeed.')
  if (isOutOfMoney) return EXIT.blocked
  return tally.size > 1 ? EXIT.failed : EXIT.done
}
