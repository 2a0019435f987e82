import { type Message, toolResultOf } from '../../llm/message.ts'
import { clipMessage } from './clip.ts'
import { tokensOf } from './tokens.ts'

// Shares of the room that history has, and the most that each comes to in a large window.
const RECENT = { share: 0.25, most: 60_000 }
const LAST_STEP = { share: 0.4, most: Infinity }
const PROMPTS = { share: 0.12, most: 20_000 }
const SUMMARY = { share: 0.15, most: 8000 }

/** What a compaction keeps. History becomes the prompts, a summary, what plugins carry over, and the recent steps. */
export interface Plan {
  /** How many messages, from the first, the summary stands for. */
  readonly summarised: number
  /** What the person said among those. */
  readonly prompts: readonly Message[]
  /** All the messages after those, cut down if they must be. */
  readonly recent: readonly Message[]
  readonly summaryTokens: number
}

const isFromPerson = ({ source }: Message): boolean => source.kind === 'user'

/** Where the newest whole steps within `limit` start. A step starts at anything but a result, so no pair is split. */
function startOfRecent(history: readonly Message[], limit: number): number {
  let start = history.length
  let tokens = 0
  for (let index = history.length - 1; index >= 0; index--) {
    const message = history[index] as Message
    if ((tokens += tokensOf([message])) > limit) break
    if (!toolResultOf(message)) start = index
  }
  return start
}

/** Where the messages start that the model has yet to answer, with the calls that they answer. */
function startOfUnanswered(history: readonly Message[]): number {
  const lastReply = history.findLastIndex(({ role }) => role === 'assistant')
  const following = history[lastReply + 1]
  if (following && toolResultOf(following)) return lastReply
  // Of several prompts in a row, the earlier ones failed, perhaps for their size.
  return Math.max(lastReply + 1, history.findLastIndex(isFromPerson))
}

/** Small results stay whole, and the large ones share what is left. */
function withResultsCut(messages: readonly Message[], limit: number): Message[] {
  const results = messages.filter(toolResultOf)
  const sizes = results.map((result) => tokensOf([result])).toSorted((a, b) => a - b)
  let left = limit - (tokensOf(messages) - tokensOf(results))
  while (sizes.length > 0 && (sizes[0] ?? 0) <= left / sizes.length) left -= sizes.shift() ?? 0
  if (sizes.length === 0) return [...messages]
  return messages.map((message) =>
    toolResultOf(message) ? clipMessage(message, Math.max(50, left / sizes.length)) : message,
  )
}

/** The latest prompt and the first come before the others, which go from new to old. */
function promptsWithin(messages: readonly Message[], limit: number): Message[] {
  const prompts = messages.filter(isFromPerson)
  const kept = new Map<Message, Message>()
  let left = limit
  for (const prompt of new Set([...prompts.slice(-1), ...prompts.slice(0, 1), ...prompts.toReversed()])) {
    const isCuttable = kept.size < 2
    const fitted = isCuttable ? clipMessage(prompt, kept.size === 0 && prompts.length > 1 ? left * 0.7 : left) : prompt
    if ((left -= tokensOf([fitted])) < 0 && !isCuttable) break
    kept.set(prompt, fitted)
  }
  return prompts.flatMap((prompt) => kept.get(prompt) ?? [])
}

/** `room` is what the window leaves for history, in the units of `tokensOf`. */
export function planCompaction(history: readonly Message[], room: number): Plan {
  const limitOf = ({ share, most }: typeof RECENT): number => Math.min(most, share * room)
  // A compaction by hand comes before history is large, and should shrink it all the same.
  const recentLimit = Math.min(limitOf(RECENT), RECENT.share * tokensOf(history))
  let summarised = Math.min(startOfRecent(history, recentLimit), startOfUnanswered(history))
  // Calls can't be cut, so a reply that is itself too large has to go into the summary with its results.
  const reply = history[summarised]
  if (reply?.role === 'assistant' && tokensOf([reply]) > limitOf(LAST_STEP)) {
    do summarised++
    while (history[summarised] && toolResultOf(history[summarised] as Message))
  }
  return {
    summarised,
    prompts: promptsWithin(history.slice(0, summarised), limitOf(PROMPTS)),
    recent: withResultsCut(history.slice(summarised), limitOf(LAST_STEP)),
    summaryTokens: limitOf(SUMMARY),
  }
}
