import type { CompactionTrigger } from '../../agent/events.ts'
import { unlessCancelled } from '../../kernel/cancel.ts'
import { ReinsError } from '../../kernel/errors.ts'
import { eventsOf } from '../../kernel/scope.ts'
import { userMessage } from '../../llm/message.ts'
import { PLUGIN } from './budget.ts'
import { outlineOf } from './pieces.ts'
import { type Plan, planCompaction } from './plan.ts'
import { summarise, type SummaryJob } from './summary.ts'
import { tokensOf } from './tokens.ts'

declare module '../../session/events.ts' {
  interface SessionEvents {
    /** Follows the `history/spliced` of a compaction. The sizes are estimates of the next request's tokens. */
    'history/compacted': { readonly trigger: CompactionTrigger; readonly before: number; readonly after: number }
  }
}

export interface Compaction extends Omit<SummaryJob, 'plan' | 'isTooLarge'> {
  readonly trigger: CompactionTrigger
}

const HEADING =
  'The conversation up to here was compacted to fit the context. These are your notes on it. Read a file again before you change it.'
/** A compaction costs a request and the cache, so it must free at least this share of history. */
const LEAST_GAIN = 0.1

const tell = ({ site }: Compaction, text: string): void =>
  site.agent.session.append('plugin/notice', { plugin: PLUGIN, text })

/** A model that can't write notes must not leave the session stuck. By hand, there is no such need. */
async function notesFor(job: Compaction, plan: Plan): Promise<string> {
  const notes = await summarise({ ...job, plan, isTooLarge: job.trigger === 'overflow' })
  if (notes !== undefined) return notes
  if (job.trigger === 'manual') throw new ReinsError('NO_SUMMARY', 'the model wrote no summary')
  tell(job, 'the model wrote no summary, so a list of its calls stands in for one')
  return outlineOf(job.site.agent.session.deriveMessages().slice(0, plan.summarised), plan.summaryTokens)
}

/** Returns false if there is nothing to gain. History changes in one event at the very end, or not at all. */
export async function compact(job: Compaction): Promise<boolean> {
  const { site, window, gauge, trigger, focus } = job
  const { agent, signal } = site
  const history = agent.session.deriveMessages()
  const plan = planCompaction(history, Math.max(0, window / gauge.scale - gauge.fixed))
  const worthwhile = tokensOf(history) * (1 - LEAST_GAIN)
  if (tokensOf([...plan.prompts, ...plan.recent]) >= worthwhile) return false

  const asking = eventsOf(agent.ctx).waterfall('agent/pre-compact', { agent, trigger, focus, signal }, async () => ({
    kind: 'compact',
    carried: [],
  }))
  const decision = await unlessCancelled(asking, signal)
  if (decision.kind === 'reject') throw new ReinsError('COMPACTION_REFUSED', decision.reason)
  const carried = decision.carried.filter((message) => !plan.recent.includes(message))

  // Where only the last results are too large, cutting those is all that it takes.
  const isAllKept = history
    .slice(0, plan.summarised)
    .every((message) => [...plan.prompts, ...carried].includes(message))
  const notes = isAllKept ? '' : await notesFor(job, plan)
  const summary = notes ? [userMessage(`${HEADING}\n\n${notes}`, { kind: 'plugin', plugin: PLUGIN })] : []
  const replaced = plan.recent.findLastIndex((message, index) => message !== history[plan.summarised + index]) + 1
  const inserted = [...plan.prompts, ...summary, ...carried, ...plan.recent.slice(0, replaced)]
  const removedCount = plan.summarised + replaced
  if (tokensOf(inserted) >= tokensOf(history.slice(0, removedCount))) return false

  signal.throwIfAborted()
  const before = Math.round(gauge.size)
  agent.session.append('history/spliced', { start: 0, removedCount, inserted, plugin: PLUGIN })
  agent.session.append('history/compacted', { trigger, before, after: Math.round(gauge.size) })
  if (plan.prompts.some((prompt) => !history.includes(prompt)))
    tell(job, 'a long message of yours was cut to fit the window')
  return true
}
