import { Command, Option } from 'commander'
import { MODES } from '../plugins/permissions/modes.ts'
import { EFFORTS } from '../llm/efforts.ts'
import { version } from '../version.ts'
import { lazily, positiveAmount, positiveInteger } from './arguments.ts'
import { complain } from './exit.ts'
import { addSessionCommands } from './sessions/commands.ts'

const RUN_HELP = `
Modes:
  plan       only reads, and ends with a plan to approve
  ask        asks before each change, and each command that is not read-only
  workspace  changes this folder freely; commands run in a sandbox with no network
  full       anything, with no sandbox

Rules:
  TOOL  bash(npm test)  unsandboxed(npm install)  read(.env)  write(docs/**)  web_fetch(nodejs.org)

Providers:
  deepseek  anthropic  openai  gemini  openrouter   with a key, such as DEEPSEEK_API_KEY
  ollama  llama.cpp  vllm                           on this machine, or at --base-url
  compatible                                        any chat-completions server at --base-url

Files, in REINS_HOME (default: ~/.reins):
  config.yaml  the default model, your own providers, prices and limits
  credentials  NAME=key lines, for keys that are not in the environment

Exit codes:
  0      the work ran to its end
  1      it failed: the server, the network or the disk
  2      wrong usage or configuration
  3      the reply was cut off at the model's token limit
  4      it was stopped by a limit, by a hook, or for repeating its calls
  5      it was cancelled with "reins cancel"
  6      the model gave no answer that fits --output-schema
  128+n  signal n stopped it (130 for Ctrl-C)

Examples:
  reins run "fix the failing test"
  git diff | reins run "review this change"
  reins run --continue "now add a test for it"
  reins run --continue /compact
  reins run -m ollama/qwen3 "explain src/"`

const collect = (rule: string, rules: string[] = []): string[] => [...rules, rule]

function withRowFlags(command: Command): Command {
  return command
    .option('--profile <name>', 'the set of plugins: default, minimal, chat or your own')
    .option('--plugin <path>', 'load a plugin from a file or a package; can be repeated', collect)
    .option('--set <row.key=value>', 'change a setting; can be repeated', collect)
}

/** What every front end takes. */
function withAgentFlags(command: Command): Command {
  return withRowFlags(command)
    .option('-m, --model <provider/id>', 'the model (default: deepseek/deepseek-flash)')
    .option('--base-url <url>', "the server's address, before /chat/completions")
    .option('--context-window <tokens>', "the size of the model's context", positiveInteger)
    .addOption(new Option('--effort <level>', 'how hard the model thinks').choices(EFFORTS))
    .option('--images', 'the model takes images')
    .addOption(new Option('--mode <mode>', 'what the agent may do (default: workspace)').choices(MODES))
    .option('--allow <rule>', 'allow what matches; can be repeated', collect)
    .option('--ask <rule>', 'ask before what matches', collect)
    .option('--deny <rule>', 'refuse what matches, in any mode', collect)
    .option('--max-steps <count>', 'stop before making more model requests than this', positiveInteger)
    .option('--max-cost <usd>', 'stop once this run has cost so much', positiveAmount)
}

function withSessionFlags(command: Command): Command {
  return withAgentFlags(command)
    .addOption(new Option('-c, --continue', 'go on with the newest session of this folder').conflicts('resume'))
    .option('--resume <id>', 'go on with this session, in its own folder')
}

/** The command line. */
export function createProgram(): Command {
  const program = new Command('reins')
    .description('A coding agent. Start it with "reins", or watch "reins demo", which needs no key.')
    .version(version)
    .exitOverride()
    .configureOutput({ outputError: (text) => complain(text.replace(/^error: /, '').trim()) })

  withSessionFlags(program.command('chat', { isDefault: true }))
    .description('work with the agent in this terminal; "reins" alone does this')
    .argument('[prompt...]', 'the first prompt')
    .action(
      lazily(
        () => import('./chat.ts'),
        ({ chat }) => chat,
      ),
    )

  withSessionFlags(program.command('run'))
    .summary('do a task in this folder')
    .description('Do a task in this folder. The answer goes to stdout, and progress to stderr.')
    .argument('[prompt...]', 'the task; piped stdin is appended. With none, a resumed session carries on')
    .option('--output-schema <file>', 'answer with JSON that fits this JSON Schema')
    .option('--until <command>', 'keep the turn going until this command passes')
    .option('--json', 'print each event of the log as a line of JSON, and nothing else')
    .addHelpText('after', RUN_HELP)
    .action(
      lazily(
        () => import('./run.ts'),
        ({ run }) => run,
      ),
    )

  withAgentFlags(program.command('acp'))
    .description('serve an editor, such as Zed, through the Agent Client Protocol')
    .action(
      lazily(
        () => import('./acp.ts'),
        ({ acp }) => acp,
      ),
    )

  withAgentFlags(program.command('web'))
    .description('work with the agent in a browser, and serve the HTTP API')
    .option('--port <number>', 'the port on 127.0.0.1 (default: 7346, or a free one)')
    .option('--no-open', "don't open the browser")
    .option('--idle <seconds>', 'let go of a session that has been idle for so long (default: 60)', positiveAmount)
    .action(
      lazily(
        () => import('./web.ts'),
        ({ web }) => web,
      ),
    )

  program
    .command('send')
    .description('send a message to a session, running or not')
    .argument('<id>', "the session's id, or the start of it")
    .argument('[text...]', 'the message, which gets a turn of its own; by default, stdin')
    .addOption(new Option('--steer', "join the current turn's next step instead").conflicts('inject'))
    .option('--inject', 'join the next step, but start no turn for it')
    .action(
      lazily(
        () => import('./send.ts'),
        ({ send }) => send,
      ),
    )

  program
    .command('cancel')
    .description("cancel a running session's turn")
    .argument('<id>', "the session's id, or the start of it")
    .action(
      lazily(
        () => import('./send.ts'),
        ({ cancel }) => cancel,
      ),
    )

  addSessionCommands(program)

  withRowFlags(program.command('config'))
    .description('show the plugins and settings that apply here, and where each comes from')
    .option('--json', 'print each row as a line of JSON')
    .action(
      lazily(
        () => import('./config.ts'),
        ({ config }) => config,
      ),
    )

  withRowFlags(program.command('doctor'))
    .description('check keys, the sandbox, git and the configuration')
    .action(
      lazily(
        () => import('./doctor.ts'),
        ({ doctor }) => doctor,
      ),
    )

  program
    .command('trust')
    .description("let this project's plugins, hooks, MCP servers and settings apply")
    .option('-y, --yes', "don't ask first")
    .option('--revoke', 'take the trust back')
    .action(
      lazily(
        () => import('./config.ts'),
        ({ trust }) => trust,
      ),
    )

  program
    .command('demo')
    .description('watch a scripted model fix a test; needs no key or network')
    .action(
      lazily(
        () => import('./demo.ts'),
        ({ demo }) => demo,
      ),
    )

  return program
}
