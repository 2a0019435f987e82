// What a batch reports of each task.
import { createHash } from 'node:crypto'
import { addSpend, NO_SPEND, type Spend } from '../../core/llm/spend.ts'
import type { AttemptOutcome, AttemptResult, BatchTask } from './types.ts'

interface Figures {
  readonly steps: number
  /** `input` includes `cached`. */
  readonly tokens: { readonly input: number; readonly cached: number; readonly output: number }
  /** In US dollars, of the requests whose cost is known. */
  readonly cost: number
  readonly unpricedRequests: number
  readonly seconds: number
}

/** A task's `result.json`, and its line of `results.jsonl`. The figures cover all of its attempts; the rest is the last's. */
export interface TaskResult extends Figures {
  readonly id: string
  /** `unfinished` is only ever in the summary: the task goes on in the next run. */
  readonly outcome: AttemptOutcome | 'unfinished'
  readonly error?: AttemptResult['error']
  readonly check: AttemptResult['check']
  readonly sessionId?: string
  readonly model?: string
  readonly commit?: string
  readonly filesChanged: number
  readonly leftOut?: AttemptResult['leftOut']
  /** The end of what `setup` printed. */
  readonly setupOutput?: string
  readonly attempts: readonly (Figures & Pick<AttemptResult, 'outcome' | 'check' | 'sessionId'>)[]
  /** Tells whether the task has changed since. */
  readonly fingerprint: string
}

/** Budgets and the server's address are left out, so that they can change between runs without repeating any work. */
export function fingerprintOf({ repo, ref, prompt, setup, until, model, effort }: BatchTask): string {
  const text = JSON.stringify([repo, ref, prompt, setup, until, model, effort])
  return createHash('sha256').update(text).digest('hex').slice(0, 16)
}

function figuresOf(parts: readonly { steps: number; spend: Spend; seconds?: number }[]): Figures {
  const spend = parts.reduce((total, part) => addSpend(total, part.spend), NO_SPEND)
  return {
    steps: parts.reduce((total, { steps }) => total + steps, 0),
    tokens: { input: spend.promptTokens, cached: spend.cacheReadTokens, output: spend.outputTokens },
    cost: spend.cost,
    unpricedRequests: spend.unpriced,
    seconds: Math.round(parts.reduce((total, { seconds = 0 }) => total + seconds, 0) * 1000) / 1000,
  }
}

export function resultOf(task: BatchTask, attempts: readonly AttemptResult[]): TaskResult {
  const last = attempts.at(-1)
  return {
    id: task.id,
    outcome: last?.outcome ?? 'unfinished',
    error: last?.error,
    check: last?.check ?? (task.until ? 'not-run' : 'none'),
    sessionId: last?.sessionId,
    model: task.model,
    commit: last?.commit,
    filesChanged: last?.filesChanged ?? 0,
    leftOut: last?.leftOut,
    setupOutput: last?.setupOutput,
    ...figuresOf(attempts),
    attempts: attempts.map((one) => ({
      outcome: one.outcome,
      check: one.check,
      sessionId: one.sessionId,
      ...figuresOf([one]),
    })),
    fingerprint: fingerprintOf(task),
  }
}

/** The row of a task that has no result yet. `latest` is how far it got in this run. */
export function unfinishedResult(
  task: BatchTask,
  latest?: { readonly sessionId?: string; readonly steps: number; readonly spend: Spend },
): TaskResult {
  return { ...resultOf(task, []), sessionId: latest?.sessionId, ...figuresOf(latest ? [latest] : []) }
}
