import { setTimeout as delay } from 'node:timers/promises'
import type { Context } from '@deepseek-ai/cordis'
import { type Agent, type Chunk, MODEL_NAME_SCHEMA, type ModelRequest, type Session } from '../../core/index.ts'
import { isTransient, waitAfter } from './backoff.ts'
import { PLUGIN, notify } from './notice.ts'
import { FallbackModel, returnToOwnModel } from './fallback.ts'
import { type Destination, type Throttle, Throttles } from './throttle.ts'

export interface RetryConfig {
  /** How long after the first failure to go on trying. */
  readonly patienceSeconds?: number
  /** The wait after the first failure. It doubles with each further one. */
  readonly firstWaitMs?: number
  /** `PROVIDER/ID` of a model that finishes the turn if the session's own keeps failing. */
  readonly fallback?: string
}

/** @internal */
export const RETRY_SCHEMA = {
  patienceSeconds: { type: 'number', minimum: 0, maximum: 604_800 },
  firstWaitMs: { type: 'number', minimum: 1 },
  fallback: MODEL_NAME_SCHEMA,
}

const OBSERVED = ['turn/start', 'turn/end', 'assistant/chunk', 'assistant/message', 'aside/reply'] as const
const FAILURES_BEFORE_FALLBACK = 3
const LONGEST_WAIT_BEFORE_FALLBACK_MS = 60_000
/** No wait helps with these, but another provider does. */
const NEEDS_ANOTHER_PROVIDER = new Set(['BALANCE', 'UNREACHABLE'])
/** A request that is refused this often while others get through is itself the trouble, as when it is too large. */
const MOST_REFUSALS_EXCUSED = 20
const SHORTEST_PAUSE_TOLD_MS = 500

/** A session's failures since its last reply. */
interface Streak {
  failures: number
  /** When its patience began. Time that it lost to other sessions moves this on. */
  since: number
  /** The throttle's count of accepted requests at its last refusal. */
  accepted?: number
}

function destinationOf({ requestContext }: Session, provider: string): Destination {
  return { provider, baseUrl: requestContext?.provider === provider ? requestContext.baseUrl : undefined }
}

const addressOf = ({ requestContext }: Session): string => requestContext?.baseUrl ?? requestContext?.provider ?? ''

/**
 * Tries a failed request again, for as long as that can help.
 *
 * @example
 * await ctx.plugin(retry, { patienceSeconds: 120, fallback: 'openai/gpt-5' })
 */
export const retry = {
  name: PLUGIN,
  inject: ['sessions'],
  apply(ctx: Context, { patienceSeconds = 900, firstWaitMs, fallback }: RetryConfig = {}): void {
    const fallbackModel = fallback === undefined ? undefined : new FallbackModel(ctx, fallback)
    const streaks = new WeakMap<Session, Streak>()
    const throttles = new Throttles()
    /** The servers that have answered at least once, and whose address is therefore right. */
    const answered = new Set<string>()

    ctx.sessions.observe(OBSERVED, (session, event) => {
      const isReply = event.type === 'assistant/message' || (event.type === 'aside/reply' && !event.data.failure)
      if (isReply || event.type === 'turn/start' || event.type === 'turn/end') streaks.delete(session)
      if (isReply || (event.type === 'assistant/chunk' && event.data.chunk.type === 'block-start')) {
        answered.add(addressOf(session))
      }
    })

    // Each maintenance job, like each turn, starts with all its patience.
    ctx.on('agent/maintenance', ({ agent }) => void streaks.delete(agent.session))

    async function waitForTurn(agent: Agent, throttle: Throttle, { provider, signal }: ModelRequest): Promise<void> {
      const { session } = agent
      const { pauseMs } = throttle
      const longestMs = Math.min(patienceSeconds * 1000, fallbackModel ? LONGEST_WAIT_BEFORE_FALLBACK_MS : Infinity)
      // It would not wait this long for a refusal of its own, so it asks, and then falls back or gives up.
      if (pauseMs > longestMs || !throttle.mustWait(session.id)) return
      if (pauseMs >= SHORTEST_PAUSE_TOLD_MS)
        notify(agent, `${provider} is limiting the rate of requests, so this one waits ${Math.ceil(pauseMs / 1000)} s`)
      const [streak, start] = [streaks.get(session), Date.now()]
      await throttle.admit(session.id, streak !== undefined, signal)
      if (streak) streak.since += Date.now() - start
    }

    async function* throttled(
      agent: Agent,
      throttle: Throttle,
      request: ModelRequest,
      send: () => AsyncIterable<Chunk>,
    ): AsyncIterable<Chunk> {
      await waitForTurn(agent, throttle, request)
      let isAccepted = false
      for await (const chunk of send()) {
        if (!isAccepted && chunk.type === 'block-start') {
          isAccepted = true
          throttle.noteAccepted()
        }
        yield chunk
      }
    }

    ctx.on('llm/stream', (request, next) => {
      const agent = throttles.isEmpty ? undefined : ctx.get('agents')?.get(request.sessionId)
      const throttle = agent && throttles.find(destinationOf(agent.session, request.provider))
      return throttle ? throttled(agent, throttle, request, next) : next()
    })

    ctx.on('agent/request-error', async ({ agent, turn, step, provider, failure, signal }, next) => {
      const decision = await next()
      if (decision) return decision
      // The provider has changed the request, as by leaving out a field that was refused, so there is no need to wait.
      if (failure.code === 'REQUEST_ADJUSTED') {
        notify(agent, failure.message)
        return { kind: 'retry' }
      }
      const { session } = agent
      if (failure.status !== undefined) answered.add(addressOf(session))
      const streak: Streak = streaks.get(session) ?? { failures: 0, since: Date.now() }
      streaks.set(session, streak)
      const failures = ++streak.failures
      if (failure.code === 'RATE_LIMIT') {
        const throttle = throttles.findOrAdd(destinationOf(session, provider))
        throttle.noteRefusal(session.id, failure, firstWaitMs)
        // The provider works, and other sessions have had the quota.
        const wasCrowdedOut = throttle.accepted > (streak.accepted ?? Infinity)
        if (wasCrowdedOut && failures <= MOST_REFUSALS_EXCUSED) streak.since = Date.now()
        streak.accepted = throttle.accepted
      }

      const isWorthRetrying = isTransient(failure, failures, answered.has(addressOf(session)))
      const waitMs = waitAfter(failure, failures, firstWaitMs)
      const hasTime = Date.now() + waitMs <= streak.since + patienceSeconds * 1000
      const isStuck = failures === FAILURES_BEFORE_FALLBACK || waitMs > LONGEST_WAIT_BEFORE_FALLBACK_MS || !hasTime
      const wantsFallback = isWorthRetrying ? isStuck : NEEDS_ANOTHER_PROVIDER.has(failure.code)
      const hasSwitched =
        (wantsFallback && (await fallbackModel?.takeOver(agent, failure))) ||
        (!isWorthRetrying && (await returnToOwnModel(ctx, agent, failure)))
      if (hasSwitched) {
        streaks.delete(session)
        return { kind: 'retry' }
      }
      if (!isWorthRetrying) return undefined
      if (!hasTime) {
        const wait = `${Math.ceil(waitMs / 1000)} s`
        notify(
          agent,
          `the next try would come in ${wait}, which is past the ${patienceSeconds} s that reins keeps trying for`,
        )
        streaks.delete(session)
        return undefined
      }
      session.append('request/retry', { turn, step, failures, waitMs, failure })
      await delay(waitMs, undefined, { signal })
      return { kind: 'retry' }
    })
  },
}
