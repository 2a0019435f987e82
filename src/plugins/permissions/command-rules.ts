import { type Arg, analyse, isReadingCommand, programOf, type Script } from '../../bash/index.ts'
import type { Rule } from './rules.ts'

const prefixes = new WeakMap<Rule, string[]>()

function wordsOf(rule: Rule): string[] {
  const words = prefixes.get(rule) ?? (analyse(rule.pattern ?? '').commands[0] ?? []).map(({ text }) => text)
  prefixes.set(rule, words)
  return words
}

/** Strict, since it lets something run: the very words, at the very start. */
function startsWith(command: Arg[], rule: Rule): boolean {
  const words = wordsOf(rule)
  return (
    words.length > 0 && words.every((word, index) => command[index]?.text === word && command[index].kind !== 'dynamic')
  )
}

/** Whether rules allow a script: by its exact text, or each of its commands by a prefix or for only reading. */
export function allowsScript(rules: readonly Rule[], source: string, script: Script): boolean {
  if (rules.some(({ pattern, isExact }) => pattern === undefined || (isExact && pattern === source))) return true
  const isAllowed = (command: Arg[]): boolean => rules.some((rule) => !rule.isExact && startsWith(command, rule))
  const { commands, isPlain, isOpaque } = script
  return (
    isPlain &&
    !isOpaque &&
    commands.some(isAllowed) &&
    commands.every((command) => isAllowed(command) || isReadingCommand(command))
  )
}

/**
 * Whether a rule that restricts applies. This is loose on purpose: `git push` also catches `sudo /usr/bin/git -C x push`.
 * It is `maybe` if that depends on a word that is only known when the script runs.
 */
export function restrictsScript(
  rule: Rule,
  source: string,
  { commands, wrapped, isOpaque }: Script,
): boolean | 'maybe' {
  if (rule.pattern === undefined) return true
  if (rule.isExact) return rule.pattern === source
  const [program = '', ...wanted] = wordsOf(rule)
  const candidates = [...commands, ...wrapped].filter((command) => programOf(command) === program.replace(/.*\//, ''))
  const hasInOrder = (command: Arg[]): boolean =>
    command.slice(1).reduce((found, { text }) => found + Number(text === wanted[found]), 0) === wanted.length
  if (candidates.some(hasInOrder)) return true
  const isUnsure = (command: Arg[]): boolean =>
    command.slice(1, wanted.length + 1).some(({ kind }) => kind !== 'literal')
  return (isOpaque || candidates.some(isUnsure)) && 'maybe'
}
