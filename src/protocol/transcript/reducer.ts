import { applyColours, type LineColours } from '../../util/line-colours.ts'
import { renderLines, Screen } from '../../util/screen.ts'
import { isStyled, lastLines, type Line, textOfLines } from '../../util/styled-text.ts'
import { promptSize } from '../../core/llm/chunk.ts'
import type { Spend } from '../../core/llm/spend.ts'
import type { ChildRecord } from '../../core/session/subagent-events.ts'
import type { SessionEvent, StepPosition } from '../../core/session/events.ts'
import { type Review, reviewMarkdown } from './review.ts'
import { Branches } from './branches.ts'
import { type Entry, entryReader } from './entries.ts'
import type { TurnSummary } from './turn-summary.ts'

type EntryOf<Kind> = Extract<Entry, { kind: Kind }>

export interface ReplyItem extends StepPosition {
  readonly kind: 'reply'
  readonly text: string
  readonly reasoning: string
  readonly isOpen: boolean
}

export interface CallItem extends EntryOf<'call'> {
  /** The end of what it has printed so far, as a terminal would show it. It goes once there is a result. */
  readonly output?: string
  readonly result?: EntryOf<'result'>
  /** The text of the result, or else the output, in its colours if it has any. */
  readonly coloured?: readonly Line[]
}

/** One block of a conversation. Its strings are raw. An item that changes is replaced, so identity tells what is new. */
export type Item =
  | EntryOf<'turn' | 'input' | 'todo'>
  | ReplyItem
  | CallItem
  | { readonly kind: 'notice'; readonly text: string; readonly isProblem?: boolean }
  | { readonly kind: 'summary'; readonly summary: TurnSummary }
  /** A front end's own words, such as what a command answered. They are in no log. */
  | {
      readonly kind: 'remark'
      readonly text: string
      readonly format?: 'diff' | 'markdown' | 'output'
      /** The logged review that `text` describes, for a front end that has a better way to show it. */
      readonly review?: Review
      readonly coloured?: readonly Line[]
    }

export type Activity = 'waiting' | 'thinking' | 'writing' | 'preparing a call' | 'running' | 'compacting'

/** What a rewind takes back, beside the items. */
type ConversationState = Pick<Transcript, 'todo' | 'todoItems' | 'contextTokens'>

const STREAMING = { reasoning: 'thinking', text: 'writing', call: 'preparing a call' } as const
const OUTPUT_KEPT = 4000

const ifStyled = (lines: Line[]): Line[] | undefined => (lines.some(isStyled) ? lines : undefined)

/** What the sandbox stopped is shown apart from the output, so it is taken off the end of that. It is shown once. */
function withoutBlocked(result: EntryOf<'result'>, items: readonly Item[]): EntryOf<'result'> {
  if (!result.blocked) return result
  const notes = new Set(result.blocked.flatMap((note) => [note, `[${note}]`]))
  const lines = result.text.split('\n').filter((line) => !notes.has(line))
  const since = items.slice(items.findLastIndex((item) => item.kind === 'call' && item.callId === result.callId))
  const blocked = result.blocked.filter((note) => !since.some((item) => item.kind === 'notice' && item.text === note))
  return { ...result, text: lines.join('\n'), blocked }
}

export function isOpen(item: Item): boolean {
  return item.kind === 'reply' ? item.isOpen : item.kind === 'call' && item.result === undefined
}

/**
 * What a person sees of a session: a pure fold of its events, from which every front end renders.
 *
 * @example
 * const transcript = new Transcript()
 * await client.events(0, (update) => {
 *   if (update.kind === 'log') transcript.apply(update.event)
 *   if (update.kind === 'output') transcript.addOutput(update.callId, update.text)
 * })
 */
