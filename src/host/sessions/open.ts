// Takes a session's lease and puts a `SessionHost` around its agent.
import { existsSync, realpathSync } from 'node:fs'
import type { Context } from '@deepseek-ai/cordis'
import { type AgentHandle, callConfigOf, type Mode, resolveModel, type SessionEvent } from '../../core/index.ts'
import { mergeSelection } from '../../core/llm/selection.ts'
import { selectionOf } from '../../core/models/selected.ts'
import { newSessionId } from '../../core/session/ids.ts'
import type { ModelChoice } from '../../protocol/client.ts'
import { ReinsError } from '../../util/errors.ts'
import { announceHost } from '../holder/registry.ts'
import { type HostOptions, SessionHost } from '../holder/session-host.ts'
import { changeOf } from '../holder/settings.ts'
import type { Runtime } from '../runtime/runtime.ts'
import type { OpenOptions } from './types.ts'

export interface Opening extends OpenOptions {
  /** Absent for a new session. */
  readonly id?: string
  /** The id that a new session is to have. */
  readonly newId?: string
  /** The folder that a stored session is to move to. */
  readonly movesTo?: string
  readonly worktree?: boolean | string
  /** Given the mode that a stored session had, the one that it is to have. By default the row `permissions` decides. */
  readonly modeAfter?: (last: Mode) => Mode | undefined
}

/** Starts an agent on a new session, having checked that its model can be called. */
export async function createAgent(
  ctx: Context,
  cwd: string,
  choice: ModelChoice = {},
  id?: string,
): Promise<AgentHandle> {
  const { models } = ctx
  const change = changeOf(choice)
  const { provider = models.default.provider, model = models.default.model } = change
  const selection = mergeSelection({ ...models.default, provider, model }, change)
  // First, so that a mistake leaves no empty session for `--continue` to find.
  await models.check(selection)
  const handle = await ctx.agents.create({ sessionId: id, cwd, agentOptions: callConfigOf(selection) })
  return finish(handle, () => models.select(handle.agent, selection))
}

async function resumeAgent(
  ctx: Context,
  id: string,
  folder: string,
  { choice = {}, movesTo }: Opening,
): Promise<AgentHandle> {
  const change = changeOf(choice)
  const { provider, model, reasoningEffort } = change
  const handle = await ctx.agents.resume({
    resumeSessionId: id,
    agentOptions: { provider, model, reasoningEffort },
    cwd: movesTo,
    // Finding a move any earlier would take a read of the whole log, on every resume.
    check(session) {
      const { cwd } = session
      if (session.latest('session/moved') && existsSync(cwd) && realpathSync(cwd) !== folder)
        throw Object.assign(new ReinsError('SESSION_MOVED', `session ${id} has moved to ${cwd}`), { cwd })
    },
  })
  const { agent } = handle
  return finish(handle, async () => {
    const { cwd } = agent.session
    if (!existsSync(cwd)) throw new ReinsError('NO_WORKSPACE', `the session's folder, ${cwd}, no longer exists`)
    const last = selectionOf(agent.session) ?? (provider && model ? { provider, model } : undefined)
    if (!last) throw new ReinsError('NO_MODEL', 'this session was stopped before it had logged its model')
    await ctx.models.select(agent, resolveModel(agent, change, last))
  })
}

/** Lets the session go again if `step` fails. */
async function finish(handle: AgentHandle, step: () => Promise<unknown>): Promise<AgentHandle> {
  try {
    await step()
    return handle
  } catch (error) {
    await handle.dispose({ keepInbox: true })
    throw error
  }
}

/** Opens a new or a stored session in a runtime. If that fails, the session is let go again. */
export async function openSession(
  { ctx, composition }: Runtime,
  opening: Opening,
  options: Pick<HostOptions, 'home' | 'canAsk' | 'waitsForSubagents'>,
): Promise<SessionHost> {
  if (!ctx.get('models') || !ctx.get('agents'))
    throw new ReinsError('BAD_CONFIG', 'no agent can start with the row models or agents turned off')
  const { id = opening.newId ?? newSessionId(), modeAfter, outputSchema, mcpServers: servers = {} } = opening
  const answering = outputSchema === undefined ? undefined : await import('../../plugins/output-schema/index.ts')
  const schema = await answering?.readSchema(outputSchema ?? '')

  const events: SessionEvent[] = []
  let host: SessionHost | undefined
  let announce!: (host: SessionHost | undefined) => void
  const announced = new Promise<SessionHost | undefined>((resolve) => (announce = resolve))
  let lastMode: Mode = 'workspace'
  const listeners = [
    ctx.on('session/event', (session, event) => void (session.id === id && events.push(event))),
    // Before and after the row `permissions` gives the session its mode.
    ctx.on(
      'agent/created',
      ({ agent }) => {
        if (agent.id !== id) return
        announceHost(agent, announced)
        lastMode = agent.session.latest('permissions/state')?.mode ?? lastMode
      },
      { prepend: true },
    ),
    ctx.on('agent/created', ({ agent }) => {
      const mode = agent.id === id ? modeAfter?.(lastMode) : undefined
      if (mode) ctx.get('approval')?.setMode(agent, mode)
    }),
  ]
  try {
    const isNew = opening.id === undefined
    const handle = await (isNew
      ? createAgent(ctx, composition.cwd, opening.choice, id)
      : resumeAgent(ctx, id, composition.cwd, opening))
    const { agent } = handle
    let title = ''
    await finish(handle, async () => {
      if (answering && schema) await agent.ctx.plugin(answering.outputSchema, { schema })
      if (Object.keys(servers).length > 0) {
        const { home, cwd, rows } = composition
        const { mcp } = await import('../../plugins/mcp/index.ts')
        await agent.ctx.plugin(mcp, { ...rows.find((row) => row.id === 'mcp')?.settings, servers, home, cwd })
      }
      await opening.prepare?.(agent)
      if (opening.movesTo !== undefined) await agent.session.flush()
      if (!isNew) title = (await ctx.sessions.store.info(id))?.title ?? ''
    })
    const opened = new SessionHost(handle, { ...options, opening: events, title, runsTurns: true })
    await finish(handle, () => opened.finishRewind())
    return (host = opened)
  } finally {
    for (const stopListening of listeners) stopListening()
    announce(host)
  }
}
