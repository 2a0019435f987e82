import { setTimeout as delay } from 'node:timers/promises'
import type { Context } from '@deepseek-ai/cordis'
import type { Agent } from '../../agent/agent.ts'
import { parentOf } from '../../agent/family.ts'
import { messageOf } from '../../kernel/errors.ts'
import type { Failure } from '../../llm/chunk.ts'
import { changed, MODEL_NAME, modelName, parseModel, selectionOf } from '../../providers/selection.ts'
import type { StepPosition } from '../../session/events.ts'
import type { Session } from '../../session/session.ts'
import { canPass, waitAfter } from './backoff.ts'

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
  fallback: MODEL_NAME,
}

declare module '../../session/events.ts' {
  interface SessionEvents {
    /** A request failed for the `failures`th time in a row, and goes again after `waitMs`. */
    'request/retry': StepPosition & { readonly failures: number; readonly waitMs: number; readonly failure: Failure }
  }
}

const PLUGIN = 'retry'
const FAILURES_BEFORE_FALLBACK = 3
const LONGEST_WAIT_BEFORE_FALLBACK_MS = 60_000
/** No wait helps with these, but another provider does. */
const ONLY_ELSEWHERE = new Set(['BALANCE', 'UNREACHABLE'])

const addressOf = ({ requestContext }: Session): string => requestContext?.baseUrl ?? requestContext?.provider ?? ''

/** Tries a failed request again, for as long as that can help. */
export const retry = {
  name: PLUGIN,
  apply(ctx: Context, { patienceSeconds = 900, firstWaitMs, fallback }: RetryConfig = {}): void {
    const standIn = fallback === undefined ? undefined : parseModel(fallback)
    const streaks = new WeakMap<Session, { failures: number; readonly since: number }>()
    /** The last turn in which the fallback was tried: it gets one chance a turn. */
    const fellBackIn = new WeakMap<Session, number>()
    const answered = new Set<string>()
    const tell = ({ session }: Agent, text: string): void => session.append('plugin/notice', { plugin: PLUGIN, text })

    ctx.on('session/event', (session, event) => {
      const isReply = event.type === 'assistant/message' || (event.type === 'aside/reply' && !event.data.failure)
      if (isReply || event.type === 'turn/start' || event.type === 'turn/end') streaks.delete(session)
      if (isReply || (event.type === 'assistant/chunk' && event.data.chunk.type === 'block-start')) {
        answered.add(addressOf(session))
      }
    })

    // Now, and not in the middle of the outage that it is meant for.
    ctx.on('agent/session-start', ({ agent }) => {
      const problem = standIn && !parentOf(agent) && ctx.get('models')?.problemWith(standIn.provider)
      if (problem) ctx.logger.warn(`the fallback, ${fallback}, won't work: ${problem}`)
    })

    async function fallBack(agent: Agent, failure: Failure): Promise<boolean> {
      const own = selectionOf(agent.session) ?? agent.options
      const models = ctx.get('models')
      const { session } = agent
      if (!standIn || !models || fellBackIn.get(session) === session.lastTurn || modelName(own) === fallback)
        return false
      fellBackIn.set(session, session.lastTurn)
      try {
        await models.select(agent, changed(own, standIn), { plugin: PLUGIN, standsInFor: own })
      } catch (error) {
        tell(agent, `the fallback, ${fallback}, can't be used: ${messageOf(error)}`)
        return false
      }
      tell(agent, `${failure.message.replace(/\.$/, '')}. The turn goes on with ${fallback}`)
      streaks.delete(agent.session)
      return true
    }

    /** The session's own model may yet recover, which a fallback that can't work must not prevent. */
    async function goBack(agent: Agent, failure: Failure): Promise<boolean> {
      const own = agent.session.latest('model/selected')?.standsInFor
      if (!own || failure.code === 'CONTEXT_OVERFLOW') return false
      await ctx.get('models')?.select(agent, own, { plugin: PLUGIN })
      tell(
        agent,
        `the fallback failed too (${failure.message.replace(/\.$/, '')}), so ${modelName(own)} is tried again`,
      )
      streaks.delete(agent.session)
      return true
    }

    ctx.on('agent/request-error', async ({ agent, turn, step, failure, signal }, next) => {
      const decision = await next()
      if (decision) return decision
      const { session } = agent
      if (failure.status !== undefined) answered.add(addressOf(session))
      const streak = streaks.get(session) ?? { failures: 0, since: Date.now() }
      streaks.set(session, streak)
      const failures = ++streak.failures

      const mayPass = canPass(failure, failures, answered.has(addressOf(session)))
      const waitMs = waitAfter(failure, failures, firstWaitMs)
      const hasTime = Date.now() + waitMs <= streak.since + patienceSeconds * 1000
      const isStuck = failures === FAILURES_BEFORE_FALLBACK || waitMs > LONGEST_WAIT_BEFORE_FALLBACK_MS || !hasTime
      if ((mayPass ? isStuck : ONLY_ELSEWHERE.has(failure.code)) && (await fallBack(agent, failure)))
        return { kind: 'retry' }
      if (!mayPass) return (await goBack(agent, failure)) ? { kind: 'retry' } : undefined
      if (!hasTime) {
        const wait = `${Math.ceil(waitMs / 1000)} s`
        tell(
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
