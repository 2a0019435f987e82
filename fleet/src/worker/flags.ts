import { type Command, InvalidArgumentError } from 'commander'

const between =
  (least: number, most: number, kind: 'number' | 'whole number' = 'number') =>
  (text: string): number => {
    const value = text.trim() === '' ? NaN : Number(text)
    if (value >= least && value <= most && (kind === 'number' || Number.isInteger(value))) return value
    throw new InvalidArgumentError(`It must be a ${kind} from ${least} to ${most}.`)
  }

/** Adds the flags that `runWorkerCommand` reads. */
export function withWorkerFlags(command: Command): Command {
  return command
    .option('--jobs <count>', 'the most sessions held at once (default: 16)', between(1, 1000, 'whole number'))
    .option('--heartbeat <seconds>', 'the silence after which a session is taken over (default: 10)', between(1, 3600))
    .option('--idle <seconds>', 'how long an idle session stays held (default: 30)', between(0, 86_400))
    .option('--grace <seconds>', 'how long SIGTERM waits for a step to end (default: 20)', between(0, 86_400))
    .option('--work-dir <folder>', 'where checkouts go (default: fleet/ in REINS_HOME)')
}
