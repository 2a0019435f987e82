import { type Context, Service } from '@deepseek-ai/cordis'
import type { Agent } from '../agent/agent.ts'
import { rootOf } from '../agent/family.ts'
import { unlessCancelled } from '../../util/cancel.ts'
import { userMessage } from '../llm/message.ts'
import { eventsOf } from '../scope/scope.ts'
import { ReinsError } from '../../util/errors.ts'
import { suggestion } from '../../util/nearest.ts'
import { type Mode, MODES } from './modes.ts'
import { SerialQueue } from '../../util/serial.ts'
import { type Awaitable, stated } from '../../util/values.ts'
import { hasStarted } from '../tools/run.ts'
import type { ToolExecution } from '../tools/tool.ts'

export interface ApprovalRequest {
  /** A call to allow, or a plan to carry out. */
  readonly kind: 'call' | 'plan'
  /** Why a person is needed. */
  readonly reason: string
  /** The rules that `session` and `always` would grant. Without any, those answers count as `once`. */
  readonly rules: readonly string[]
  /** Wider rules to offer in their place, such as a command's prefix. An answer takes them by naming them in `rules`. */
  readonly suggested?: readonly string[]
  /** Other rules, each of which would settle it alone, such as `network(registries)`. */
  readonly alternatives?: readonly string[]
  /** The `host:port` that a running command waits to connect to. */
  readonly host?: string
  /** That command. */
  readonly command?: string
}

export type Approval =
  | {
      readonly kind: 'once' | 'session' | 'always'
      /** What `session` or `always` grants instead of the request's `rules`: its suggestion, or the person's edit. */
      readonly rules?: readonly string[]
      /** Where `always` holds. By default, in this project. */
      readonly scope?: 'project' | 'everywhere'
      /** A remark. The model gets it as a message from the person, after the call's result. */
      readonly reason?: string
    }
  | { readonly kind: 'no'; readonly reason?: string }

export interface Question {
  readonly question: string
  readonly options?: readonly string[]
}

export interface PermissionState {
  readonly mode: Mode
  /** The rules that a person has granted for this session. */
  readonly granted: readonly string[]
  /** The mode that an approved plan leads back to, if that is not `workspace`. */
  readonly afterPlan?: Mode
}

/** A permission rule that is in force. */
export interface ListedRule {
  readonly list: 'deny' | 'ask' | 'allow'
  readonly rule: string
  /** Where it comes from, for a person to read. */
  readonly source: string
  /** Whether `/permissions remove` can remove it. */
  readonly isRemovable: boolean
}

declare module '@deepseek-ai/cordis' {
  interface Context {
    approval: ApprovalService
  }
  interface Events {
    /** Waterfall: a front end answers for the person. If none does, there is nobody to ask. */
    'agent/approval'(
      exec: ToolExecution,
      request: ApprovalRequest,
      next: () => Promise<Approval | undefined>,
    ): Awaitable<Approval | undefined>
    /** Waterfall: why the rules that a person chose can't answer this request. */
    'approval/check'(
      exec: ToolExecution,
      request: ApprovalRequest,
      rules: readonly string[],
      next: () => string | undefined,
    ): string | undefined
    /** Waterfall: the rules in force for an agent. */
    'approval/rules'(agent: Agent, next: () => readonly ListedRule[]): readonly ListedRule[]
    /** Waterfall: a front end answers a question from the model. */
    'agent/question'(
      exec: ToolExecution,
      question: Question,
      next: () => Promise<string | undefined>,
    ): Awaitable<string | undefined>
  }
}

declare module '../session/events.ts' {
  interface SessionEvents {
    /** The whole state, whenever any of it changes. */
    'permissions/state': PermissionState
    /** `hasStarted` is there if a tool asks about its call while it runs, and so may have had effects already. */
    'approval/asked': ApprovalRequest & { readonly callId: string; readonly hasStarted?: true }
    'approval/answered': {
      readonly callId: string
      readonly answer: Approval['kind'] | 'nobody' | 'cancelled'
      readonly reason?: string
      readonly rules?: readonly string[]
      readonly scope?: 'project' | 'everywhere'
    }
  }
}

/** `ctx.approval`: puts decisions to the person, through whichever front end is there, and keeps the mode that they chose. */
export class ApprovalService extends Service {
  /** @internal For `holdService`. */
  readonly self = { instance: this }
  private readonly queues = new WeakMap<Agent, SerialQueue>()

  constructor(ctx: Context) {
    super(ctx, 'approval')
    ctx.on('tools/ask', async (exec, reason = 'a plugin wants this call approved') => {
      const approval = await this.request(exec, { kind: 'call', reason, rules: [] })
      return isGranted(approval)
        ? { kind: 'allow' }
        : { kind: 'deny', reason: `${reason}, and ${describeRefusal(approval)}.` }
    })
  }

