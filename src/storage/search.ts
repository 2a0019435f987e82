import type { SessionStore } from '../core/session/store.ts'
import { isOfType } from './jsonl/format.ts'
import { type Author, searchableTextOf } from './searchable-text.ts'

export interface Hit {
  readonly turn: number
  readonly seq: number
  readonly from: Author
  readonly excerpt: string
  /** Where in `excerpt` the match starts and ends, in UTF-16 code units. */
  readonly match?: readonly [start: number, end: number]
}

const CONTEXT_BEFORE = 24
const CONTEXT_AFTER = 80

const patternFor = (text: string): RegExp => new RegExp(text.replaceAll(/[$()*+.?[\\\]^{|}]/g, '\\$&'), 'i')

const flatten = (text: string): string => text.replaceAll(/\s+/g, ' ')

/** One line that holds the whole match, with what surrounds it. No cut falls inside a surrogate pair. */
function excerptAround(text: string, start: number, end: number): Pick<Hit, 'excerpt' | 'match'> {
  const [from, to] = [Math.max(0, start - CONTEXT_BEFORE), end + CONTEXT_AFTER]
  const head = flatten(text.slice(from, start).replace(/^[\uDC00-\uDFFF]/, '')).trimStart()
  const tail = flatten(text.slice(end, to).replace(/[\uD800-\uDBFF]$/, '')).trimEnd()
  const [before, found] = [from > 0 ? `…${head}` : head, flatten(text.slice(start, end))]
  return {
    excerpt: `${before}${found}${tail}${to < text.length ? '…' : ''}`.toWellFormed(),
    match: [before.length, before.length + found.length],
  }
}

/**
 * Finds literal text, in any case, in what was said and done. It skips reins's own notes and damaged events.
 *
 * @example
 * for await (const { turn, excerpt } of searchSession(store, id, 'ENOENT')) console.log(turn, excerpt)
 */
export async function* searchSession(store: SessionStore, id: string, wanted: string): AsyncGenerator<Hit> {
  const pattern = patternFor(wanted)
  // JSON leaves this much of the text as it is, so an event without it need not be parsed.
  const [longestPlain = ''] = wanted.split(/[^ !#-[\]-~]/).toSorted((a, b) => b.length - a.length)
  const plainPattern = patternFor(longestPlain)
  const prefilter = (json: string): boolean => isOfType(json, 'turn/start') || plainPattern.test(json)
  let turn = 0
  for await (const events of store.read(id, { prefilter, onDamage() {} })) {
    for (const event of events) {
      if (event.type === 'turn/start') turn = event.data?.turn ?? turn
      const [from, text = ''] = searchableTextOf(event) ?? []
      const found = from && pattern.exec(text)
      if (found)
        yield { turn, seq: event.seq, from, ...excerptAround(text, found.index, found.index + found[0].length) }
    }
  }
}
