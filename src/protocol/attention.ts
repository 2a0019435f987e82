// What a window's title says of a session, and when that is worth a notification.
import { oneLine } from '../util/text.ts'
import type { LiveState, OpenAsk } from './client.ts'

export interface Attention {
  readonly kind: 'idle' | 'working' | 'needs-you' | 'done' | 'failed'
  /** One line for a notification. It is raw text. */
  readonly text: string
}

type State = Pick<LiveState, 'status' | 'isBusy' | 'asks' | 'outcome' | 'isUnfinished'>

const WIDTH = 120
const IDLE: Attention = { kind: 'idle', text: '' }
const LABELS = { working: 'Working', 'needs-you': 'Needs you', done: 'Done', failed: 'Failed' }
const FAILURES = {
  blocked: 'A plugin stopped the turn',
  'cut-off': "The reply was cut off at the model's token limit",
  interrupted: 'The process died',
}

function describeAsk(ask: OpenAsk): string {
  if (ask.kind === 'question') return `Question: ${ask.question.question}`
  const { tool, preview } = ask
  switch (preview.kind) {
    case 'plan':
      return 'A plan is ready'
    case 'command':
      return `Allow ${tool}? ${preview.command}`
    case 'change':
      return `Allow ${tool}? ${preview.path}`
    case 'changes':
      return `Allow ${tool}? ${preview.changes.map(({ path }) => path).join(', ')}`
    case 'arguments':
      return `Allow ${tool}? ${preview.json}`
  }
}

function endOfTurn({ outcome, isUnfinished }: State): Attention {
  // Only a holder reports an outcome, so a turn whose holder died has none.
  const ended = outcome ?? { kind: isUnfinished ? 'interrupted' : 'completed' }
  if (ended.kind === 'cancelled') return IDLE
  if (ended.kind === 'completed') return { kind: 'done', text: 'The turn is done' }
  return { kind: 'failed', text: ended.kind === 'error' ? oneLine(ended.error.message, WIDTH) : FAILURES[ended.kind] }
}

/** The title of a window or tab. The state comes first, since a narrow tab shows only the start. */
export function titleWith({ kind }: Attention, title: string): string {
  return kind === 'idle' ? title : `${LABELS[kind]} · ${title}`
}

/**
 * Follows the states of one session. Each ask and each end of work is announced once. A turn that the person stopped is
 * not announced, and neither is what the first state holds.
 *
 * @example
 * const news = tracker.update(state)
 * if (news && !hasFocus) notify(news.text)
 * setTitle(titleWith(tracker.current, state.title))
 */
export class AttentionTracker {
  current = IDLE
  private last: State | undefined

  /** Returns what to notify of, if anything. */
  update(state: State): Attention | undefined {
    const { last } = this
    this.last = state
    const fresh = state.asks.find(({ id }) => !last?.asks.some((known) => known.id === id))
    const ask = fresh ?? state.asks[0]
    if (ask) {
      this.current = { kind: 'needs-you', text: oneLine(describeAsk(ask), WIDTH) }
      return last && fresh ? this.current : undefined
    }
    if (state.status === 'idle' && last?.status === 'running') {
      this.current = endOfTurn(state)
      return this.current === IDLE ? undefined : this.current
    }
    const hasEnded = this.current.kind === 'done' || this.current.kind === 'failed'
    if (state.status === 'running' || (state.isBusy && !hasEnded)) this.current = { kind: 'working', text: '' }
    else if (!hasEnded) this.current = IDLE
    return undefined
  }

  /** For work that ends outside a turn, such as a review. Returns what to notify of. */
  finish(text: string): Attention {
    return (this.current = { kind: 'done', text })
  }

  /** The person has seen how the work ended, so the title need no longer say it. */
  acknowledge(): void {
    if (this.current.kind === 'done' || this.current.kind === 'failed') this.current = IDLE
  }
}
