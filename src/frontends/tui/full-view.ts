import { type KeyId, matchesKey } from '@earendil-works/pi-tui/dist/keys.js'
import type { Item } from '../../protocol/transcript/reducer.ts'
import type { Page } from './screen.ts'
import { cyan, fit } from './style.ts'
import type { TranscriptView } from './transcript-view.ts'

/** A line of the transcript. It is counted within its item, so that no more than a screenful is ever laid out. */
interface Position {
  readonly item: number
  readonly line: number
}

const START: Position = { item: 0, line: 0 }
const isBefore = (a: Position, b: Position): boolean => a.item < b.item || (a.item === b.item && a.line < b.line)

/** The transcript with nothing folded, as a page that scrolls. */
export class FullView implements Page {
  private readonly source: TranscriptView
  /** The first line that shows. While it is undefined, the page follows the end. */
  private top: Position | undefined
  private items: readonly Item[] = []
  private laidOut = new WeakMap<Item, string[]>()
  private width = 0
  private rows = 0

  constructor(source: TranscriptView) {
    this.source = source
  }

  render(width: number, rows: number): string[] {
    if (width !== this.width) this.laidOut = new WeakMap()
    // A rewind brings other items.
    if (this.items !== this.source.items) this.top = undefined
    this.items = this.source.items
    this.width = width
    this.rows = rows - 1
    const top = this.top ?? this.lastTop
    const lines = this.linesOf(top.item).slice(top.line, top.line + this.rows)
    for (let item = top.item + 1; item < this.items.length && lines.length < this.rows; item++)
      lines.push(...this.linesOf(item).slice(0, this.rows - lines.length))
    const hint = `  In full${this.top ? ', more below' : ''} · esc goes back · ↑↓ pgup pgdn home end scroll`
    return [...lines, ...Array<string>(this.rows - lines.length).fill(''), fit(cyan(hint), width)]
  }

  /** Returns whether the key was one that scrolls. Those that an editor or a list needs too count only if `isFree`. */
  scroll(data: string, isFree: { readonly arrows: boolean; readonly ends: boolean }): boolean {
    const from = this.top ?? this.lastTop
    const page = Math.max(1, this.rows - 1)
    const moves: [KeyId, boolean, () => Position][] = [
      ['pageUp', true, () => this.moved(from, -page)],
      ['pageDown', true, () => this.moved(from, page)],
      ['up', isFree.arrows, () => this.moved(from, -1)],
      ['down', isFree.arrows, () => this.moved(from, 1)],
      ['home', isFree.ends, () => START],
      ['end', isFree.ends, () => this.lastTop],
    ]
    const to = moves.find(([key, applies]) => applies && matchesKey(data, key))?.[2]()
    if (to) this.top = isBefore(to, this.lastTop) ? to : undefined
    return to !== undefined
  }

  /** Where the page starts when it shows the end. */
  private get lastTop(): Position {
    return this.moved({ item: this.items.length, line: 0 }, -this.rows)
  }

  private moved(from: Position, by: number): Position {
    let [item, line] = [from.item, from.line + by]
    while (line < 0 && item > 0) line += this.linesOf(--item).length
    while (item < this.items.length && line >= this.linesOf(item).length) line -= this.linesOf(item++).length
    return { item, line: Math.max(0, line) }
  }

  private linesOf(index: number): string[] {
    const item = this.items[index]
    if (!item) return []
    const lines = this.laidOut.get(item) ?? this.source.inFull(index, this.width)
    this.laidOut.set(item, lines)
    return lines
  }
}
