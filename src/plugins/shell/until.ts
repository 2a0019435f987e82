import { type Agent, type Context, parentOf, userMessage } from '../../core/index.ts'
import { messageOf, ReinsError } from '../../util/errors.ts'
import { redact } from '../../util/secrets.ts'
import { count } from '../../util/text.ts'
import { GivenCommand } from './given-command.ts'

export interface UntilConfig {
  readonly command: string
  /** How often in one turn the command may fail. */
  readonly tries?: number
  readonly timeoutSeconds?: number
  readonly home: string
}

const PLUGIN = 'until'
const TAIL_LENGTH = 8000
/** The notice of a check that passed. */
export const GOAL_IS_MET = 'the goal is met'

/** Keeps a turn going until a command passes. */
export const until = {
  name: PLUGIN,
  inject: ['llm', 'tools', 'approval', 'sandbox'],
  apply(ctx: Context, { command, tries = 20, timeoutSeconds = 600, home }: UntilConfig): void {
    const failures = new WeakMap<Agent, { readonly turn: number; readonly count: number }>()
    const check = new GivenCommand(ctx, { name: PLUGIN, command, timeoutSeconds, home })

    async function failureOf(agent: Agent, signal: AbortSignal): Promise<string | undefined> {
      const run = await check.prepare(agent, signal, "the goal can't be checked")
      try {
        await run()
        return undefined
      } catch (error) {
        signal.throwIfAborted()
        return redact(messageOf(error), ctx.llm.secrets())
      }
    }

    ctx.on('agent/turn-stopping', async ({ agent, turn, signal }) => {
      if (parentOf(agent) || agent.inbox.nextStep.length > 0) return
      const tell = (text: string): void => agent.session.append('plugin/notice', { plugin: PLUGIN, text })
      tell(`checking the goal: ${command}`)
      const failure = await failureOf(agent, signal)
      if (failure === undefined) return tell(GOAL_IS_MET)

      const last = failures.get(agent)
      const failed = (last?.turn === turn ? last.count : 0) + 1
      failures.set(agent, { turn, count: failed })
      const [verdict = '', ...lines] = failure.split('\n')
      if (verdict.endsWith(' 127.') && lines.length === 1)
        throw new ReinsError('USAGE', `the goal can't be checked: ${lines.join()}`)
      if (failed >= tries)
        throw new ReinsError('GOAL_NOT_MET', `the goal is not met after ${count(failed, 'check')}: ${verdict}`)
      tell(`not yet: ${verdict}`)
      const output = lines.join('\n')
      const tail = output.length > TAIL_LENGTH ? `…${output.slice(-TAIL_LENGTH)}` : output
      const text = `The user's goal is that \`${command}\` passes, and it does not yet: ${verdict}\n${tail}\n\nFix the cause, not the check.`
      agent.steer(userMessage(text, { kind: 'plugin', plugin: PLUGIN }))
    })
  },
}