export class Transcript {
  items: Item[] = []
  nextSeq = 0
  /** What the agent is doing, in a turn or in maintenance between turns, such as `/compact`. */
  activity: Activity | undefined
  retry: EntryOf<'retry'> | undefined
  /** The to-do list, as lines to show and as it was logged. It follows rewinds. */
  todo: readonly string[] = []
  todoItems: EntryOf<'todo'>['items'] = []
  children: readonly ChildRecord[] = []
  spend: Spend | undefined
  /** The size of the last request, or of the next if a compaction came since. It follows rewinds. */
  contextTokens = 0
  private readonly entryOf = entryReader()
  private position: StepPosition = { turn: 0, step: 0 }
  private isInTurn = false
  private openReply: ReplyItem | undefined
  private readonly branches = new Branches<Item, ConversationState>()
  /** The live output of the current step's calls, and the colours of their results. */
  private readonly screens = new Map<string, Screen>()
  private colours: readonly LineColours[] = []

  /** An event that it has had already is passed over, so a stored log and a live feed may overlap. */
  apply(event: SessionEvent): void {
    if (event.seq < this.nextSeq) return
    this.nextSeq = event.seq + 1
    this.observe(event)
    const entry = this.entryOf(event)
    if (entry) this.take(entry)
    if (event.type === 'turn/end') this.branches.split(this.conversationState, event.seq + 1)
  }

  /** Whether a turn is part of the conversation, and has not been dropped from `items`. */
  hasTurn(turn: number): boolean {
    return this.items.some((item) => item.kind === 'turn' && item.turn === turn)
  }

  /** Drops all but the starts of the turns so far, in rewound branches too. A later rewind still finds its place. */
  keepOnlyTurns(): void {
    const isTurn = ({ kind }: Item): boolean => kind === 'turn'
    this.items = this.items.filter(isTurn)
    this.branches.filterHidden(isTurn)
  }

  /** Tells it that nothing is under way. No event says so when maintenance is stopped while it waits to retry. */
  markIdle(): void {
    this.activity = this.retry = undefined
  }

  add(item: Item): void {
    this.branches.noteAdded(item)
    this.items.push(item)
  }

  /** Adds an item before all that are still open. */
  addSettled(item: Item): void {
    const start = this.items.findLastIndex(({ kind }) => kind === 'turn')
    const open = this.items.findIndex((other, index) => index > start && other.kind === 'call' && isOpen(other))
    this.items.splice(open < 0 ? this.items.length : open, 0, item)
  }

  /** Takes `tools/output`, which is not logged. */
  addOutput(callId: string, text: string): void {
    this.changeCall(callId, (call) => {
      const screen = this.screens.get(callId) ?? new Screen()
      this.screens.set(callId, screen)
      screen.write(text)
      const lines = lastLines(screen.lines(), OUTPUT_KEPT)
      return { ...call, output: textOfLines(lines), coloured: ifStyled(lines) }
    })
  }

  private observe(event: SessionEvent): void {
    switch (event.type) {
      case 'subagent/list':
        this.children = event.data.children
        break
      case 'shell/colours':
        this.colours = [...this.colours, ...event.data.lines]
        break
      case 'step/end':
        this.screens.clear()
        this.colours = []
        break
      case 'history/compacted':
        this.contextTokens = event.data.after
        break
      case 'assistant/message':
        if (event.data.usage) this.contextTokens = promptSize(event.data.usage) + event.data.usage.outputTokens
        break
      case 'turn/start':
        this.branches.split(this.conversationState, event.seq, event.data.turn)
        this.isInTurn = true
        this.markIdle()
        break
      case 'request/body':
        this.retry = undefined
        this.activity = 'waiting'
        break
      case 'aside/reply':
        this.retry = undefined
        this.activity = this.isInTurn ? 'waiting' : undefined
        break
      case 'session/rewound': {
        const [items, state] = this.branches.rewind(event, this.items, this.conversationState)
        Object.assign(this, state, { items })
        break
      }
      default:
    }
  }

