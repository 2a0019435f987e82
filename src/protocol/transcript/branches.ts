import type { SessionEvent } from '../../core/session/events.ts'

/** A stretch of the log with no point inside it that a rewind can go back to: a turn, or what follows a turn or a rewind. */
interface Segment<Item, State> {
  /** The `seq` at which it starts. */
  readonly seq: number
  readonly turn?: number
  /** The segment that it follows in the conversation. */
  readonly parent?: Segment<Item, State>
  /** The state at its end, once it has ended. */
  state?: State
  /** Its items, while it is not part of the conversation. Otherwise the transcript has them, and may drop them. */
  hidden?: Item[]
}

/** Remembers how a transcript branches, so that any rewind, undo or restore finds the items and the state to show. */
export class Branches<Item extends object, State> {
  private readonly root: Segment<Item, State> = { seq: -1 }
  private readonly segments = [this.root]
  private readonly byFirstItem = new WeakMap<Item, Segment<Item, State>>()
  private current = this.root
  private isEmpty = true
  private lastRewindSeq = 0

  /** Must hear of each item that goes to the end of the transcript. */
  noteAdded(item: Item): void {
    if (this.isEmpty) this.byFirstItem.set(item, this.current)
    this.isEmpty = false
  }

  /** Must hear of each item that another takes the place of. */
  noteReplaced(before: Item, after: Item): void {
    const segment = this.byFirstItem.get(before)
    if (segment) this.byFirstItem.set(after, segment)
  }

  /** Ends the current segment in `state`, and starts one at `seq`. */
  split(state: State, seq: number, turn?: number): void {
    this.current.state = state
    this.start({ seq, turn, parent: this.current })
  }

  /** Gives the items and the state after a rewind, from those before it. */
  rewind({ seq, data }: SessionEvent<'session/rewound'>, items: readonly Item[], state: State): [Item[], State] {
    const { turn, at = this.lastRewindSeq, filesOnly } = data
    const target = filesOnly
      ? this.current
      : turn
        ? this.segments.find((segment) => segment.turn !== undefined && segment.turn >= turn)?.parent
        : this.segments.findLast((segment) => segment.seq < at)
    const parent = target ?? this.current
    this.current.state = state
    this.lastRewindSeq = seq
    this.hide(items)
    this.start({ seq, parent })
    return [this.reveal(parent), parent.state ?? state]
  }

  /** Drops the hidden items that fail a test. */
  filterHidden(keeps: (item: Item) => boolean): void {
    for (const segment of this.segments) segment.hidden = segment.hidden?.filter(keeps)
  }

  private start(segment: Segment<Item, State>): void {
    this.segments.push(segment)
    this.current = segment
    this.isEmpty = true
  }

  private hide(items: readonly Item[]): void {
    let segment = this.root
    for (const item of items) {
      segment = this.byFirstItem.get(item) ?? segment
      ;(segment.hidden ??= []).push(item)
    }
  }

  private reveal(last: Segment<Item, State>): Item[] {
    const parts: Item[][] = []
    for (let segment: typeof last | undefined = last; segment; segment = segment.parent) {
      if (segment.hidden) parts.push(segment.hidden)
      segment.hidden = undefined
    }
    return parts.toReversed().flat()
  }
}
