import { type Context, Service } from '@deepseek-ai/cordis'
import { ReinsError } from '../../util/errors.ts'
import { createScope, eventsOf, type Scope, scopeOf } from '../scope/scope.ts'
import { stated, type Undo } from '../../util/values.ts'
import type { CallConfig } from '../llm/request.ts'
import { chosenConfig } from '../session/header.ts'
import { destination } from '../session/move.ts'
import type { Session } from '../session/session.ts'
import type { Agent, AgentFactory, AgentHandle } from './agent.ts'
import { parentOf, setParent } from './family.ts'
import { Inbox } from './inbox.ts'
import './events.ts'

declare module '@deepseek-ai/cordis' {
  interface Context {
    agents: AgentRegistry
  }
}

export interface CreateAgentOptions {
  /** Random by default. */
  readonly sessionId?: string
  /** The workspace; by default the current folder. */
  readonly cwd?: string
  readonly agentOptions: CallConfig
  /** Makes it a child: it is held to that agent's permissions and budgets, and its log names that agent. */
  readonly parent?: Agent
}

export interface ResumeAgentOptions {
  readonly resumeSessionId: string
  /** Overrides the options of the session's last request. With another model, none of those are inherited. */
  readonly agentOptions?: Partial<CallConfig>
  readonly parent?: Agent
  /** Moves the session to this folder for good. By default it stays where it was, or follows a parent that has moved. */
  readonly cwd?: string
  /** @internal Sees the session before any plugin does. If it throws, the session is let go. */
  readonly check?: (session: Session) => void
}

interface Driver {
  readonly ctx: Context
  readonly factory: AgentFactory
}

/** `ctx.agents`: creates, resumes, lists and disposes of agents. A driver runs their turns. */
export class AgentRegistry extends Service {
  static readonly inject = ['sessions', 'llm', 'tools', 'systemPrompt', 'commands']

  /** The registry's own context. In a method, `this.ctx` is the caller's. */
  private readonly ownContext: Context
  private readonly agents = new Map<string, Agent>()
  private readonly disposers = new Map<Agent, AgentHandle['dispose']>()
  private readonly drivers: Driver[] = []

  constructor(ctx: Context) {
    super(ctx, 'agents')
    this.ownContext = ctx
  }

  get(id: string): Agent | undefined {
    return this.agents.get(id)
  }

  list(): Agent[] {
    return [...this.agents.values()]
  }

  /** The agent that started this one, if one did. */
  parentOf(agent: Agent): Agent | undefined {
    return parentOf(agent)
  }

  /** @internal Parents come first in the map, and each disposes of its own children. */
  async disposeAll(): Promise<void> {
    for (const dispose of this.disposers.values()) await dispose({ keepInbox: true }).catch(() => {})
  }

  /**
   * Makes `factory` the driver of agents that start from now on. Unloading its plugin disposes of them.
   * A `fallback` gives way to every other driver, whichever loads first.
   */
  setFactory(factory: AgentFactory, { fallback = false } = {}): Undo {
    const driver = { ctx: this.ctx, factory }
    return this.ctx.effect(() => {
      this.drivers.splice(fallback ? 0 : this.drivers.length, 0, driver)
      return () => this.drivers.splice(this.drivers.indexOf(driver), 1)
    })
  }

  /**
   * Starts an agent on a new session. It lives until it is disposed of, or the calling plugin unloads.
   *
   * @example
   * const { agent, dispose } = await ctx.agents.create({ cwd, agentOptions: { provider: 'mine', model: 'small' } })
   * agent.followup(userMessage('Fix the failing test.'))
   * await agent.whenIdle()
   * await dispose()
   */
  create({ sessionId, cwd, agentOptions, parent }: CreateAgentOptions): Promise<AgentHandle> {
    return this.start('startup', agentOptions, parent, (ctx) => ctx.sessions.create(sessionId, cwd, parent?.id))
  }

