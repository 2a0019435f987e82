import type { Context } from '@deepseek-ai/cordis'
import { ReinsError } from '../../kernel/errors.ts'
import { environmentWithout } from '../../kernel/secrets.ts'
import { defineTool } from '../../tools/tool.ts'
import type { Outcome } from './command.ts'

const DEFAULT_TIMEOUT_MS = 120_000
const MAX_TIMEOUT_MS = 3_600_000
/** Linux takes 128 KiB in one argument. */
const MAX_COMMAND_BYTES = 120 * 1024

/** Nobody is there to answer a pager, an editor or a password prompt. */
const UNATTENDED = {
  PAGER: 'cat',
  GIT_PAGER: 'cat',
  GIT_EDITOR: 'true',
  GIT_TERMINAL_PROMPT: '0',
  NO_COLOR: '1',
  TERM: 'dumb',
}

function report({ output, ending }: Outcome, timeoutMs: number): string {
  const failure = (code: string, what: string): Error =>
    new ReinsError(code, `the command ${what}.\n${output}`.trimEnd())
  if (ending === 'cancelled') throw failure('ABORTED', 'was cancelled')
  if (ending === 'timeout') throw failure('TIMEOUT', `was stopped at its timeout of ${timeoutMs} ms`)
  if ('signal' in ending) throw failure('COMMAND_FAILED', `was killed by ${ending.signal}`)
  if (ending.code !== 0) throw failure('COMMAND_FAILED', `exited with code ${ending.code}`)
  return output.trimEnd() || '[No output.]'
}

const bash = defineTool({
  name: 'bash',
  description:
    'Run a command in a new bash shell in the workspace, and get its output. It has no input and no terminal. Whatever it leaves running is stopped.',
  parameters: {
    type: 'object',
    properties: {
      command: { type: 'string', minLength: 1 },
      timeout: {
        type: 'integer',
        minimum: 1,
        maximum: MAX_TIMEOUT_MS,
        description: `Milliseconds; default ${DEFAULT_TIMEOUT_MS}`,
      },
    },
    required: ['command'],
  },
  async execute({ command, timeout = DEFAULT_TIMEOUT_MS }, { agent, signal }) {
    if (Buffer.byteLength(command) > MAX_COMMAND_BYTES) {
      throw new ReinsError('TOO_LARGE', 'the command is over 120 KiB. Write it to a file, and run that.')
    }
    const { runCommand } = await import('./command.ts')
    const env = { ...environmentWithout(agent.ctx.llm.secrets()), ...UNATTENDED }
    return report(
      await runCommand({ script: command, cwd: agent.session.cwd, env, timeoutMs: timeout, signal }),
      timeout,
    )
  },
})

export const shell = {
  name: 'shell',
  inject: ['tools'],
  apply(ctx: Context): void {
    ctx.tools.register(bash)
  },
}
