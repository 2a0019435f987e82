import { ReinsError } from '../../kernel/errors.ts'
import { statePath } from '../../kernel/home.ts'
import { eventsOf } from '../../kernel/scope.ts'
import { environmentWithout } from '../../kernel/secrets.ts'
import type { ToolExecution } from '../../tools/tool.ts'
import { runCommand } from './command.ts'
import { Jobs, type Launch } from './jobs.ts'
import { liveOutput } from './live.ts'
import { CappedOutput } from '../../tools/output.ts'
import { describeEnding, isSuccess, withAdvice } from './report.ts'

export { Jobs }

/** Nobody is there to answer a pager, an editor or a password prompt, and `git status` must not write. */
export const UNATTENDED = {
  PAGER: 'cat',
  GIT_PAGER: 'cat',
  GIT_EDITOR: 'true',
  GIT_TERMINAL_PROMPT: '0',
  GIT_OPTIONAL_LOCKS: '0',
  NO_COLOR: '1',
  TERM: 'dumb',
}

export async function prepareLaunch(
  script: string,
  timeoutMs: number | undefined,
  home: string,
  exec: ToolExecution,
): Promise<Launch> {
  const { ctx, session } = exec.agent
  const secrets = ctx.llm.secrets()
  const confinement = await eventsOf(ctx).waterfall('tools/confine', exec, async () => undefined)
  exec.signal.throwIfAborted()
  const env = { ...environmentWithout(secrets), ...UNATTENDED, ...confinement?.env }
  return {
    command: { script, fence: confinement, cwd: session.cwd, env, timeoutMs },
    spillPlace: { folder: statePath(home, 'output', session.id), secrets },
    advice: confinement?.advice,
    neverStarted: confinement?.neverStarted,
  }
}

export async function runInForeground(
  prepare: () => Promise<Launch>,
  exec: ToolExecution,
  triesLeft = 3,
): Promise<string> {
  const { command, spillPlace, advice, neverStarted } = await prepare()
  const output = new CappedOutput(spillPlace)
  const show = liveOutput((text) => exec.showOutput(text), spillPlace.secrets)
  const onOutput = (bytes: Buffer): void => {
    output.add(bytes)
    show(bytes)
  }
  const ending = await runCommand({ ...command, signal: exec.signal, onOutput })
  const printed = output.finish()
  if (!isSuccess(ending) && triesLeft > 0 && neverStarted?.(printed))
    return runInForeground(prepare, exec, triesLeft - 1)
  const text = withAdvice(printed, ending, advice)
  if (isSuccess(ending)) return text || '[No output.]'
  const code = ending === 'cancelled' ? 'ABORTED' : ending === 'timeout' ? 'TIMEOUT' : 'COMMAND_FAILED'
  const limit = ending === 'timeout' ? ` of ${command.timeoutMs} ms` : ''
  throw new ReinsError(code, `the command ${describeEnding(ending)}${limit}.\n${text}`.trimEnd())
}
