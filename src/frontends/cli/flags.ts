import type { ModelChoice } from '../../protocol/client.ts'

export { type ConfigFlags as RowFlags, layersOf } from '../../host/config/flags.ts'

/** The flags that choose the model, without the others. */
export function choiceOf({ model, baseUrl, contextWindow, effort, images }: ModelChoice): ModelChoice {
  return { model, baseUrl, contextWindow, effort, images }
}

/** `--worktree` takes the next word. If that is the only one and reads as a prompt, it is given back. */
export function separateWorktree<Flags extends { readonly worktree?: boolean | string }>(
  words: readonly string[],
  flags: Flags,
): [words: readonly string[], flags: Flags] {
  const { worktree } = flags
  const isPrompt = typeof worktree === 'string' && words.length === 0 && /[^!-~]|^\/[\w:-]+$/.test(worktree)
  return isPrompt ? [[worktree], { ...flags, worktree: true }] : [words, flags]
}
