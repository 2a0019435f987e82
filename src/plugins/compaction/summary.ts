import { type Aside, askAside } from '../../agent/aside.ts'
import { unlessCancelled } from '../../kernel/cancel.ts'
import { ReinsError } from '../../kernel/errors.ts'
import { eventsOf } from '../../kernel/scope.ts'
import { textOf, toolCallsOf, userMessage } from '../../llm/message.ts'
import type { CallConfig } from '../../llm/request.ts'
import type { CallSite } from '../../tools/run.ts'
import { fittedMaxTokens, PLUGIN, roomForReply } from './budget.ts'
import { clipText } from './clip.ts'
import type { Gauge } from './gauge.ts'
import { piecesOf } from './pieces.ts'
import type { Plan } from './plan.ts'
import { tokensOf, tokensOfText } from './tokens.ts'

export interface SummaryJob {
  readonly site: CallSite
  readonly config: CallConfig
  readonly window: number
  readonly gauge: Gauge
  readonly plan: Plan
  /** What the person wants the summary to dwell on. */
  readonly focus: string
  /** Whether the provider has just refused the whole history. */
  readonly isTooLarge: boolean
}

const WORDS_PER_TOKEN = 0.4
const LEAST_TOKENS_IF_CUT_OFF = 100
/** The shares of the window that a piece takes, at the first try and at the second. */
const PIECE_SHARES = [0.45, 0.2]

function brief({ plan, focus }: SummaryJob): string {
  const words = Math.max(50, Math.round((plan.summaryTokens * WORDS_PER_TOKEN) / 50) * 50)
  return `Write the notes that the work will go on from, in at most ${words} words. Cover:
- what the user wants, with every rule or preference that they gave;
- what is done, and which files were changed and how;
- what was learned, and what was tried and failed, with exact names, paths, commands and errors;
- what was under way, and what comes next.${focus && `\nThe user asks you to dwell on this: ${focus}`}
Answer with the notes alone.`
}

/** The model's text; undefined if the request was too large or the model didn't write any. Other failures throw. */
async function ask(
  job: SummaryJob,
  prompt: string,
  shared: number | undefined,
  size: number,
): Promise<string | undefined> {
  const { site, window, plan } = job
  const { agent, signal } = site
  const { provider, maxTokens } = job.config
  // Only the limit on the reply may differ from the last request's: any other change would lose the cache.
  const config = { ...job.config, ...(maxTokens && { maxTokens: fittedMaxTokens(maxTokens, window, size) }) }
  const aside: Aside = {
    plugin: PLUGIN,
    config,
    shared,
    added: [userMessage(prompt, { kind: 'plugin', plugin: PLUGIN })],
  }
  const selected = agent.session.latest('model/selected')
  for (;;) {
    const reply = await askAside(agent, aside, signal)
    if (!('failure' in reply.finish)) {
      const message = reply.message()
      // Text beside a call is a remark on that call.
      const text = toolCallsOf(message).length > 0 ? '' : textOf(message.content).trim()
      const hasBarelyBegun = reply.finish.kind === 'max-tokens' && tokensOfText(text) < LEAST_TOKENS_IF_CUT_OFF
      return (!hasBarelyBegun && clipText(text, plan.summaryTokens)) || undefined
    }
    const { failure } = reply.finish
    if (failure.code === 'CONTEXT_OVERFLOW') return undefined
    const deciding = eventsOf(agent.ctx).waterfall(
      'agent/request-error',
      { ...site, provider, failure },
      async () => undefined,
    )
    if ((await unlessCancelled(deciding, signal))?.kind !== 'retry') throw new ReinsError(failure.code, failure.message)
    if (agent.session.latest('model/selected') !== selected)
      throw new ReinsError('MODEL_CHANGED', 'the model changed meanwhile')
  }
}

/** Asks at the end of the conversation, so that all but the question comes from the provider's cache. */
async function summariseInPlace(job: SummaryJob): Promise<string | undefined> {
  const { site, window, gauge, plan, isTooLarge } = job
  const history = site.agent.session.deriveMessages()
  const prompt = `The context is nearly full, so the conversation above will be replaced by your notes. Call no tool. ${brief(job)}`
  const sizeOf = (shared: number): number =>
    gauge.size + (tokensOfText(prompt) - tokensOf(history.slice(shared))) * gauge.scale
  const leastRoom = Math.min(plan.summaryTokens * gauge.scale, window * 0.08)
  const shared = (isTooLarge ? [plan.summarised] : [history.length, plan.summarised]).find(
    (length) => roomForReply(window, sizeOf(length)) >= leastRoom,
  )
  return shared === undefined ? undefined : ask(job, prompt, shared, sizeOf(shared))
}

/** Reads a transcript piece by piece, with no tools to distract the model. */
async function summariseInPieces(job: SummaryJob, share: number): Promise<string | undefined> {
  const { site, window, gauge, plan } = job
  const messages = site.agent.session.deriveMessages().slice(0, plan.summarised)
  let notes: string | undefined = ''
  for (const piece of piecesOf(messages, (window * share) / gauge.scale)) {
    const earlier =
      notes && `Your notes on the earlier parts, which the new ones replace:\n<notes>\n${notes}\n</notes>\n\n`
    const prompt: string = `${earlier}Part of the record of a coding agent's work:\n<record>\n${piece}\n</record>\n\n${brief(job)}`
    notes = await ask(job, prompt, undefined, tokensOfText(prompt) * gauge.scale)
    if (notes === undefined) break
  }
  return notes
}

/** Undefined if the model answers, but never with notes. */
export async function summarise(job: SummaryJob): Promise<string | undefined> {
  let notes = await summariseInPlace(job)
  for (const share of PIECE_SHARES) notes ??= await summariseInPieces(job, share)
  return notes
}
