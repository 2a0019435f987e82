// Searching earlier prompts, as Ctrl+R does in a shell.

export interface PromptMatch {
  readonly prompt: string
  /** Where the query is in `prompt`. */
  readonly start: number
  readonly end: number
}

/**
 * The prompts that hold `query`, each once and the newest first. `prompts` has the oldest first. Case counts only if the
 * query has a capital.
 *
 * @example
 * searchPrompts(['Fix it', 'test it'], 'fix') // [{ prompt: 'Fix it', start: 0, end: 3 }]
 */
export function searchPrompts(prompts: readonly string[], query: string): PromptMatch[] {
  const pattern = new RegExp(query.replaceAll(/[$()*+.?[\\\]^{|}]/g, '\\$&'), /\p{Lu}/u.test(query) ? 'u' : 'iu')
  return [...new Set(prompts.toReversed())].flatMap((prompt) => {
    const found = pattern.exec(prompt)
    return found ? { prompt, start: found.index, end: found.index + found[0].length } : []
  })
}

/** A match on one line, in three parts. At most `lead` characters stay before it, so that a late one can be seen. */
export function excerptOf(
  { prompt, start, end }: PromptMatch,
  lead = 30,
): [before: string, match: string, after: string] {
  const flat = (text: string): string => text.replaceAll(/\s+/g, ' ')
  const before = Array.from(flat(prompt.slice(0, start)))
  const head = before.length > lead ? `…${before.slice(-lead).join('')}` : before.join('')
  return [head, flat(prompt.slice(start, end)), flat(prompt.slice(end))]
}
