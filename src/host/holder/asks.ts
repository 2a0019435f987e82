import { randomUUID } from 'node:crypto'
import { type Agent, parentOf, type ToolExecution } from '../../core/index.ts'
import { isAboutHost } from '../../protocol/approvals.ts'
import type { AskAnswer, OpenAsk, Preview } from '../../protocol/client.ts'
import { ReinsError } from '../../util/errors.ts'
import { noSuchAsk } from './holder.ts'

interface Waiting {
  readonly ask: OpenAsk
  readonly exec: ToolExecution
  /** The ids of the session that asks, and of its ancestors. */
  readonly lineage: readonly string[]
  readonly settle: (answer?: AskAnswer) => void
}

const lineageOf = (agent: Agent | undefined): string[] => (agent ? [agent.id, ...lineageOf(parentOf(agent))] : [])

function describeCall({ agent, callId, name, arguments: args }: ToolExecution): Omit<OpenAsk, 'kind'> {
  const siblings = parentOf(agent)?.session.latest('subagent/list')?.children
  const subagent = siblings?.find(({ id }) => id === agent.id)?.title
  const call = { callId, tool: name, arguments: JSON.stringify(args ?? {}) }
  return { id: randomUUID(), sessionId: agent.id, ...call, ...(subagent !== undefined && { subagent }) }
}

/** The answer, with `redact` applied to the person's words in it. */
export function redactAnswer(answer: AskAnswer, redact: (text: string) => string): AskAnswer {
  if ('text' in answer) return { ...answer, text: redact(answer.text) }
  if (!('approval' in answer)) return answer
  const { approval } = answer
  const reason = approval.reason && { reason: redact(approval.reason) }
  const rules = approval.kind !== 'no' && approval.rules && { rules: approval.rules.map(redact) }
  return { ...answer, approval: { ...approval, ...reason, ...rules } }
}

/** The approvals and questions of an agent and its subagents. Each waits for any client's answer, or for a cancel. */
export class Asks {
  private readonly waiting = new Map<string, Waiting>()
  private readonly onChange: () => void

  constructor(onChange: () => void) {
    this.onChange = onChange
  }

  /** Until this is called, there is nobody to ask. */
  serve({ ctx }: Agent): void {
    ctx.on('agent/approval', async (exec, request) => {
      const preview: Preview = request.command
        ? { kind: 'command', command: request.command }
        : await (await import('./preview.ts')).previewOf(exec)
      const answer = await this.wait(exec, { ...describeCall(exec), kind: 'approval', request, preview })
      if (!answer) return { kind: 'no' }
      return 'approval' in answer ? answer.approval : undefined
    })
    ctx.on('agent/question', async (exec, question) => {
      const answer = await this.wait(exec, { ...describeCall(exec), kind: 'question', question })
      if (!answer) return ''
      return 'text' in answer ? answer.text : undefined
    })
  }

  /** The open approvals and questions of a session and of its subagents. */
  of(sessionId: string): OpenAsk[] {
    return [...this.waiting.values()].filter(({ lineage }) => lineage.includes(sessionId)).map(({ ask }) => ask)
  }

  answer(askId: string, answer: AskAnswer): void {
    const waiting = this.waiting.get(askId)
    if (!waiting) throw noSuchAsk()
    const field = waiting.ask.kind === 'approval' ? 'approval' : 'text'
    if (!(field in answer || 'nobody' in answer))
      throw new ReinsError('USAGE', `the answer to this ${waiting.ask.kind} needs "${field}"`)
    const { ask, exec } = waiting
    if (ask.kind === 'approval' && 'approval' in answer) {
      const problem = exec.agent.ctx.get('approval')?.check(exec, ask.request, answer.approval)
      if (problem) throw new ReinsError('BAD_RULE', problem)
    }
    waiting.settle(answer)
  }

  /** A job outlives a cancel, so its question would stay open once dismissed. It returns whether there was one. */
  refuseHosts(): boolean {
    const open = [...this.waiting.values()].filter(({ ask }) => ask.kind === 'approval' && isAboutHost(ask.request))
    for (const { settle } of open) settle()
    return open.length > 0
  }

  /** It gives undefined if the call is cancelled. */
  private wait(exec: ToolExecution, ask: OpenAsk): Promise<AskAnswer | undefined> {
    const { agent, signal } = exec
    if (signal.aborted) return Promise.resolve(undefined)
    return new Promise((resolve) => {
      const withdraw = (): void => settle()
      const settle = (answer?: AskAnswer): void => {
        signal.removeEventListener('abort', withdraw)
        this.waiting.delete(ask.id)
        if (answer?.endsTurn) exec.concludeTurn()
        resolve(answer)
        this.onChange()
      }
      signal.addEventListener('abort', withdraw)
      this.waiting.set(ask.id, { ask, exec, lineage: lineageOf(agent), settle })
      this.onChange()
    })
  }
}
