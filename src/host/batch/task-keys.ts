// The keys of a task, each with the check of its value.
import { EFFORTS, isEffort } from '../../core/llm/efforts.ts'
import { nearest, suggestion } from '../../util/nearest.ts'
import { figure } from '../../util/text.ts'
import { problemWithRef, problemWithRepo } from './addresses.ts'
import type { BatchTask } from './types.ts'

/** Gives what is wrong with a value, as the end of a sentence about it. */
type Check = (value: unknown) => string | undefined

const MAX_ID_LENGTH = 128
const MAX_NAME_LENGTH = 2048
/** Even at four bytes a character, this fits in one argument of a process. */
const MAX_COMMAND_LENGTH = 30_000
const MAX_PROMPT_LENGTH = 1_000_000
const WEEK_SECONDS = 7 * 24 * 3600

/** The batch's own files lie beside the tasks' folders. */
const RESERVED_ID = /^(results|summary|batch)\.\w+$/i

const text =
  (maxLength: number, more?: (value: string) => string | undefined): Check =>
  (value) => {
    if (typeof value !== 'string') return 'must be a string'
    if (value.trim() === '') return 'is empty'
    return value.length > maxLength ? `is over ${figure(maxLength)} characters` : more?.(value)
  }

const wholeNumber =
  (max: number): Check =>
  (value) =>
    typeof value === 'number' && Number.isInteger(value) && value >= 1 && value <= max
      ? undefined
      : `must be a whole number from 1 to ${figure(max)}`

const command = text(MAX_COMMAND_LENGTH, (value) => (value.includes('\0') ? 'has a NUL character' : undefined))

function problemWithId(id: string): string | undefined {
  if (!/^[A-Za-z\d][\w.@+-]*$/.test(id))
    return 'names a folder, so it must start with a letter or a digit, and hold only A-Z, a-z, 0-9 and . _ - + @'
  return RESERVED_ID.test(id) ? "is kept for one of the batch's own files" : undefined
}

const CHECKS: Record<keyof BatchTask, Check> = {
  id: text(MAX_ID_LENGTH, problemWithId),
  repo: text(MAX_NAME_LENGTH, problemWithRepo),
  prompt: text(MAX_PROMPT_LENGTH),
  ref: text(MAX_NAME_LENGTH, problemWithRef),
  setup: command,
  until: command,
  untilTries: wholeNumber(1000),
  model: text(MAX_NAME_LENGTH, (name) => (/^[^/]+\/./.test(name) ? undefined : 'must have the form PROVIDER/ID')),
  baseUrl: text(MAX_NAME_LENGTH, (url) =>
    /^https?:\/\//i.test(url) && URL.canParse(url) ? undefined : 'must be an http or https URL',
  ),
  contextWindow: wholeNumber(1e9),
  effort: text(MAX_NAME_LENGTH, (level) =>
    level === 'default' || isEffort(level) ? undefined : `is unknown. ${suggestion(level, EFFORTS)}`,
  ),
  images: (value) => (typeof value === 'boolean' ? undefined : 'must be true or false'),
  maxSteps: wholeNumber(1e9),
  maxCost: (value) =>
    typeof value === 'number' && value > 0 && value < Infinity ? undefined : 'must be a number of US dollars above 0',
  maxSeconds: wholeNumber(WEEK_SECONDS),
}

export const TASK_KEYS = Object.keys(CHECKS)
const REQUIRED = ['id', 'repo', 'prompt']
/** What people call these keys elsewhere. */
const OTHER_NAMES = new Map(
  Object.entries({
    id: ['name', 'instance_id', 'task_id'],
    repo: ['repository', 'url', 'path', 'cwd'],
    prompt: ['task', 'message', 'problem_statement'],
    ref: ['branch', 'commit', 'tag', 'base_commit'],
    until: ['check', 'test'],
    maxSteps: ['steps'],
    maxCost: ['budget', 'cost'],
    maxSeconds: ['timeout'],
  }).flatMap(([key, names]) => names.map((name) => [name, key] as const)),
)

const isKey = (key: string): key is keyof BatchTask => Object.hasOwn(CHECKS, key)
const meantBy = (key: string): string | undefined => OTHER_NAMES.get(key) ?? nearest(key, TASK_KEYS)

/** What is wrong with each key of a line, by key. */
export function problemsByKey(fields: Readonly<Record<string, unknown>>): Map<string, string> {
  const problems = new Map<string, string>()
  const misspelt = new Set<string | undefined>()
  for (const [key, value] of Object.entries(fields)) {
    if (isKey(key)) {
      const problem = CHECKS[key](value)
      if (problem) problems.set(key, `"${key}" ${problem}`)
    } else {
      const meant = meantBy(key)
      misspelt.add(meant)
      problems.set(key, `there is no key ${JSON.stringify(key.slice(0, 60))}. ${suggestion(meant ?? key, TASK_KEYS)}`)
    }
  }
  for (const key of REQUIRED) if (!(key in fields) && !misspelt.has(key)) problems.set(key, `"${key}" is missing`)
  return problems
}