  private take(entry: Entry): void {
    switch (entry.kind) {
      case 'turn':
      case 'input':
        return this.add(entry)
      case 'step':
        this.position = { turn: entry.turn, step: entry.step }
        this.activity = 'waiting'
        break
      case 'streaming':
        this.retry = undefined
        this.activity = STREAMING[entry.of]
        if (entry.of !== 'call')
          this.changeReply((reply) => ({
            ...reply,
            [entry.of]: reply[entry.of === 'text' ? 'text' : 'reasoning'] + entry.text,
          }))
        break
      case 'reply':
        if (entry.text || entry.reasoning)
          this.changeReply((reply) => ({ ...reply, text: entry.text, reasoning: entry.reasoning }))
        return this.closeReply()
      case 'call':
        this.activity = 'running'
        return this.add(entry)
      case 'result':
        return this.changeCall(entry.callId, (call) => this.withResult(call, withoutBlocked(entry, this.items)))
      case 'todo':
        this.todo = entry.lines
        this.todoItems = entry.items
        return this.add(entry)
      case 'notice':
        return this.add({ kind: 'notice', text: entry.text, isProblem: entry.stopsTurn })
      case 'review':
        return this.add({
          kind: 'remark',
          format: 'markdown',
          text: reviewMarkdown(entry.review),
          review: entry.review,
        })
      case 'retry':
        this.retry = entry
        if (!this.isInTurn) this.activity = 'compacting'
        this.closeReply()
        return this.add({
          kind: 'notice',
          text: `${entry.cause}; trying again (failure ${entry.failures})`,
          isProblem: true,
        })
      case 'aside':
        this.retry = undefined
        this.activity = 'compacting'
        break
      case 'spent':
        this.spend = entry.ofSession
        if (entry.miss) this.add({ kind: 'notice', text: `cache miss: ${entry.miss}` })
        break
      case 'ending':
        return this.endTurn(entry)
    }
  }

  private get conversationState(): ConversationState {
    return { todo: this.todo, todoItems: this.todoItems, contextTokens: this.contextTokens }
  }

  private withResult(call: CallItem, result: EntryOf<'result'>): CallItem {
    // Older logs hold a command's escapes as they came.
    if (call.name === 'bash' && result.text.includes('\u001B')) {
      const lines = renderLines(result.text)
      return { ...call, output: undefined, result: { ...result, text: textOfLines(lines) }, coloured: ifStyled(lines) }
    }
    const coloured = this.colours.length > 0 ? ifStyled(applyColours(result.text, this.colours)) : undefined
    return { ...call, output: undefined, result, coloured }
  }

  private endTurn({ outcome, summary, work }: EntryOf<'ending'>): void {
    this.isInTurn = false
    this.markIdle()
    this.closeReply()
    const start = this.items.findLastIndex(({ kind }) => kind === 'turn')
    for (const item of this.items.slice(start + 1)) {
      if (item.kind !== 'call' || item.result) continue
      const { callId } = item
      this.changeCall(callId, (call) => ({
        ...call,
        coloured: undefined,
        result: { kind: 'result', callId, text: 'No result was recorded.', isError: true },
      }))
    }
    if (work) this.add({ kind: 'summary', summary: work })
    if (outcome.kind !== 'completed')
      this.add({ kind: 'notice', text: `the turn ended: ${summary}`, isProblem: outcome.kind !== 'cancelled' })
  }

  private changeReply(change: (reply: ReplyItem) => ReplyItem): void {
    const before = this.openReply
    this.openReply = change(before ?? { kind: 'reply', ...this.position, text: '', reasoning: '', isOpen: true })
    this.items[before ? this.items.lastIndexOf(before) : this.items.length] = this.openReply
  }

  private closeReply(): void {
    if (this.openReply) this.changeReply((reply) => ({ ...reply, isOpen: false }))
    this.openReply = undefined
  }

  private changeCall(callId: string, change: (call: CallItem) => CallItem): void {
    const index = this.items.findLastIndex((item) => item.kind === 'call' && item.callId === callId)
    const call = this.items[index]
    if (call?.kind === 'call' && !call.result) this.items[index] = change(call)
  }
}
