import type { Message } from '../llm/message.ts'
import { type Encoded, EncodedHistory } from './encoded-history.ts'
import { mend, type Progress, startOfHistory, turnsBeforeReply } from './valid/history.ts'
import type { Rules, Turn } from './valid/turn.ts'

/** The text of one turn, given the role of the one before it. */
type EncodeTurn = (turn: Turn, previous: Turn['role'] | undefined) => string

interface Written {
  readonly role?: Turn['role']
  /** The offset of the last assistant turn, which is where the request that it answered ended. */
  readonly replyAt?: number
  /** Whether the tool loop under way began with reasoning; undefined if none is under way. */
  readonly isLoopReasoned?: boolean
}

interface State {
  readonly progress: Progress
  readonly written: Written
}

export interface EncodedTurns extends Omit<Written, 'role'> {
  readonly history: Encoded<unknown>
  /** The turns that make the history end as a request must. */
  readonly ending: string
}

function after(written: Written, turn: Turn, offset: number | undefined): Written {
  if (turn.role === 'user') {
    return { ...written, role: 'user', isLoopReasoned: turn.results.length > 0 ? written.isLoopReasoned : undefined }
  }
  const isLoopReasoned = written.isLoopReasoned ?? turn.content[0]?.type === 'reasoning'
  return { role: 'assistant', replyAt: offset, isLoopReasoned }
}

/** Makes a history valid and serialises it, doing both once for each message. */
export class TurnEncoder {
  private readonly encodeTurn: EncodeTurn
  private readonly histories = new Map<string, EncodedHistory<State>>()

  constructor(encodeTurn: EncodeTurn) {
    this.encodeTurn = encodeTurn
  }

  /** Rules with the same data share their bytes, so their functions must be the same in every call. */
  encode(messages: readonly Message[], rules: Rules): EncodedTurns {
    const history = this.historyFor(rules).encode(messages)
    let { written } = history.state
    let ending = ''
    for (const turn of turnsBeforeReply(history.state.progress, rules)) {
      ending += this.encodeTurn(turn, written.role)
      written = after(written, turn, undefined)
    }
    return { history, ending, replyAt: written.replyAt, isLoopReasoned: written.isLoopReasoned }
  }

  private historyFor(rules: Rules): EncodedHistory<State> {
    const key = JSON.stringify(rules)
    const history =
      this.histories.get(key) ??
      new EncodedHistory<State>(
        () => ({ progress: startOfHistory(), written: {} }),
        (state, message, write) => {
          const { turns, progress } = mend(state.progress, message, rules)
          let { written } = state
          for (const turn of turns) written = after(written, turn, write(this.encodeTurn(turn, written.role)))
          return { progress, written }
        },
      )
    this.histories.set(key, history)
    return history
  }
}
