import { addSpend, describeCost, NO_SPEND } from '../../core/llm/spend.ts'
import type { SessionEvent } from '../../core/session/events.ts'
import { headingOf } from '../../util/findings.ts'
import { count, oneLine } from '../../util/text.ts'
import { type Entry, entryReader } from './entries.ts'
import { type SummaryLine, summaryLines } from './summary-lines.ts'
import { TurnEffects } from './turn-summary.ts'

/** Of each kind of line. */
const MAX_SHOWN = 3

/**
 * What changed, ran, failed and was spent from the event `since` on, by subagents too. It keeps no events.
 *
 * @example
 * const catchUp = new CatchUp(transcript.nextSeq)
 * for (const event of events) catchUp.apply(event)
 * console.log(catchUp.lines().map(indentedText).join('\n'))
 */
export class CatchUp {
  private nextSeq: number
  private readonly entryOf = entryReader()
  private readonly effects = new TurnEffects()
  private readonly failures: string[] = []
  private readonly reviews: string[] = []
  /** By id, the calls with no result. They may be at work, or their process may have died. */
  private readonly openCalls = new Map<string, { readonly text: string; isWaiting: boolean }>()
  /** The effects of a subagent's call are logged only once it ends. */
  private hasUnfinishedSubagent = false
  private spend = NO_SPEND
  private turns = 0
  private rewinds = 0

  constructor(since: number) {
    this.nextSeq = since
  }

  get isEmpty(): boolean {
    return (
      this.turns + this.rewinds + this.spend.requests + this.reviews.length + this.openCalls.size === 0 &&
      this.effects.isEmpty
    )
  }

  /** Earlier events and repeats are passed over. */
  apply(event: SessionEvent): void {
    if (event.seq < this.nextSeq) return
    this.nextSeq = event.seq + 1
    this.effects.apply(event)
    if (event.type === 'session/rewound') this.rewinds++
    const entry = this.entryOf(event)
    if (entry?.kind === 'spent') this.spend = addSpend(this.spend, entry.request)
    if (entry?.kind === 'review') this.reviews.push(`${oneLine(headingOf(entry.review), 200)}.`)
    this.followCalls(event, entry)
    if (entry?.kind !== 'ending' || event.type !== 'turn/end') return
    this.turns++
    if (entry.outcome.kind !== 'completed' && entry.outcome.kind !== 'cancelled')
      this.failures.push(`Turn ${event.data.turn} failed: ${oneLine(entry.summary, 200)}.`)
  }

  /** There are none if nothing happened. */
  lines(): SummaryLine[] {
    if (this.isEmpty) return []
    const { turns, rewinds, spend, effects, failures, reviews } = this
    const unfinished = [...this.openCalls.values()].filter(({ isWaiting }) => !isWaiting)
    const summary = effects.summary()
    const isIncomplete = summary.isIncomplete || unfinished.length > 0 || this.hasUnfinishedSubagent
    const facts = [
      turns > 0 ? `${count(turns, 'turn')} ended` : 'no turn ended',
      ...(spend.requests > 0 ? [count(spend.requests, 'request'), describeCost(spend)] : []),
    ]
    const warnings = [
      ...(failures.length > MAX_SHOWN ? [`${count(failures.length, 'turn')} failed. The latest:`] : []),
      ...failures.slice(-MAX_SHOWN),
      ...(rewinds > 0 ? [`${count(rewinds, 'rewind')} may have taken some of this back.`] : []),
    ]
    return [
      { text: `While you were away: ${facts.join(', ')}.` },
      ...summaryLines({ ...summary, isIncomplete }),
      ...(unfinished.length > 0 ? [{ text: `${count(unfinished.length, 'call')} had not finished:` }] : []),
      ...unfinished.slice(-MAX_SHOWN).map(({ text }): SummaryLine => ({ text, isDetail: true })),
      ...reviews.slice(-MAX_SHOWN).map((text) => ({ text })),
      ...warnings.map((text) => ({ text, isWarning: true })),
    ]
  }

  private followCalls({ type, data }: SessionEvent, entry: Entry | undefined): void {
    if (entry?.kind === 'call') {
      const text = oneLine(`${entry.name} ${entry.subject}`, 100)
      this.openCalls.set(entry.callId, { text, isWaiting: entry.name === 'ask_user' })
    }
    if (type === 'approval/asked' || type === 'approval/answered') {
      const call = this.openCalls.get(data.callId)
      if (call) call.isWaiting = type === 'approval/asked' && !data.hasStarted
    }
    if (entry?.kind === 'result') this.openCalls.delete(entry.callId)
    if (type === 'turn/end') this.openCalls.clear()
    if (type === 'subagent/list')
      this.hasUnfinishedSubagent = data.children.some(
        ({ status, isLost, plugin }) => !plugin && (status === 'running' || isLost),
      )
  }
}
