import {
  addSpend,
  type Agent,
  type CacheMiss,
  type CallConfig,
  holdService,
  type LlmService,
  type MissCause,
  NO_SPEND,
  parentOf,
  promptSize,
  type RequestHeader,
  type SessionEvent,
  type SessionEvents,
  type Spend,
  spendOf,
  type Usage,
} from '../../core/index.ts'
import { causesBetween, prefixOf } from './prefix.ts'

type Spent = SessionEvents['usage/spent']

/** Providers cache in blocks, so a small shortfall means nothing. */
const LEAST_UNEXPLAINED_TOKENS = 2048

function appendSpend({ session }: Agent, request: Spend, more: Partial<Spent>): void {
  const last = session.latest('usage/spent')
  const turn = session.lastTurn
  session.append('usage/spent', {
    turn,
    request,
    ofTurn: addSpend(last?.turn === turn ? last.ofTurn : NO_SPEND, request),
    ofSession: addSpend(last?.ofSession ?? NO_SPEND, request),
    ...(last?.lastPrompt && { lastPrompt: last.lastPrompt }),
    ...more,
  })
}

/** Logs what each request of an agent cost. Each event holds the running totals, so a resume needs only the last. */
export class CostRecorder {
  private readonly agent: Agent
  private readonly llm: LlmService
  /** The token counts of an attempt that is still streaming. */
  private usage: Usage | undefined
  private compared: { readonly header?: RequestHeader; readonly rewrite?: object; readonly format?: string } = {}

  constructor(agent: Agent) {
    this.agent = agent
    this.llm = holdService(agent.ctx, 'llm')
  }

  observe(event: SessionEvent): void {
    const { session } = this.agent
    if (event.type === 'assistant/chunk') {
      const { chunk } = event.data
      if (chunk.type === 'usage') this.usage = chunk.usage
      if (chunk.type === 'finish' && 'failure' in chunk.reason) this.recordFailure()
    } else if (event.type === 'assistant/message') this.recordReply(event)
    else if (event.type === 'step/end') this.recordFailure()
    else if (event.type === 'aside/reply') {
      const aside = session.latest('aside/request')
      const { usage, message } = event.data
      if (aside && (usage || message)) this.recordRequest(aside.config, usage, { plugin: aside.plugin })
    }
  }

  /** An attempt that fails is paid for as far as the server counted it. */
  private recordFailure(): void {
    const header = this.agent.session.requestHeader
    if (this.usage && header) this.recordRequest(header.config, this.usage)
  }

  private recordReply({ time, data }: SessionEvent<'assistant/message'>): void {
    const header = this.agent.session.requestHeader
    if (!header) return
    const usage = data.usage ?? this.usage
    const miss = this.missOf(header, usage, time)
    const isCached = Boolean(usage?.cacheReadTokens || usage?.cacheWriteTokens)
    this.recordRequest(header.config, usage, {
      ...(miss && { miss }),
      ...(usage && { lastPrompt: { tokens: promptSize(usage), time, isCached } }),
    })
  }

  private recordRequest(config: CallConfig, usage: Usage | undefined, more: Partial<Spent> = {}): void {
    this.usage = undefined
    const request = addSpend(NO_SPEND, spendOf(usage, usage && (usage.cost || this.llm.costOf(config, usage))))
    appendSpend(this.agent, request, more)
    let via: string | undefined
    for (let ancestor = parentOf(this.agent); ancestor; ancestor = parentOf(ancestor)) {
      appendSpend(ancestor, request, { child: this.agent.id, ...(via && { via }) })
      via = ancestor.id
    }
  }

  private missOf(header: RequestHeader, usage: Usage | undefined, time: number): CacheMiss | undefined {
    const causes = this.causes(header)
    const last = this.agent.session.latest('usage/spent')?.lastPrompt
    if (!usage || !last) return causes.length > 0 ? { causes } : undefined

    const { inputTokens, cacheReadTokens = 0, cacheWriteTokens = 0 } = usage
    const tokens = Math.max(0, Math.min(last.tokens, promptSize(usage)) - cacheReadTokens)
    if (causes.length === 0) {
      if (!last.isCached || tokens < Math.max(LEAST_UNEXPLAINED_TOKENS, last.tokens / 2)) return undefined
      const minutes = Math.round((time - last.time) / 60_000)
      const text = `nothing changed, but the provider no longer had it${minutes > 0 ? ` after ${minutes} min` : ''}`
      causes.push({ kind: 'provider', text })
    }
    // Both sides come from the list of prices, since no bill says what a hit would have cost.
    const counts = { ...usage, cost: undefined }
    const ifCached = {
      ...counts,
      inputTokens: inputTokens - tokens,
      cacheReadTokens: cacheReadTokens + tokens,
      cacheWriteTokens: Math.max(0, cacheWriteTokens - tokens),
    }
    const [paid, due] = [this.llm.costOf(header.config, counts), this.llm.costOf(header.config, ifCached)]
    return { causes, tokens, ...(paid !== undefined && due !== undefined && { cost: paid - due }) }
  }

  /** Most steps have the very header and history that the last one had, and so need no comparing. */
  private causes(header: RequestHeader): MissCause[] {
    const { agent } = this
    const { session } = agent
    const { compared } = this
    const [rewrite, format] = [session.lastRewrite, session.latest('request/body')?.format]
    if (compared.header === header && compared.rewrite === rewrite && compared.format === format) return []
    this.compared = { header, rewrite, format }
    const [before, after] = [session.latest('cache/prefix'), prefixOf(agent, header)]
    const causes = before ? causesBetween(before, after, agent) : []
    if (!before || causes.length > 0) session.append('cache/prefix', after)
    return causes
  }
}
