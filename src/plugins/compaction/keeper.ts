import type { Agent } from '../../agent/agent.ts'
import type { CompactionTrigger } from '../../agent/events.ts'
import { codeOf, messageOf } from '../../kernel/errors.ts'
import { figure } from '../../kernel/text.ts'
import type { Failure } from '../../llm/chunk.ts'
import type { CallConfig } from '../../llm/request.ts'
import type { LlmService, PreparedCall } from '../../llm/service.ts'
import { currentModelOf, modelName } from '../../providers/selection.ts'
import type { SessionEvent } from '../../session/events.ts'
import type { CallSite } from '../../tools/run.ts'
import { fittedMaxTokens, PLUGIN } from './budget.ts'
import { Gauge } from './gauge.ts'

declare module '../../session/events.ts' {
  interface SessionEvents {
    /** The limit on replies is `maxTokens` for want of room. It goes back to `wanted`, or to the model's default. */
    'request/squeezed': { readonly maxTokens: number; readonly wanted?: number }
  }
}

const MAX_OVERFLOWS = 3
/** After a compaction that failed, history must grow by this share of the window before the next try. */
const RESPITE_AFTER_FAILURE = 0.05
/** After one that worked, by this share of what is then free. */
const RESPITE_AFTER_SUCCESS = 0.5
const CRAMPED = 0.33

/** Keeps one agent's requests inside its model's window. */
export class Keeper {
  readonly gauge: Gauge
  private readonly agent: Agent
  private readonly llm: LlmService
  private readonly threshold: number
  /** The last call, for as long as the next is expected to go to the same model. */
  private call: PreparedCall | undefined
  /** What refusals have taught about the windows of models. */
  private readonly learned = new Map<string, number>()
  private overflows = 0
  private restsUntil = 0

  constructor(agent: Agent, threshold: number) {
    this.agent = agent
    this.llm = agent.ctx.llm
    this.gauge = new Gauge(agent.session)
    this.threshold = threshold
  }

  get window(): number | undefined {
    return this.call && (this.learned.get(modelName(this.call.config)) ?? this.call.contextWindow)
  }

  observe(event: SessionEvent): void {
    if (event.type === 'model/selected') [this.call, this.restsUntil] = [undefined, 0]
    if (event.type === 'turn/start' || event.type === 'assistant/message') this.overflows = 0
    if (event.type === 'assistant/message' && event.data.usage) this.gauge.calibrate(event.data.usage)
  }

  /** Learns the window of the model that the next request goes to. */
  async expect(config: CallConfig = currentModelOf(this.agent)): Promise<void> {
    this.call = await this.llm.prepareCall(config)
  }

  /** Compacts if the window is nearly full, and says whether it tried. After a failure, the request may still fit. */
  async relievePressure(site: CallSite): Promise<boolean> {
    const { window, gauge } = this
    if (!window || gauge.size < Math.max(window * this.threshold, this.restsUntil)) return false
    if (this.restsUntil === 0 && gauge.fixed * gauge.scale > window * CRAMPED) {
      this.tell(
        `the system prompt and the tools take much of this window of ${figure(window)} tokens; a larger one would spare many compactions`,
      )
    }
    const isDone = await this.tryToCompact(site, 'pressure', window)
    // In a small window, what is left after a compaction can itself be close to the threshold.
    const respite = isDone ? (window - gauge.size) * RESPITE_AFTER_SUCCESS : window * RESPITE_AFTER_FAILURE
    if (isDone !== undefined) this.restsUntil = gauge.size + respite
    return true
  }

  /** Whether the request is worth another try. Each further refusal halves what is kept. */
  async recoverFrom(failure: Failure, site: CallSite): Promise<boolean> {
    if (!this.call || this.overflows >= MAX_OVERFLOWS) return false
    const { size } = this.gauge
    const window = this.learnFrom(failure, this.call)
    const sent = this.agent.session.requestHeader?.config.maxTokens
    if (sent && size < window * this.threshold && fittedMaxTokens(sent, window, size) < sent) return true
    // The provider counts more tokens than the gauge did, so the gauge's own measure is the limit.
    const room = Math.min(window, size) / 2 ** this.overflows++
    this.restsUntil = 0
    return (await this.tryToCompact(site, 'overflow', room)) !== false
  }

  /** It throws if the compaction fails. */
  async compactByHand(focus: string, signal: AbortSignal): Promise<boolean> {
    if (!this.call) await this.expect()
    const site = { agent: this.agent, turn: this.agent.session.lastTurn, step: 0, signal }
    return this.compact(site, 'manual', this.window ?? this.gauge.size * 2, focus).catch((error: unknown) => {
      if (codeOf(error) === 'MODEL_CHANGED') return this.compactByHand(focus, signal)
      throw error
    })
  }

  /** `config` as it was before it was last squeezed. */
  unsqueezed(config: CallConfig): CallConfig {
    const last = config.maxTokens === undefined ? undefined : this.agent.session.latest('request/squeezed')
    return last && last.maxTokens === config.maxTokens ? { ...config, maxTokens: last.wanted } : config
  }

  /** Providers count the reply's limit against the window, so that limit gives way to the prompt. */
  squeezed(config: CallConfig): CallConfig {
    const { window, gauge, agent } = this
    gauge.noteRequest()
    const full = this.call?.config.maxTokens
    const maxTokens = window && full ? fittedMaxTokens(full, window, gauge.size) : full
    if (maxTokens === undefined || maxTokens === full) return config
    const last = agent.session.latest('request/squeezed')
    const wanted = config.maxTokens
    if (last?.maxTokens !== maxTokens || last.wanted !== wanted)
      agent.session.append('request/squeezed', { maxTokens, wanted })
    return { ...config, maxTokens }
  }

  private learnFrom({ contextWindow: named, status }: Failure, { config }: PreparedCall): number {
    const known = this.window
    // A limit on bytes, which one image can pass, says nothing of the window.
    if (named === undefined && (known !== undefined || status === 413)) return known ?? Infinity
    const window = Math.min(named ?? this.gauge.size, known ?? Infinity)
    if (named === undefined)
      this.tell(`the window is taken to be about ${figure(window)} tokens; give its size with --context-window`)
    this.learned.set(modelName(config), window)
    return window
  }

  private tell(text: string): void {
    this.agent.session.append('plugin/notice', { plugin: PLUGIN, text })
  }

  /** Undefined if the model changed meanwhile, so that the question is open again. */
  private async tryToCompact(site: CallSite, trigger: CompactionTrigger, window: number): Promise<boolean | undefined> {
    try {
      return await this.compact(site, trigger, window, '')
    } catch (error) {
      site.signal.throwIfAborted()
      if (codeOf(error) === 'MODEL_CHANGED') return undefined
      this.tell(`history was not compacted: ${messageOf(error)}`)
      return false
    }
  }

  private async compact(site: CallSite, trigger: CompactionTrigger, window: number, focus: string): Promise<boolean> {
    const { call, gauge } = this
    const { compact } = await import('./compact.ts')
    return call !== undefined && compact({ site, config: call.config, window, gauge, trigger, focus })
  }
}
