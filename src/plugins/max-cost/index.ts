import type { Context } from '@deepseek-ai/cordis'
import { modelName, parentOf, stopTurn } from '../../core/index.ts'
import { ReinsError } from '../../util/errors.ts'
import { dollars } from '../../util/text.ts'

const PLUGIN = 'max-cost'

interface MaxCostConfig {
  readonly limit: number
  /** Also counts what a session had spent before it was resumed. */
  readonly countsPast?: boolean
}

/** Stops every agent once their requests together have cost `limit` US dollars. It needs the plugin `cost`. */
export const maxCost = {
  name: PLUGIN,
  inject: ['sessions'],
  apply(ctx: Context, { limit, countsPast }: MaxCostConfig): void {
    let spent = 0
    if (countsPast)
      ctx.on('agent/created', ({ agent }) => {
        // A session's total includes its subagents'.
        if (!parentOf(agent)) spent += agent.session.latest('usage/spent')?.ofSession.cost ?? 0
      })
    let isCountLost = false
    let wasInterrupted = false
    ctx.sessions.observe(['assistant/message', 'usage/spent'], (_session, event) => {
      // A reply that is cancelled ends before its tokens are counted, which is no fault of the server's.
      if (event.type === 'assistant/message') wasInterrupted = event.data.interrupted === true
      // A child's request is entered in its parent's log too.
      if (event.type !== 'usage/spent' || event.data.child) return
      spent += event.data.request.cost
      isCountLost ||= event.data.request.unpriced > 0 && !wasInterrupted
    })

    const reasonToStop = (): string | undefined => {
      if (isCountLost) return 'the server counts no tokens or gives no cost, so the limit on cost cannot be kept'
      return spent >= limit ? `${dollars(spent)} is spent, and the limit is ${dollars(limit)}` : undefined
    }
    ctx.on('agent/pre-step', (payload, next) => {
      const text = reasonToStop()
      return text ? stopTurn(payload, PLUGIN, text) : next()
    })

    // One step can make many requests: its retries, and the summaries of a compaction.
    const assertWithinLimit = (): void => {
      const text = reasonToStop()
      if (text) throw new ReinsError('COST_LIMIT', `stopped, because ${text}`)
    }
    ctx.on('llm/stream', (_request, next) => {
      assertWithinLimit()
      return next()
    })
    ctx.on('agent/request', async ({ agent }, next) => {
      assertWithinLimit()
      const { llm } = agent.ctx
      const config = await next()
      const { reportsCost } = await llm.prepareCall(config)
      if (reportsCost || llm.costOf(config, { inputTokens: 0, outputTokens: 0 }) !== undefined) return config
      throw new ReinsError(
        'UNKNOWN_PRICE',
        `the price of ${modelName(config)} is unknown, so the limit on cost cannot be kept`,
      )
    })
  },
}
