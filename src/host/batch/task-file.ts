import { createReadStream } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { decodeAll, detectCodec } from '../../util/encoding.ts'
import { codeOf, messageOf, ReinsError } from '../../util/errors.ts'
import { absolutePath } from '../../util/paths.ts'
import { count, figure } from '../../util/text.ts'
import { isRecord, stated } from '../../util/values.ts'
import { isUrl, problemWithFolder } from './addresses.ts'
import { problemsByKey, TASK_KEYS } from './task-keys.ts'
import type { BatchTask, TaskSettings } from './types.ts'

const MAX_MIB = 64
const MAX_TASKS = 100_000
const MAX_PROBLEMS_SHOWN = 100

const refusal = (text: string): ReinsError => new ReinsError('BAD_TASKS', text)

async function linesOf(path: string): Promise<string[]> {
  const limit = MAX_MIB * 2 ** 20
  // A stream, since a pipe has no size to ask for.
  const bytes = await buffer(createReadStream(path, { end: limit })).catch((error: unknown) => {
    throw refusal(codeOf(error) === 'ENOENT' ? `there is no file ${path}` : `can't read ${path}: ${messageOf(error)}`)
  })
  if (bytes.length > limit) throw refusal(`${path} is over ${MAX_MIB} MiB. Split it into several batches`)
  const codec = await detectCodec(bytes, true)
  if (!codec) throw refusal(`${path} is not text. Save it as UTF-8`)
  return decodeAll(codec, bytes).split(/\r\n?|\n/)
}

/** The fields of a line, or why it has none. */
function parseLine(line: string): Record<string, unknown> | string {
  let value: unknown
  try {
    // Trimming also takes off a BOM, which files that were joined have on later lines too.
    value = JSON.parse(line.trim())
  } catch (error) {
    // The parser's own message quotes the line, which may hold a password.
    const position = /position (\d+)/.exec(messageOf(error))?.[1]
    const column = position && ` at column ${Number(position) + line.length - line.trimStart().length + 1}`
    return `it is not JSON${column ?? ''}. Write each task as one object on one line`
  }
  if (!isRecord(value)) return 'it is not an object. Write each task as one object on one line'
  // Programs write null for a value that they don't have, and number their tasks.
  const fields = Object.fromEntries(Object.entries(value).filter(([, inner]) => inner !== null))
  return Number.isSafeInteger(fields.id) ? { ...fields, id: String(fields.id) } : fields
}

function withDefaults(task: BatchTask, defaults: TaskSettings): BatchTask {
  const given = Object.entries(stated(defaults)).filter(([key]) => TASK_KEYS.includes(key))
  // One provider's key must not be sent to the address that was given for another.
  const providerOf = (model?: string): string | undefined => model?.split('/')[0]
  const isOtherProvider = task.model && defaults.model && providerOf(task.model) !== providerOf(defaults.model)
  const kept = given.filter(([key]) => !(isOtherProvider && ['baseUrl', 'contextWindow', 'images'].includes(key)))
  return { ...Object.fromEntries(kept), ...task }
}

/**
 * Reads a file of tasks, one JSON object a line. It rejects with `BAD_TASKS`, and every problem by its line, unless
 * the whole file is sound. `defaults` apply to each task that doesn't say otherwise. A path that is no repository is
 * only that task's trouble, which `onWarning` is told of.
 *
 * @example
 * const tasks = await readTaskFile('tasks.jsonl', { until: 'npm test', maxSteps: 50 })
 */
export async function readTaskFile(
  path: string,
  defaults: TaskSettings = {},
  onWarning?: (text: string, task: BatchTask) => void,
): Promise<BatchTask[]> {
  const folder = dirname(resolve(path))
  const tasks: BatchTask[] = []
  const shown: string[] = []
  let [problemCount, taskCount] = [0, 0]
  /** By the id in lower case, since some file systems take `A` and `a` for one folder. */
  const firstUses = new Map<string, { readonly id: string; readonly line: number }>()

  const problemWithRepeat = (id: string, line: number): string | undefined => {
    const first = firstUses.get(id.toLowerCase())
    if (!first) return void firstUses.set(id.toLowerCase(), { id, line })
    const how = first.id === id ? 'is already used' : `differs only in case from "${first.id}"`
    return `the id "${id}" ${how} on line ${first.line}`
  }

  const addTask = (fields: Record<string, unknown>, line: number): string[] => {
    const problems = problemsByKey(fields)
    const { id } = fields
    const repeat = typeof id === 'string' && !problems.has('id') && problemWithRepeat(id, line)
    if (repeat) problems.set('id', repeat)
    if (problems.size > 0) return [...problems.values()]
    const task = withDefaults(fields as unknown as BatchTask, defaults)
    if (isUrl(task.repo)) tasks.push(task)
    else {
      const local = { ...task, repo: absolutePath(task.repo, folder) }
      tasks.push(local)
      const problem = problemWithFolder(local.repo)
      if (problem) onWarning?.(`line ${line}: "repo" ${problem}`, local)
    }
    return []
  }

  for (const [index, line] of (await linesOf(path)).entries()) {
    if (line.trim() === '') continue
    if (++taskCount > MAX_TASKS)
      throw refusal(`${path} has over ${figure(MAX_TASKS)} tasks. Split it into several batches`)
    const fields = parseLine(line)
    for (const problem of typeof fields === 'string' ? [fields] : addTask(fields, index + 1))
      if (++problemCount <= MAX_PROBLEMS_SHOWN) shown.push(`  line ${index + 1}: ${problem}`)
  }
  if (problemCount > shown.length) shown.push(`  and ${figure(problemCount - shown.length)} more`)
  if (problemCount > 0)
    throw refusal(`${path} has ${count(problemCount, 'problem')}, so no task was started:\n${shown.join('\n')}`)
  if (tasks.length === 0) throw refusal(`${path} has no tasks`)
  return tasks
}
