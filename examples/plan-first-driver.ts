// A driver to use in place of the default loop. Each turn has two phases: the model first writes a plan, with no
// tools on offer, and then carries it out, one call at a time. It uses only the public API.
import {
  type Agent,
  type AgentParts,
  type CancelCause,
  type Context,
  type Message,
  Reply,
  type TurnEndReason,
  userMessage,
} from 'reins'

const SOURCE = { kind: 'plugin', plugin: 'plan-first' } as const

class PlanFirstAgent implements Agent {
  readonly id: string
  readonly options: Agent['options']
  readonly session: Agent['session']
  readonly inbox: Agent['inbox']
  readonly ctx: Context
  status: Agent['status'] = 'idle'
  private readonly parts: AgentParts
  private controller = new AbortController()
  /** All work is chained on this, so no two pieces of it overlap. */
  private queue: Promise<unknown> = Promise.resolve()

  constructor(parts: AgentParts) {
    this.id = parts.id
    this.options = parts.options
    this.session = parts.session
    this.inbox = parts.inbox
    this.ctx = parts.ctx
    this.parts = parts
  }

  send(message: Message, target: 'next-turn' | 'next-step', wakeup: boolean): void {
    this.inbox.append(target, message)
    if (wakeup) this.wake()
  }

  wake(): void {
    if (!this.parts.disposal.aborted) void this.enqueue((signal) => this.runTurn(signal))
  }

  followup(message: Message): void {
    this.send(message, 'next-turn', true)
  }

  steer(message: Message): void {
    this.send(message, 'next-step', true)
  }

  inject(message: Message): void {
    this.send(message, 'next-step', false)
  }

  cancel(cause: CancelCause, { keepInbox = false } = {}): void {
    if (!keepInbox) this.inbox.clear()
    this.controller.abort(cause)
    this.controller = new AbortController()
  }

  runMaintenance<T>(job: (signal: AbortSignal) => T | Promise<T>): Promise<T> {
    if (this.status !== 'idle') throw new Error('the agent is busy')
    return this.enqueue(job)
  }

  async whenIdle(): Promise<void> {
    for (let awaited; awaited !== this.queue;) await (awaited = this.queue)
  }

  private enqueue<T>(job: (signal: AbortSignal) => T | Promise<T>): Promise<T> {
    const { signal } = this.controller
    const done = this.queue.then(() => job(signal))
    this.queue = done.catch(() => {})
    return done
  }

  private async runTurn(signal: AbortSignal): Promise<void> {
    if (signal.aborted || !this.inbox.hasPending) return
    const turn = this.session.lastTurn + 1
    let reason: TurnEndReason = { kind: 'completed' }
    this.setStatus('running')
    this.session.append('turn/start', { turn })
    try {
      const task = [...this.inbox.claim(turn, true), userMessage('Write a short plan. Do nothing yet.', SOURCE)]
      await this.runStep(turn, 1, task, signal)
      let input = [userMessage('Now carry out your plan.', SOURCE)]
      for (let step = 2; await this.runStep(turn, step, input, signal); step++) input = this.inbox.claim(turn, false)
    } catch (error) {
      reason = signal.aborted
        ? { kind: 'aborted', reason: signal.reason as CancelCause }
        : { kind: 'error', error: { message: String(error), code: 'UNKNOWN' } }
    }
    this.session.append('turn/end', { turn, reason })
    this.setStatus('idle')
  }

  /** Returns whether the model called tools, and so has more to say. */
  private async runStep(turn: number, step: number, input: Message[], signal: AbortSignal): Promise<boolean> {
    const { session, ctx } = this
    signal.throwIfAborted()
    session.append('step/start', { turn, step })
    try {
      for (const message of input) session.append('user/message', message)
      const { config } = await ctx.llm.prepareCall(this.options)
      const prefix = { system: ctx.systemPrompt.assemble(this).system, tools: step === 1 ? [] : ctx.tools.schemas() }
      // What the model sees must be in the log, and the header changes with each phase.
      const reason = session.requestHeader ? 'change' : 'initial'
      if (step <= 2) session.append('request/header', { header: { config, ...prefix }, reason })
      await session.flush()

      const reply = new Reply(config)
      const request = { ...config, ...prefix, messages: session.deriveMessages(), sessionId: session.id, signal }
      for await (const chunk of ctx.llm.stream(request)) reply.push(chunk)
      if ('failure' in reply.finish) throw new Error(reply.finish.failure.message)
      const message = reply.message()
      session.append('assistant/message', { turn, step, message })

      const calls = message.content.filter((block) => block.type === 'tool-call')
      for (const call of calls) await ctx.tools.execute(call, { agent: this, turn, step, signal })
      return calls.length > 0
    } finally {
      session.append('step/end', { turn, step })
    }
  }

  private setStatus(status: Agent['status']): void {
    this.status = status
    this.parts.events.emit('agent/status', { agent: this, status })
  }
}

export const planFirstDriver = {
  name: 'plan-first-driver',
  inject: ['agents'],
  apply(ctx: Context): void {
    ctx.agents.setFactory((parts) => new PlanFirstAgent(parts))
  },
}
