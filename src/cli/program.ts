import { Command, InvalidArgumentError, Option } from 'commander'
import { version } from '../version.ts'
import { complain } from './exit.ts'
import type { RunFlags } from './run.ts'

const EFFORTS = ['none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max']

const RUN_HELP = `
Environment:
  DEEPSEEK_API_KEY  the key for deepseek/ models
  REINS_API_KEY     the key for a compatible/ server, if it needs one
  REINS_HOME        where sessions are kept (default: ~/.reins)

Exit codes:
  0      the work ran to its end
  1      it failed: the server, the network or the disk
  2      wrong usage or configuration
  3      the reply was cut off at the model's token limit
  4      a plugin stopped the turn
  128+n  signal n stopped it (130 for Ctrl-C)

Examples:
  reins run "fix the failing test"
  git diff | reins run "review this change"
  reins run --continue "now add a test for it"
  reins run -m compatible/qwen3 --base-url http://localhost:8080/v1 "explain src/"`

function positiveInteger(text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError('It must be a whole number from 1 up.')
  return Number(text)
}

/** The command line. Each command loads its own code only when it is chosen, and sets the exit code. */
export function createProgram(): Command {
  const program = new Command('reins')
    .description('A coding agent. Start with "reins demo", which needs no key.')
    .version(version)
    .exitOverride()
    .configureOutput({ outputError: (text) => complain(text.replace(/^error: /, '').trim()) })

  program
    .command('run')
    .summary('do a task in this folder')
    .description('Do a task in this folder. The answer goes to stdout, and progress to stderr.')
    .argument('[prompt...]', 'the task; piped stdin is appended to it')
    .option('-m, --model <provider/id>', 'deepseek/deepseek-flash (default), deepseek/deepseek-v4-pro or compatible/ID')
    .option('--base-url <url>', "the server's address, before /chat/completions")
    .option('--context-window <tokens>', "the size of the model's context", positiveInteger)
    .addOption(new Option('--effort <level>', 'how hard the model thinks').choices(EFFORTS))
    .addOption(new Option('-c, --continue', 'go on with the newest session of this folder').conflicts('resume'))
    .option('--resume <id>', 'go on with this session, in its own folder')
    .option('--json', 'print each event of the log as a line of JSON, and nothing else')
    .addHelpText('after', RUN_HELP)
    .action(async (words: string[], flags: RunFlags) => {
      process.exitCode = await (await import('./run.ts')).run(words, flags)
    })

  program
    .command('demo')
    .description('watch a scripted model fix a test; needs no key or network')
    .action(async () => {
      process.exitCode = await (await import('./demo.ts')).demo()
    })

  return program
}
