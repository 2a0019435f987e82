import { type Agent, type Context, type ToolExecution, unloggedCall } from '../../core/index.ts'
import { ReinsError } from '../../util/errors.ts'
import { prepareLaunch, runInForeground } from './execute.ts'

interface GivenCommandOptions {
  readonly name: string
  readonly command: string
  readonly timeoutSeconds: number
  readonly home: string
}

/**
 * A command that the person gave in advance, such as that of `--until`. What it runs was written by the agent or by the
 * repository's authors, so it gets the same sandbox as the agent's own. `ctx` needs `tools`, `approval` and `sandbox`.
 */
export class GivenCommand {
  private readonly ctx: Context
  private readonly options: GivenCommandOptions
  private readonly calls = new WeakSet<ToolExecution>()

  constructor(ctx: Context, options: GivenCommandOptions) {
    this.ctx = ctx
    this.options = options
    // The person gave this command, so it needs no approval unless one of their rules says so.
    ctx.on('tools/pre-execute', async (exec, next) => {
      const decision = await next()
      return this.calls.has(exec) && decision.kind === 'allow' ? { kind: 'allow', isApproved: true } : decision
    })
  }

  /**
   * Rejects with `refusal` and the reason if the command may not run. Otherwise it gives a function that runs it, and
   * returns its output or throws with that.
   */
  async prepare(agent: Agent, signal: AbortSignal, refusal: string): Promise<() => Promise<string>> {
    const { sandbox, tools, approval } = this.ctx
    const { name, command, timeoutSeconds, home } = this.options
    const access = [{ kind: 'command', command, usesSandbox: true }] as const
    const exec = unloggedCall({ callId: name, name: 'bash', arguments: { command }, access, agent, signal })
    this.calls.add(exec)
    // Inside the sandbox the person's word is approval enough. Without one, the rules and plan mode have a say.
    const confinement = approval.modeOf(agent) === 'plan' ? undefined : await sandbox.confine(exec, command)
    if (confinement) await confinement.finish?.('', 0)
    else {
      const decision = await tools.authorize(exec)
      if (decision.kind === 'deny') throw new ReinsError('USAGE', `${refusal}: ${decision.reason}`)
    }
    return () =>
      runInForeground(() => prepareLaunch({ home, sandbox, tools }, exec, command, timeoutSeconds * 1000), exec, {
        logsColours: false,
      })
  }
}
