// What a batch must remember between runs, beside its results: which tasks are under way, and what was spent.
import { randomBytes } from 'node:crypto'
import { appendFileSync, existsSync, readFileSync, statSync, truncateSync } from 'node:fs'
import { ReinsError } from '../../util/errors.ts'
import { writePrivateFile } from '../../util/files.ts'
import { isRecord, tryParseJson } from '../../util/values.ts'

interface Work {
  readonly fingerprint: string
  readonly key: string
  /** Set if the last run could not go on with it. */
  readonly isStuck?: boolean
}

type Entry =
  | { readonly batch: string }
  | ({ readonly task: string } & Work)
  | { readonly finished: string }
  /** The whole cost of the session so far, so that a repeat adds nothing. */
  | { readonly session: string; readonly cost: number }

const newKey = (): string => randomBytes(8).toString('hex')
const lineOf = (entry: Entry): string => `${JSON.stringify(entry)}\n`

/** A file of JSON lines that grows during a run, and is compacted at the start of the next. */
export class Journal {
  id = newKey()
  /** In US dollars, by every attempt of every run. */
  spent = 0
  private readonly path: string
  private readonly unfinished = new Map<string, Work>()
  private readonly costs = new Map<string, number>()

  constructor(path: string) {
    this.path = path
    // What follows the last newline was torn by a kill.
    const lines = existsSync(path) ? readFileSync(path, 'utf8').split('\n').slice(0, -1) : []
    for (const [index, line] of lines.entries()) {
      if (this.apply(tryParseJson(line))) continue
      throw new ReinsError(
        'BAD_OUTPUT_FOLDER',
        `line ${index + 1} of ${path} is damaged, so what the batch has spent is unknown. Remove that line to go on`,
      )
    }
  }

  /** The key of a task's work: the same as in the last run, unless the task has changed or finished since. */
  keyOf(task: string, fingerprint: string): string {
    const known = this.unfinished.get(task)
    const key = known?.fingerprint === fingerprint ? known.key : newKey()
    this.unfinished.set(task, { fingerprint, key })
    return key
  }

  isStuck(task: string): boolean {
    return this.unfinished.get(task)?.isStuck === true
  }

  forget(task: string): void {
    this.unfinished.delete(task)
  }

  keys(): Set<string> {
    return new Set(Array.from(this.unfinished.values(), ({ key }) => key))
  }

  /** Makes the effects of `keyOf` and `forget` durable. */
  save(): void {
    const entries: Entry[] = [
      { batch: this.id },
      ...Array.from(this.unfinished, ([task, work]) => ({ task, ...work })),
      ...Array.from(this.costs, ([session, cost]) => ({ session, cost })),
    ]
    writePrivateFile(this.path, entries.map(lineOf).join(''))
  }

  recordCost(session: string, cost: number): void {
    if (cost > (this.costs.get(session) ?? 0)) this.append({ session, cost })
  }

  recordStuck(task: string): void {
    const work = this.unfinished.get(task)
    if (work) this.append({ task, ...work, isStuck: true })
  }

  /** Gives the task a new key. */
  recordRestart(task: string, fingerprint: string): string {
    const key = newKey()
    this.append({ task, fingerprint, key })
    return key
  }

  recordFinish(task: string): void {
    this.append({ finished: task })
  }

  private append(entry: Entry): void {
    this.apply(entry)
    const { size } = statSync(this.path)
    try {
      appendFileSync(this.path, lineOf(entry))
    } catch (error) {
      // On a full disk, half a line would spoil the next one.
      truncateSync(this.path, size)
      throw error
    }
  }

  /** It returns false for what is no entry. */
  private apply(entry: unknown): boolean {
    if (!isRecord(entry)) return false
    const { batch, task, fingerprint, key, isStuck, finished, session, cost } = entry
    if (typeof batch === 'string') this.id = batch
    else if (typeof finished === 'string') this.unfinished.delete(finished)
    else if (typeof task === 'string' && typeof fingerprint === 'string' && typeof key === 'string') {
      // A key names a folder.
      if (!/^[\da-f]+$/.test(key)) return false
      this.unfinished.set(task, { fingerprint, key, isStuck: isStuck === true })
    } else if (typeof session === 'string' && typeof cost === 'number') {
      this.spent = Math.round((this.spent + cost - (this.costs.get(session) ?? 0)) * 1e9) / 1e9
      this.costs.set(session, cost)
    } else return false
    return true
  }
}
