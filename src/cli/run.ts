import type { Context } from '@deepseek-ai/cordis'
import type { Agent } from '../agent/agent.ts'
import { boot, launch, type ModelChoice, type SessionChoice } from '../app/launch.ts'
import { messageOf, ReinsError } from '../kernel/errors.ts'
import { userMessage } from '../llm/message.ts'
import type { TurnEndReason } from '../session/events.ts'
import { complain, EXIT, fail } from './exit.ts'
import { readPrompt } from './input.ts'
import { Progress } from './progress.ts'
import { Interruption } from './signals.ts'

export interface RunFlags extends ModelChoice {
  readonly continue?: boolean
  readonly resume?: string
  readonly json?: boolean
}

export interface Task {
  readonly prompt: string
  readonly session: SessionChoice
  readonly model: ModelChoice
  readonly json?: boolean
  readonly home?: string
}

/** `reins run`. It returns the exit code. */
export async function run(words: readonly string[], flags: RunFlags): Promise<number> {
  const prompt = await readPrompt(words)
  if (!prompt) throw new ReinsError('USAGE', 'no prompt. Try: reins run "fix the failing test"')
  const session = flags.resume === undefined ? { cwd: process.cwd(), newest: flags.continue } : { id: flags.resume }
  return runTask({ prompt, session, model: flags, json: flags.json })
}

export async function runTask(task: Task): Promise<number> {
  const ctx = await boot(task.home)
  ctx.logger.exporter({ export: ({ args }) => complain(args.map(messageOf).join(' ')) })
  if (task.json) printEvents(ctx)
  const { agent, dispose } = await launch(ctx, task.session, task.model)

  const progress = task.json ? undefined : new Progress()
  progress?.note(introduce(agent))
  let ending: TurnEndReason | undefined
  agent.ctx.on('session/event', (_session, event) => {
    progress?.show(event)
    if (event.type === 'turn/end') ending = event.data.reason
  })
  const interruption = new Interruption(() => agent.cancel({ kind: 'user' }, { keepInbox: true }))

  agent.followup(userMessage(task.prompt))
  await agent.whenIdle()
  progress?.finish(ending?.kind === 'completed' || ending?.kind === 'max-tokens')
  await dispose({ keepInbox: true })
  const exitCode = conclude(ending, agent.id)
  return interruption.exitCode ?? exitCode
}

function introduce({ id, options, session }: Agent): string {
  const elsewhere = session.cwd === process.cwd() ? '' : `, in ${session.cwd}`
  return `session ${id}, ${options.provider}/${options.model}${elsewhere}`
}

function printEvents(ctx: Context): void {
  ctx.on(
    'session/event',
    ({ id }, event) => void process.stdout.write(`${JSON.stringify({ ...event, sessionId: id })}\n`),
  )
}

function conclude(ending: TurnEndReason | undefined, id: string): number {
  const resume = `Go on with: reins run --resume ${id} "…"`
  switch (ending?.kind) {
    case 'completed':
      return EXIT.done
    case 'error':
      return fail(ending.error)
    case 'max-tokens':
      complain(`the model's reply was cut off at its token limit. ${resume}`)
      return EXIT.cutOff
    case 'blocked':
      complain('a plugin stopped the turn.')
      return EXIT.blocked
    default:
      complain(`cancelled. ${resume}`)
      return EXIT.failed
  }
}
