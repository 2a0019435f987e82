import type { Spend } from '../../core/llm/spend.ts'
import type { ModelChoice } from '../../protocol/client.ts'

/** What a task may say for itself, and a command's flags for all the tasks that don't. */
export interface TaskSettings extends ModelChoice {
  /** A command that makes the checkout ready. What it changes is left out of the patch. */
  readonly setup?: string
  /** A command that must pass before the agent may stop. */
  readonly until?: string
  /** How often `until` may fail in one turn. By default 20. */
  readonly untilTries?: number
  /** The budgets are for one attempt, with its subagents, however often it is killed. */
  readonly maxSteps?: number
  /** In US dollars. */
  readonly maxCost?: number
  readonly maxSeconds?: number
}

/** One line of a task file, checked. It is plain JSON. */
export interface BatchTask extends TaskSettings {
  /** It is safe as the name of a folder. */
  readonly id: string
  /** An absolute path, or a git URL. */
  readonly repo: string
  /** A branch, a tag or a commit. By default the repository's `HEAD`. */
  readonly ref?: string
  readonly prompt: string
}

/**
 * `succeeded`: the agent finished, and `until` passed if there is one. `failed`: `until` did not pass, or the agent
 * was cut off or blocked. `over-budget`: one of the task's budgets ran out. `cancelled`: a person stopped its turn.
 * `error`: the repository, `setup` or the model could not be used.
 */
export type AttemptOutcome = 'succeeded' | 'failed' | 'over-budget' | 'cancelled' | 'error'

/** How one attempt at a task ended. It is plain JSON. */
export interface AttemptResult {
  readonly outcome: AttemptOutcome
  /** Why it did not succeed. */
  readonly error?: { readonly code: string; readonly message: string }
  /** How the last run of `until` went. It is `none` without one, and `not-run` if the agent never got that far. */
  readonly check: 'passed' | 'failed' | 'not-run' | 'none'
  /** Absent if no session was started. */
  readonly sessionId?: string
  /** The commit that the patch applies to. */
  readonly commit?: string
  readonly filesChanged: number
  /** What the checkout had and the patch lacks: ignored files and folders, and filled submodules. The first 100. */
  readonly leftOut?: readonly string[]
  readonly steps: number
  /** Tokens and cost, with those of its subagents. */
  readonly spend: Spend
  /** How long it worked, without the time between a kill and the next run. */
  readonly seconds: number
  /** The end of what `setup` printed. The session's log has more. */
  readonly setupOutput?: string
}

/** How far an attempt is. The figures include those of earlier runs. */
export interface AttemptProgress {
  readonly phase: 'setup' | 'working' | 'checking'
  readonly steps: number
  readonly spend: Spend
}
