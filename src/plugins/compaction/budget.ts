export const PLUGIN = 'compaction'

/** The share of the window at which history is compacted. The rest is for a reply, or for the summary. */
export const DEFAULT_THRESHOLD = 0.8
const LEAST_REPLY_TOKENS = 256

/** What a request of `size` tokens leaves for its reply, less a margin for error. */
export const roomForReply = (window: number, size: number): number => Math.floor(window * 0.98 - size)

/** A limit on the reply that fits beside the prompt. It falls by halves, since each change logs a new header. */
export function fittedMaxTokens(wanted: number, window: number, size: number): number {
  const room = roomForReply(window, size)
  return wanted <= room ? wanted : Math.min(wanted, 2 ** Math.floor(Math.log2(Math.max(room, LEAST_REPLY_TOKENS))))
}