  /**
   * Starts an agent on a stored session. Input that was left pending stays parked until the next wake.
   *
   * @example
   * const { agent } = await ctx.agents.resume({ resumeSessionId: id })
   * agent.wake()
   */
  resume({ resumeSessionId, agentOptions, parent }: ResumeAgentOptions): Promise<AgentHandle>
  /** With `cwd`, the session moves to that folder first. */
  resume(options: ResumeAgentOptions & { readonly cwd: string }): Promise<AgentHandle>
  resume({ resumeSessionId, agentOptions, parent, cwd, check }: ResumeAgentOptions): Promise<AgentHandle> {
    const folder = cwd ?? parent?.session.latest('session/moved')?.to
    return this.start('resume', agentOptions, parent, async (ctx) => {
      const to = folder === undefined ? undefined : destination(folder)
      const session = await ctx.sessions.open(resumeSessionId)
      try {
        if (to !== undefined) session.moveTo(to)
        check?.(session)
        return session
      } catch (error) {
        await session.close().catch(() => {})
        throw error
      }
    })
  }

  /** Lists and announces an agent that was made elsewhere. Its maker stays in charge of stopping it. */
  register(agent: Agent): Undo {
    return this.ctx.effect(() => this.announce(agent))
  }

  private announce(agent: Agent): () => void {
    if (this.agents.has(agent.id)) throw new ReinsError('DUPLICATE_NAME', `agent ${agent.id} is already registered`)
    const events = eventsOf(agent.ctx)
    this.agents.set(agent.id, agent)
    events.emit('agent/created', { agent })
    return () => {
      this.agents.delete(agent.id)
      events.emit('agent/disposed', { agent })
    }
  }

  private async start(
    source: 'startup' | 'resume',
    given: Partial<CallConfig> | undefined,
    parent: Agent | undefined,
    openSession: (ctx: Context) => Promise<Session>,
  ): Promise<AgentHandle> {
    const scope = await createScope(this.ownContext, parent && scopeOf(parent.ctx))
    let session: Session | undefined
    try {
      const driver = this.drivers.at(-1)
      if (!driver) throw new ReinsError('NO_DRIVER', 'no driver is loaded: use core, or call ctx.agents.setFactory()')
      session = await openSession(scope.ctx)
      const { ctx, events } = scope
      const inbox = new Inbox(session, events, () => agent)
      const options = optionsFor(session, given)
      const disposal = new AbortController()
      const parts = { id: session.id, options, session, inbox, ctx, events, disposal: disposal.signal }
      const agent: Agent = driver.factory(parts)
      if (parent) setParent(agent, parent)
      const dispose = this.manage(agent, scope, disposal, [this.ctx, driver.ctx])
      events.emit('agent/session-start', { agent, source })
      return { agent, dispose }
    } catch (error) {
      await Promise.allSettled([session?.close(), scope.dispose()])
      throw error
    }
  }

  /** Registers the agent, and returns its disposer, which also runs when any of its owners unloads. */
  private manage(agent: Agent, scope: Scope, disposal: AbortController, owners: Context[]): AgentHandle['dispose'] {
    for (const owner of owners) owner.fiber.assertActive()
    const unregister = this.announce(agent)
    const stop: AgentHandle['dispose'] = async (options) => {
      try {
        disposal.abort()
        agent.cancel({ kind: 'disposed' }, options)
        await agent.whenIdle()
        await scope.events.serial('agent/disposing', { agent }).catch((error: unknown) => scope.events.report(error))
      } finally {
        this.disposers.delete(agent)
        // This comes before the session closes, so that listeners are done with it when another process opens it.
        unregister()
        await agent.session.close().finally(async () => {
          await scope.dispose()
          for (const removeHook of unloadHooks.splice(0)) void removeHook()
        })
      }
    }
    let stopping: Promise<void> | undefined
    const dispose: AgentHandle['dispose'] = (options) => (stopping ??= stop(options))
    this.disposers.set(agent, dispose)
    // An owner that unloads keeps the inbox, since nobody chose to drop it. Removing the hooks, as `stop` does, runs
    // this too; the list is empty by then, so it doesn't dispose twice.
    const onUnload = (): unknown => unloadHooks.length > 0 && dispose({ keepInbox: true })
    const unloadHooks = owners.map((owner) => owner.effect(() => onUnload))
    // Both go in one effect, so that the scope outlives the agent even when this registry unloads.
    unloadHooks.push(this.ownContext.effect(() => [scope.dispose, onUnload]))
    return dispose
  }
}

function optionsFor({ requestHeader }: Session, given: Partial<CallConfig> = {}): CallConfig {
  const last = requestHeader && chosenConfig(requestHeader)
  const { provider = last?.provider ?? '', model = last?.model ?? '' } = given
  const inherited = provider === last?.provider && model === last.model ? last : {}
  return Object.freeze({ ...inherited, ...stated(given), provider, model })
}
