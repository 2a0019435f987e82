import { isRecord, tryParseJson } from '../util/values.ts'
import { textOf, toolResultOf } from '../core/llm/message.ts'
import type { SessionEvent } from '../core/session/events.ts'
import type { SessionStore } from '../core/session/store.ts'
import { isOfType } from './jsonl/format.ts'

export interface Hit {
  readonly turn: number
  readonly seq: number
  readonly from: 'user' | 'assistant' | 'call' | 'result'
  readonly excerpt: string
  /** Where in `excerpt` the match starts and ends, in UTF-16 code units. */
  readonly match?: readonly [start: number, end: number]
}

const CONTEXT_BEFORE = 24
const CONTEXT_AFTER = 80

/** The values in a call's arguments, however deep, without the names that the tool's schema gave them. */
function valuesIn(value: unknown): string[] {
  return isRecord(value) || Array.isArray(value) ? Object.values(value).flatMap(valuesIn) : [String(value)]
}

function textIn(event: SessionEvent): [Hit['from'], string] | undefined {
  switch (event.type) {
    case 'user/message':
      // What plugins add, such as the date and git's status, is in every session, and nobody said it.
      return event.data.source.kind === 'plugin' ? undefined : ['user', textOf(event.data.content)]
    case 'assistant/message':
      return ['assistant', textOf(event.data.message.content)]
    case 'tool/call': {
      const args = tryParseJson(event.data.arguments)
      return ['call', [event.data.name, ...valuesIn(isRecord(args) ? args : event.data.arguments)].join(' ')]
    }
    case 'tool/result':
      return ['result', textOf(toolResultOf(event.data.message)?.content ?? [])]
    default:
      return undefined
  }
}

function readableTextIn(event: SessionEvent): ReturnType<typeof textIn> {
  try {
    return textIn(event)
  } catch {
    return undefined
  }
}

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
 * Finds literal text, in any case, in what was said and done. It skips plugins' notes and damaged events.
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
      const [from, text = ''] = readableTextIn(event) ?? []
      const found = from && pattern.exec(text)
      if (found)
        yield { turn, seq: event.seq, from, ...excerptAround(text, found.index, found.index + found[0].length) }
    }
  }
}
