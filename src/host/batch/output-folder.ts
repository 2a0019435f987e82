// The files of a batch's output folder. Each appears whole or not at all, and a task is finished once it has a result.
import {
  appendFileSync,
  closeSync,
  createReadStream,
  existsSync,
  lstatSync,
  mkdirSync,
  openSync,
  renameSync,
  writeFileSync,
} from 'node:fs'
import { open, rename, writeFile } from 'node:fs/promises'
import { dirname, join, resolve } from 'node:path'
import { messageOf, ReinsError } from '../../util/errors.ts'
import { namesIn, readJsonIfSound, syncFolder } from '../../util/files.ts'
import { tryLock } from '../../util/lock.ts'
import { isRecord } from '../../util/values.ts'
import type { TaskResult } from './results.ts'

/** The bytes of a patch, or the file that holds them. */
export type Patch = Uint8Array | { readonly file: string }

export const PRIVATE_FOLDER = '.batch'
export const RESULTS_FILE = 'results.jsonl'
export const SUMMARY_FILE = 'summary.txt'
const RESULT_FILE = 'result.json'
const PATCH_FILE = 'patch.diff'

/** `data` may be a stream, so that a large file is never in memory. */
export async function writeWhole(path: string, data: Parameters<typeof writeFile>[1]): Promise<void> {
  const partial = `${path}.partial`
  const file = await open(partial, 'w')
  try {
    await writeFile(file, data)
    await file.sync()
  } finally {
    await file.close()
  }
  await rename(partial, path)
  await syncFolder(dirname(path))
}

export class OutputFolder {
  readonly path: string
  /** Holds all that is not output: the journal, the checkouts and the copies of repositories. */
  readonly privatePath: string
  private readonly lock: number

  /** Makes the folder if need be, and locks it until `close` or the end of the process. */
  constructor(path: string) {
    this.path = resolve(path)
    this.privatePath = join(this.path, PRIVATE_FOLDER)
    try {
      mkdirSync(this.privatePath, { recursive: true })
      this.lock = openSync(join(this.privatePath, 'lock'), 'a')
    } catch (error) {
      throw new ReinsError('BAD_OUTPUT_FOLDER', `${path} can't be the output folder: ${messageOf(error)}`)
    }
    if (!tryLock(this.lock)) {
      this.close()
      throw new ReinsError('BATCH_IN_USE', `another batch is running in ${path}. Wait for it, or give another --out`)
    }
    writeFileSync(join(this.privatePath, '.gitignore'), '*\n')
  }

  close(): void {
    closeSync(this.lock)
  }

  /** A link would lead a task's files out of the output folder. */
  assertUsable(id: string): void {
    const folder = join(this.path, id)
    if (lstatSync(folder, { throwIfNoEntry: false })?.isDirectory() === false)
      throw new ReinsError(
        'BAD_OUTPUT_FOLDER',
        `${folder} is a file or a link, but the task ${id} needs a folder there`,
      )
  }

  /** Undefined if the task has none, or if the file is not one of ours. */
  readResult(id: string): TaskResult | undefined {
    const found = readJsonIfSound(join(this.path, id, RESULT_FILE))
    const isResult =
      isRecord(found) &&
      found.id === id &&
      isRecord(found.tokens) &&
      Array.isArray(found.attempts) &&
      [found.outcome, found.check, found.fingerprint].every((field) => typeof field === 'string') &&
      [found.cost, found.steps, found.seconds].every((field) => typeof field === 'number')
    return isResult ? (found as unknown as TaskResult) : undefined
  }

  async writeResult(result: TaskResult, patch: Patch): Promise<void> {
    const folder = join(this.path, result.id)
    this.assertUsable(result.id)
    mkdirSync(folder, { recursive: true })
    await writeWhole(join(folder, PATCH_FILE), 'file' in patch ? createReadStream(patch.file) : patch)
    await writeWhole(join(folder, RESULT_FILE), `${JSON.stringify(result, undefined, 2)}\n`)
    appendFileSync(join(this.path, RESULTS_FILE), `${JSON.stringify(result)}\n`)
  }

  /** Moves a task's result and patch, if it has a result, to `ID/earlier/N`. */
  setAside(id: string): void {
    const folder = join(this.path, id)
    if (!existsSync(join(folder, RESULT_FILE))) return
    const numbers = namesIn(join(folder, 'earlier')).map((name) => Number(name) || 0)
    const earlier = join(folder, 'earlier', String(Math.max(0, ...numbers) + 1))
    mkdirSync(earlier, { recursive: true })
    for (const name of [RESULT_FILE, PATCH_FILE])
      if (existsSync(join(folder, name))) renameSync(join(folder, name), join(earlier, name))
  }

  /** Replaces the file of all results, to which `writeResult` adds. */
  writeResults(results: Iterable<TaskResult>): Promise<void> {
    function* lines(): Generator<string> {
      for (const result of results) yield `${JSON.stringify(result)}\n`
    }
    return writeWhole(join(this.path, RESULTS_FILE), lines())
  }
}
