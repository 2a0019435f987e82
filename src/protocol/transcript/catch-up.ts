import { addSpend, describeCost, NO_SPEND } from '../../core/llm/spend.ts'
import type { SessionEvent } from '../../core/session/events.ts'
import { count, oneLine } from '../../util/text.ts'
import { entryReader } from './entries.ts'
import { type SummaryLine, summaryLines } from './summary-lines.ts'
import { TurnEffects } from './turn-summary.ts'

const MAX_FAILURES = 3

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
  private spend = NO_SPEND
  private turns = 0
  private rewinds = 0

  constructor(since: number) {
    this.nextSeq = since
  }

  get isEmpty(): boolean {
    return this.turns + this.rewinds + this.spend.requests === 0 && this.effects.isEmpty
  }

  /** Earlier events and repeats are passed over. */
  apply(event: SessionEvent): void {
    if (event.seq < this.nextSeq) return
    this.nextSeq = event.seq + 1
    this.effects.apply(event)
    if (event.type === 'session/rewound') this.rewinds++
    const entry = this.entryOf(event)
    if (entry?.kind === 'spent') this.spend = addSpend(this.spend, entry.request)
    if (entry?.kind !== 'ending' || event.type !== 'turn/end') return
    this.turns++
    if (entry.outcome.kind !== 'completed' && entry.outcome.kind !== 'cancelled')
      this.failures.push(`Turn ${event.data.turn} failed: ${oneLine(entry.summary, 200)}.`)
  }

  /** There are none if nothing happened. */
  lines(): SummaryLine[] {
    if (this.isEmpty) return []
    const { turns, rewinds, spend, effects, failures } = this
    const facts = [
      turns > 0 ? `${count(turns, 'turn')} ended` : 'no turn ended',
      ...(spend.requests > 0 ? [count(spend.requests, 'request'), describeCost(spend)] : []),
    ]
    const warnings = [
      ...(failures.length > MAX_FAILURES ? [`${count(failures.length, 'turn')} failed. The latest:`] : []),
      ...failures.slice(-MAX_FAILURES),
      ...(rewinds > 0 ? [`${count(rewinds, 'rewind')} may have taken some of this back.`] : []),
    ]
    return [
      { text: `While you were away: ${facts.join(', ')}.` },
      ...summaryLines(effects.summary()),
      ...warnings.map((text) => ({ text, isWarning: true })),
    ]
  }
}
