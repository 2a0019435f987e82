// The flags of `reins batch` and `reins-fleet batch`.
import type { Command } from 'commander'
import type { TaskSettings } from '../../host/batch/types.ts'
import type { Mode } from '../../protocol/display.ts'
import { positiveAmount, positiveInteger, withModelAndPermissionFlags } from './options.ts'

export const DEFAULT_JOBS = 4

/** The values of the flags that `addBatchFlags` adds. */
export interface BatchFlags extends TaskSettings {
  readonly out: string
  readonly jobs?: number
  readonly attempts?: number
  readonly budget?: number
  readonly retryFailed?: boolean
  readonly unattended?: boolean
  readonly json?: boolean
  readonly mode?: Mode
  readonly allow?: readonly string[]
  readonly ask?: readonly string[]
  readonly deny?: readonly string[]
}

/** Adds the flags to a `Command` of the package commander, whose types reins doesn't publish. */
export function addBatchFlags<Target extends { requiredOption(flags: string): unknown }>(target: Target): Target {
  const command = (target as unknown as Command)
    .requiredOption('--out <dir>', 'the folder for patches and results; give it again to go on')
    .option('-j, --jobs <count>', `how many tasks work at once (default: ${DEFAULT_JOBS})`, positiveInteger)
    .option('--attempts <count>', 'try a task afresh, up to so many times, until it succeeds', positiveInteger)
    .option('--budget <usd>', 'stop once the whole batch has cost so much, over all its runs', positiveAmount)
    .option('--retry-failed', 'start over the tasks that finished without success')
    .option('--unattended', 'refuse whatever needs approval, instead of waiting for an answer')
    .option('--json', 'print each result as a line of JSON, instead of the table')
    .option('--setup <command>', 'the setup of each task that has none')
    .option('--until <command>', 'the check of each task that has none')
    .option('--until-tries <count>', 'end an attempt after so many failed checks (default: 20)', positiveInteger)
  withModelAndPermissionFlags(command)
    .option('--max-steps <count>', 'stop an attempt after so many model requests', positiveInteger)
    .option('--max-cost <usd>', 'stop an attempt once it has cost so much', positiveAmount)
    .option('--max-seconds <seconds>', 'stop an attempt once it has worked so long', positiveInteger)
  return target
}

export const BATCH_HELP = `
Each line of the file is a task:
  {"id": "api", "repo": "../api", "prompt": "Move to ESM", "setup": "npm ci", "until": "npm test"}
It may also have ref, model, maxSteps, maxCost and maxSeconds, which come before the flags.

Exit codes:
  0      every task succeeded
  1      some did not
  2      wrong usage, or a mistake in the file; nothing ran
  4      --budget was spent before every task had finished
  128+n  signal n stopped it (130 for Ctrl-C)`
