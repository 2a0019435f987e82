import type { Context } from '@deepseek-ai/cordis'
import type { Agent } from '../../agent/agent.ts'
import { ReinsError } from '../../kernel/errors.ts'
import { defaultHome } from '../../kernel/home.ts'
import { type Mode, MODE_ADVICE, MODES, STANDING_ADVICE } from './modes.ts'
import { presentPlanTool } from './plan.ts'
import { readRuleFile } from './rule-file.ts'
import { parseRule, type RuleSet } from './rules.ts'
import { stateOf, updateState } from './state.ts'
import type { Warden } from './warden.ts'

export interface PermissionConfig {
  /** By default `workspace`; a resumed session keeps `plan` and `ask`, but never `full`. */
  readonly mode?: Mode
  /** These add to the rules in `permissions.json` of `home`. */
  readonly allow?: readonly string[]
  readonly ask?: readonly string[]
  readonly deny?: readonly string[]
  readonly home?: string
}

/** Modes, rules, approvals and the sandbox, for every tool call. */
export const permissions = {
  name: 'permissions',
  inject: ['tools', 'systemPrompt', 'approval'],
  apply(ctx: Context, { mode, allow = [], ask = [], deny = [], home = defaultHome() }: PermissionConfig = {}): void {
    if (mode !== undefined && !MODES.includes(mode))
      throw new ReinsError('BAD_RULE', `the mode must be one of ${MODES.join(', ')}`)
    const { approval } = ctx
    const rulesFor = (cwd: string): RuleSet => {
      const file = readRuleFile(home)
      return {
        deny: [...deny, ...(file.deny ?? [])].map(parseRule),
        granted: [...allow, ...(file.always?.[cwd] ?? [])].map(parseRule),
        ask: [...ask, ...(file.ask ?? [])].map(parseRule),
        allow: (file.allow ?? []).map(parseRule),
      }
    }
    // Once now, so that a mistake in a rule stops the start and not the first call.
    rulesFor('')

    const wardens = new WeakMap<Agent, Warden>()
    const wardenOf = async (agent: Agent): Promise<Warden> => {
      const warden =
        wardens.get(agent) ??
        new (await import('./warden.ts')).Warden(agent, home, rulesFor(agent.session.cwd), approval)
      wardens.set(agent, warden)
      return warden
    }

    ctx.on('agent/created', ({ agent: { session } }) => {
      const last = stateOf(session).mode
      const next = mode ?? (last === 'full' ? 'workspace' : last)
      if (next !== last) updateState(session, { mode: next })
    })
    ctx.on('tools/pre-execute', async (exec, next) => (await wardenOf(exec.agent)).decide(exec, next), {
      prepend: true,
    })
    ctx.on('tools/confine', async (exec) => (await wardenOf(exec.agent)).confine(exec))
    ctx.on('tools/conceal', (exec) => (path) => wardens.get(exec.agent)?.conceals(exec, path) ?? true)
    ctx.on('tools/private-host', ({ agent }, host) => wardens.get(agent)?.namesHost(host) ?? false)

    ctx.tools.register(presentPlanTool(approval))
    ctx.systemPrompt.section({ name: 'permissions', text: STANDING_ADVICE })
    ctx.systemPrompt.context({ name: 'mode', text: ({ session }) => MODE_ADVICE[stateOf(session).mode] })
  },
}
