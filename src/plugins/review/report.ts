// The tool that ends a review. It holds each finding against the real files.
import { defineTool, type Tool } from '../../core/index.ts'
import { ReinsError } from '../../util/errors.ts'
import { quotePath, type Review, type ReviewFinding, SEVERITIES } from '../../util/findings.ts'
import { count, oneLine } from '../../util/text.ts'
import type { Change } from './change.ts'
import { isHandWritten, listOf } from './prompt.ts'
import { pathIn } from './read-change.ts'

export type Report = Pick<Review, 'summary' | 'findings' | 'dropped'>
type Placed = Omit<ReviewFinding, 'number'>

export const REPORT_TOOL = 'report_findings'
const MAX_CORRECTIONS = 2
const MAX_LIST_BYTES = 4000

const FINDING = {
  type: 'object',
  properties: {
    file: { type: 'string', minLength: 1, maxLength: 4096, description: 'As the diff names it' },
    line: { type: 'integer', minimum: 1, description: 'After the change; in a deleted file, before it' },
    severity: { type: 'string', enum: SEVERITIES },
    title: { type: 'string', minLength: 1, description: 'What is wrong, in one short line' },
    explanation: { type: 'string', minLength: 1, maxLength: 4000 },
  },
  required: ['file', 'line', 'severity', 'title', 'explanation'],
} as const

/** Gives the finding with the text of its line, or else what is wrong with it. */
async function place(change: Change, cwd: string, given: Omit<Placed, 'code'>): Promise<Placed | string> {
  const { line, severity, title, explanation } = given
  const file = pathIn(change, cwd, given.file)
  const isDeleted = change.files.findLast(({ path }) => path === file)?.notes.includes('deleted file')
  const lines = await change.linesOf(file, isDeleted ? 'before' : 'after')
  if (!lines) return `${quotePath(file)} is not a file that you can review.`
  if (line > Math.max(1, lines.length))
    return `${quotePath(file)} has ${count(lines.length, 'line')}, and no line ${line}.`
  const code = oneLine(lines[line - 1] ?? '', 200)
  return { file, line, severity, title: oneLine(title, 200), explanation: explanation.trim(), code }
}

function ranked(findings: readonly Placed[]): ReviewFinding[] {
  const distinct = new Map(findings.map((found) => [JSON.stringify([found.file, found.line, found.title]), found]))
  const rank = ({ severity }: Placed): number => SEVERITIES.indexOf(severity)
  return [...distinct.values()]
    .toSorted((a, b) => rank(a) - rank(b) || a.file.localeCompare(b.file, 'en') || a.line - b.line)
    .map((finding, index) => ({ number: index + 1, ...finding }))
}

/** `unread` holds the paths of the diffs that the reviewer has yet to see. */
export function reportTool(change: Change, unread: ReadonlySet<string>, onReport: (report: Report) => void): Tool {
  let corrections = 0
  let unreadAtReminder = Infinity
  return defineTool({
    name: REPORT_TOOL,
    description: 'End the review. Give all the findings, or an empty list if there are none.',
    parameters: {
      type: 'object',
      properties: {
        summary: { type: 'string', maxLength: 2000, description: 'Your verdict on the change, in a sentence or two' },
        findings: { type: 'array', maxItems: 100, items: FINDING },
      },
      required: ['findings'],
    },
    isReadOnly: () => true,
    async execute({ summary = '', findings }, exec) {
      // It is sent back for as long as that gets more of the change read.
      const due = [...unread].filter(isHandWritten)
      if (due.length > 0 && due.length < unreadAtReminder) {
        unreadAtReminder = due.length
        const list = listOf(due.map(quotePath), MAX_LIST_BYTES)
        throw new ReinsError('INCOMPLETE', `first read these diffs with read_change, then report everything:\n${list}`)
      }
      const results: (Placed | string)[] = []
      for (const finding of findings) results.push(await place(change, exec.agent.session.cwd, finding))
      const problems = results.filter((result) => typeof result === 'string')
      if (problems.length > 0 && corrections++ < MAX_CORRECTIONS)
        throw new ReinsError('INVALID_ARGUMENTS', `${problems.join(' ')} Correct that, and report everything again.`)
      const placed = results.filter((result) => typeof result !== 'string')
      onReport({ summary: summary.trim(), findings: ranked(placed), dropped: problems.length })
      exec.concludeTurn()
      return 'The review is delivered.'
    },
  })
}
