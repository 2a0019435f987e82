import { type Context, Service } from '@deepseek-ai/cordis'
import type { Agent } from '../agent/agent.ts'
import { ScopedRegistry } from '../kernel/scoped-registry.ts'
import type { Awaitable, Undo } from '../kernel/values.ts'

declare module '@deepseek-ai/cordis' {
  interface Context {
    commands: CommandService
  }
}

export interface Command {
  /** Without the slash. */
  readonly name: string
  readonly description: string
  /** What may follow the name, such as `[focus]`. */
  readonly hint?: string
  /** What it returns is shown to the person. To reach the model, it sends the agent a message. */
  run(text: string, agent: Agent): Awaitable<string | undefined | void>
}

/** `ctx.commands`: what a person can do by typing `/name`, in any front end. */
export class CommandService extends Service {
  private readonly registry = new ScopedRegistry('command', (commands: Command[]) => commands)

  constructor(ctx: Context) {
    super(ctx, 'commands')
  }

  register(command: Command): Undo {
    return this.registry.add(this.ctx, command)
  }

  /** The commands of this context, sorted by name. */
  list(): readonly Command[] {
    return this.registry.view(this.ctx)
  }

  /** Runs the command that `line` starts with. If there is none it returns undefined: `/usr/bin` starts a prompt. */
  run(agent: Agent, line: string): Promise<string> | undefined {
    const [, name, text = ''] = /^\/(\S+)\s*([^]*)$/.exec(line.trim()) ?? []
    const command = this.registry.view(agent.ctx).find((known) => known.name === name)
    const output = async (found: Command): Promise<string> => (await found.run(text, agent)) ?? ''
    return command && output(command)
  }
}
