// The change under review, without the files that the agent may not read.
import { lstat, readFile, readlink } from 'node:fs/promises'
import { dirname, join, relative, resolve } from 'node:path'
import type { Agent } from '../../core/index.ts'
import type { Review } from '../../util/findings.ts'
import { filesOfPatch, type PatchedFile } from '../../util/git-patch.ts'
import { isWithin, realPath } from '../../util/paths.ts'
import { redact } from '../../util/secrets.ts'
import { MAX_FILE_BYTES, type Repository } from './repository.ts'
import type { Target } from './target.ts'

export const MAX_FILES = 1000
const MAX_TOTAL_LENGTH = 32 * 2 ** 20

/** Every path in it starts at the workspace, as those of the reviewer's tools do. */
export interface Change {
  readonly target: Target
  /** Each `diff` has the numbers of its lines. */
  readonly files: readonly PatchedFile[]
  readonly skipped: Review['skipped']
  readonly fileCount: number
  /** The lines of any file of the repository, or undefined if there is none that may be read as text. */
  linesOf(path: string, side: 'before' | 'after'): Promise<string[] | undefined>
}

const splitLines = (text: string): string[] => (text === '' ? [] : text.replace(/\r?\n$/, '').split(/\r?\n/))

/** A link reads as its target's name, as it does to git, so it never brings in a file from elsewhere. */
async function textOnDisk(path: string): Promise<string | undefined> {
  try {
    if (realPath(dirname(path)) !== dirname(path)) return undefined
    const stats = await lstat(path)
    if (stats.isSymbolicLink()) return await readlink(path)
    return stats.isFile() && stats.size <= MAX_FILE_BYTES ? await readFile(path, 'utf8') : undefined
  } catch {
    return undefined
  }
}

/** Models miscount lines from a hunk's header, so each line gets its number. A deleted file has only the old ones. */
function numbered({ diff, notes }: PatchedFile): string {
  const unnumbered = notes.includes('deleted file') ? /^\\/ : /^[-\\]/
  let next = 1
  const lines = splitLines(diff).map((line) => {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line)
    if (!hunk) return `${String(unnumbered.test(line) ? '' : next++).padStart(5)} ${line}`
    next = Number(hunk[2]) || Number(hunk[1])
    return line
  })
  return lines.join('\n')
}

export async function readChange(repository: Repository, target: Target, agent: Agent): Promise<Change> {
  const { top } = repository
  const cwd = realPath(agent.session.cwd)
  const secrets = agent.ctx.llm.secrets()
  const isUnreadable = await agent.ctx.tools.unreadableBy(agent)
  const fromWorkspace = (path: string): string => relative(cwd, join(top, path))
  const isDenied = (path: string | undefined): boolean => path !== undefined && isUnreadable(resolve(cwd, path))

  async function linesOf(path: string, side: 'before' | 'after'): Promise<string[] | undefined> {
    const absolute = resolve(cwd, path)
    if (path.includes('\0') || absolute === top || !isWithin(absolute, top) || isDenied(path)) return undefined
    const commit = side === 'before' ? target.from : target.to
    const text = await (commit ? repository.textAt(commit, relative(top, absolute)) : textOnDisk(absolute))
    return text === undefined || text.includes('\0') ? undefined : splitLines(redact(text, secrets))
  }

  const tracked = filesOfPatch(await repository.patch(target.from, target.to))
  const untracked = target.to ? [] : await repository.untracked()
  const files: PatchedFile[] = []
  const skipped: Review['skipped'][number][] = []
  const skip = (file: string, reason: string): unknown => skipped.push({ file, reason })
  const changed = [
    ...tracked,
    ...untracked.map((path) => ({ path, oldPath: undefined, notes: ['new file'], diff: undefined })),
  ]
  let length = 0
  for (const { notes, diff, ...names } of changed) {
    const [path, oldPath] = [fromWorkspace(names.path), names.oldPath && fromWorkspace(names.oldPath)]
    if (files.length >= MAX_FILES) skip(path, `past the limit of ${MAX_FILES} files`)
    else if (length > MAX_TOTAL_LENGTH) skip(path, 'past the limit of 32 MiB of diffs')
    else if (isDenied(path) || isDenied(oldPath)) skip(path, 'reading it needs permission')
    else if (notes.includes('binary')) skip(path, 'binary, or over 2 MiB')
    else {
      const hunks = diff ?? (await linesOf(path, 'after'))?.map((line) => `+${line}`).join('\n')
      length += hunks?.length ?? 0
      if (hunks === undefined) skip(path, 'not a text file of up to 2 MiB')
      else files.push({ path, oldPath, notes, diff: numbered({ path, notes, diff: redact(hunks, secrets) }) })
    }
  }
  return { target, files, skipped: skipped.slice(0, MAX_FILES), fileCount: changed.length, linesOf }
}
