// The flags that several commands share.
import { type Command, InvalidArgumentError, Option } from 'commander'
import { EFFORTS, MODES } from '../../protocol/display.ts'

export const ID_HELP = "the session's id, or the start of it"
export const JSON_FLAG = ['--json', 'print JSON, one value a line'] as const

export const collect = (value: string, values: string[] = []): string[] => [...values, value]

export function positiveInteger(text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError('It must be a whole number from 1 up.')
  return Number(text)
}

export function positiveAmount(text: string): number {
  if (!/^\d*\.?\d+$/.test(text) || Number(text) === 0)
    throw new InvalidArgumentError('It must be a number above 0, such as 2.50.')
  return Number(text)
}

/** The flags that change which plugins load, and their settings. */
export function withRowFlags(command: Command): Command {
  return command
    .option('--profile <name>', 'the set of plugins: default, minimal, chat or your own')
    .option('--plugin <path>', 'load a plugin from a file or a package; can be repeated', collect)
    .option('--set <row.key=value>', 'change a setting; can be repeated', collect)
}

export function withModelAndPermissionFlags(command: Command): Command {
  return command
    .option('-m, --model <provider/id>', 'the model (default: deepseek/deepseek-flash)')
    .option('--base-url <url>', "the server's address, before /chat/completions")
    .option('--context-window <tokens>', "the size of the model's context", positiveInteger)
    .addOption(new Option('--effort <level>', 'how hard the model thinks').choices(EFFORTS))
    .option('--images', 'the model takes images')
    .addOption(new Option('--mode <mode>', 'what the agent may do (default: workspace)').choices(MODES))
    .option('--allow <rule>', 'allow what matches; can be repeated', collect)
    .option('--ask <rule>', 'ask before what matches', collect)
    .option('--deny <rule>', 'refuse what matches, in any mode', collect)
}

/** The flags of every command that runs an agent. */
export function withAgentFlags(command: Command): Command {
  return withModelAndPermissionFlags(withRowFlags(command))
    .option('--max-steps <count>', 'stop before making more model requests than this', positiveInteger)
    .option('--max-cost <usd>', 'stop once this run has cost so much', positiveAmount)
}

export const worktreeOption = (): Option =>
  new Option('--worktree [name]', 'work in a git worktree: a new one, or the one of this name').conflicts('resume')

export function withSessionFlags(command: Command): Command {
  return withAgentFlags(command)
    .addOption(new Option('-c, --continue', 'go on with the newest session of this folder').conflicts('resume'))
    .option('--resume <id>', 'go on with this session, in its own folder')
}
