import { existsSync } from 'node:fs'
import type { Context } from '@deepseek-ai/cordis'
import type { AgentHandle } from '../agent/agent.ts'
import { ReinsError } from '../kernel/errors.ts'
import type { CallConfig } from '../llm/request.ts'
import { compatible } from '../providers/compatible.ts'
import { deepseek } from '../providers/deepseek.ts'
import type { RequestContext } from '../session/events.ts'

/** What a person can choose about the model. On a resumed session, whatever is left out stays as it was. */
export interface ModelChoice {
  /** `PROVIDER/ID`. */
  readonly model?: string
  readonly baseUrl?: string
  readonly contextWindow?: number
  readonly effort?: string
  readonly images?: boolean
}

export type SessionChoice = { readonly cwd: string; readonly newest?: boolean } | { readonly id: string }

const DEFAULT_MODEL = { provider: 'deepseek', model: 'deepseek-flash' }

/** Starts an agent, having checked that its model can be called. */
export async function launch(ctx: Context, session: SessionChoice, choice: ModelChoice): Promise<AgentHandle> {
  const named = choice.model === undefined ? undefined : parseModel(choice.model)
  const reasoningEffort = choice.effort
  if ('cwd' in session && !session.newest) {
    const agentOptions = { ...(named ?? DEFAULT_MODEL), reasoningEffort }
    // First, so that a mistake leaves no empty session for `--continue` to find.
    await connect(ctx, agentOptions, choice)
    return ctx.agents.create({ cwd: session.cwd, agentOptions })
  }

  const resumeSessionId = 'id' in session ? session.id : await newestIn(ctx, session.cwd)
  const handle = await ctx.agents.resume({ resumeSessionId, agentOptions: { ...named, reasoningEffort } })
  try {
    const {
      options,
      session: { cwd, requestContext },
    } = handle.agent
    if (!existsSync(cwd)) throw new ReinsError('NO_WORKSPACE', `the session's folder, ${cwd}, no longer exists`)
    if (!options.model) throw new ReinsError('NO_MODEL', 'this session was stopped before it had logged its model')
    await connect(ctx, options, choice, requestContext)
    return handle
  } catch (error) {
    await handle.dispose({ keepInbox: true })
    throw error
  }
}

function parseModel(name: string): CallConfig {
  const [, provider, model] = /^([^/]+)\/(.+)$/.exec(name) ?? []
  if (provider && model) return { provider, model }
  throw new ReinsError('NO_MODEL', `the model "${name}" is not of the form PROVIDER/ID`)
}

async function newestIn(ctx: Context, cwd: string): Promise<string> {
  const id = await ctx.sessions.newest(cwd)
  if (id === undefined) throw new ReinsError('NOTHING_TO_CONTINUE', `there is no session to continue in ${cwd}`)
  return id
}

/** Loads every provider, so that all their keys are kept from tools. The address applies to the chosen one alone. */
async function connect(ctx: Context, config: CallConfig, choice: ModelChoice, last?: RequestContext): Promise<void> {
  const sameProvider = last?.provider === config.provider ? last : undefined
  const sameModel = sameProvider?.model === config.model ? sameProvider : undefined
  const settings = {
    baseUrl: choice.baseUrl ?? sameProvider?.baseUrl,
    contextWindow: choice.contextWindow ?? sameModel?.contextWindow,
    images: choice.images ?? sameModel?.images,
  }
  for (const provider of [deepseek, compatible]) {
    await ctx.plugin(provider, provider.name === config.provider ? settings : {})
  }
  await ctx.llm.prepareCall(config)
}
