import { relative } from 'node:path'
import { defineTool, type Tool } from '../../core/index.ts'
import { ReinsError } from '../../util/errors.ts'
import { quotePath } from '../../util/findings.ts'
import { absolutePath, realPath } from '../../util/paths.ts'
import { startOf } from '../../util/size-budget.ts'
import type { Change } from './change.ts'

/** A path from the model, in the form that a `Change` has. A name is taken as the diffs show it, even `~` or a quoted one. */
export function pathIn({ files }: Change, cwd: string, given: string): string {
  const shown = files.find(({ path }) => path === given || quotePath(path) === given)
  if (shown) return shown.path
  const real = realPath(cwd)
  const path = absolutePath(given, real)
  return relative(path.startsWith(`${cwd}/`) ? cwd : real, path)
}

/** `onRead` hears of each diff that has been shown from its first line to its last. */
export function readChangeTool(change: Change, pageBytes: number, onRead: (path: string) => void): Tool {
  const linesShown = new Map<string, number>()

  async function linesOf(path: string, view: 'diff' | 'before' | 'after'): Promise<string[] | undefined> {
    if (view !== 'diff') return (await change.linesOf(path, view))?.map((line, index) => `${index + 1}\t${line}`)
    const diffs = change.files.filter((file) => file.path === path)
    return diffs.length > 0 ? diffs.flatMap(({ diff }) => diff.split('\n')) : undefined
  }

  return defineTool({
    name: 'read_change',
    description: "Read a changed file's diff, or any file as it was before the change or after it.",
    parameters: {
      type: 'object',
      properties: {
        path: { type: 'string', minLength: 1, maxLength: 4096 },
        view: { type: 'string', enum: ['diff', 'before', 'after'], description: 'Default diff' },
        offset: { type: 'integer', minimum: 1, description: 'The line of the view to start at' },
      },
      required: ['path'],
    },
    aliases: { file: 'path', file_path: 'path' },
    isReadOnly: () => true,
    isConcurrencySafe: () => true,
    async execute({ path: given, view = 'diff', offset = 1 }, { agent }) {
      const path = pathIn(change, agent.session.cwd, given)
      const lines = await linesOf(path, view)
      if (!lines) throw new ReinsError('NOT_FOUND', `${path} has no "${view}" view that you can read.`)
      const page = startOf(lines.slice(offset - 1).join('\n'), pageBytes).split('\n')
      // A line that was cut starts the next page, unless it fills a page by itself.
      if (page.length > 1 && page.at(-1) !== lines[offset + page.length - 2]) page.pop()
      const end = offset - 1 + page.length
      if (view === 'diff' && offset <= (linesShown.get(path) ?? 0) + 1) {
        linesShown.set(path, Math.max(end, linesShown.get(path) ?? 0))
        if (end >= lines.length) onRead(path)
      }
      const more = end < lines.length ? `\n[There is more. Go on with offset ${end + 1}.]` : ''
      return (page.join('\n') || '[There is nothing here.]') + more
    },
  })
}