  /**
   * Asks the person to approve something. It returns undefined if there is nobody to ask, and throws if the turn is
   * cancelled meanwhile.
   *
   * @example
   * const approval = await ctx.approval.request(exec, { kind: 'call', reason: 'this deploys the site', rules: [] })
   * if (!isGranted(approval)) throw new Error(`nothing was deployed, as ${describeRefusal(approval)}`)
   */
  async request(exec: ToolExecution, request: ApprovalRequest): Promise<Approval | undefined> {
    const { agent, callId, signal } = exec
    const isRunning = hasStarted(exec) || request.command !== undefined
    const started = request.kind === 'call' && isRunning && ({ hasStarted: true } as const)
    agent.session.append('approval/asked', { callId, ...request, ...started })
    let approval: Approval | undefined
    try {
      approval = await this.oneAtATime(exec, () =>
        eventsOf(agent.ctx).waterfall('agent/approval', exec, request, async () => undefined),
      )
      const problem = approval && this.check(exec, request, approval)
      if (problem) approval = { kind: 'no', reason: problem }
      if (isGranted(approval) && approval?.reason?.trim()) agent.inject(userMessage(approval.reason))
      return approval
    } finally {
      const reason = approval?.kind === 'no' && approval.reason && { reason: approval.reason }
      agent.session.append('approval/answered', {
        callId,
        answer: approval?.kind ?? (signal.aborted ? 'cancelled' : 'nobody'),
        ...reason,
        ...(approval?.kind !== 'no' && stated({ rules: approval?.rules, scope: approval?.scope })),
      })
    }
  }

  /**
   * Why an answer's own rules can't be taken, if they can't. A front end checks before it answers, so that the person
   * can correct them: `request` counts such an answer as a no.
   */
  check(exec: ToolExecution, request: ApprovalRequest, approval: Approval): string | undefined {
    if (approval.kind === 'no' || approval.kind === 'once' || !approval.rules) return undefined
    if (request.rules.length === 0) return approval.rules.length > 0 ? 'no rule can settle this question' : undefined
    return eventsOf(exec.agent.ctx).waterfall('approval/check', exec, request, approval.rules, () => undefined)
  }

  /** The rules in force for an agent, in order of rank. */
  rulesOf(agent: Agent): readonly ListedRule[] {
    return eventsOf(agent.ctx).waterfall('approval/rules', agent, () => [])
  }

  /**
   * Puts a question to the person. It returns undefined if there is nobody to ask.
   *
   * @example
   * const region = await ctx.approval.ask(exec, { question: 'Which region?', options: ['eu', 'us'] })
   */
  ask(exec: ToolExecution, question: Question): Promise<string | undefined> {
    return this.oneAtATime(exec, () =>
      eventsOf(exec.agent.ctx).waterfall('agent/question', exec, question, async () => undefined),
    )
  }

  /** The permission mode. A subagent has the present mode of the agent that the person started. */
  modeOf(agent: Agent): Mode {
    return rootOf(agent).session.latest('permissions/state')?.mode ?? 'workspace'
  }

  /**
   * Switches the permission mode of an agent and its subagents, from their next call on. It throws at an unknown name.
   *
   * @example
   * ctx.approval.setMode(agent, 'plan')
   */
  setMode(agent: Agent, name: string): Mode {
    const mode = MODES.find((known) => known === name)
    if (!mode) throw new ReinsError('USAGE', `there is no mode "${name}". ${suggestion(name, MODES)}`)
    const { session } = rootOf(agent)
    const granted = session.latest('permissions/state')?.granted ?? []
    const last = this.modeOf(agent)
    const afterPlan = mode === 'plan' && last === 'ask' && { afterPlan: last }
    if (mode !== last) session.append('permissions/state', { mode, granted, ...afterPlan })
    return mode
  }

  /** An agent and its subagents share one person, who gets one request at a time. */
  private oneAtATime<T>({ agent, signal }: ToolExecution, ask: () => Awaitable<T>): Promise<T> {
    const root = rootOf(agent)
    const queue = this.queues.get(root) ?? new SerialQueue()
    this.queues.set(root, queue)
    const asking = queue.run(() => {
      signal.throwIfAborted()
      return unlessCancelled(ask(), signal)
    })
    return unlessCancelled(asking, signal)
  }
}

/** Whether the person said yes, for however long. */
export const isGranted = (approval: Approval | undefined): boolean =>
  ['once', 'session', 'always'].includes(approval?.kind ?? '')

/** Why something was not approved, as a clause for the model. */
export function describeRefusal(approval: Approval | undefined): string {
  if (!approval) return 'there is nobody to ask'
  return `the user said no${approval.kind === 'no' && approval.reason ? `: ${approval.reason}` : ''}`
}
