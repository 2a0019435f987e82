// The table that ends a batch.
import type { TaskResult } from '../../../host/batch/results.ts'
import { printable } from '../../../util/printable.ts'
import { count, dollars, figure, oneLine } from '../../../util/text.ts'

const HEADINGS = ['TASK', 'OUTCOME', 'CHECK', 'TRIES', 'FILES', 'STEPS', 'TOKENS', 'COST', 'TIME', 'SESSION']
const NUMERIC = new Set(['TRIES', 'FILES', 'STEPS', 'TOKENS', 'COST', 'TIME'])
const REASON_WIDTH = 300

export type Tally = Map<TaskResult['outcome'], number>

export function duration(seconds: number): string {
  const whole = Math.round(seconds)
  if (whole < 60) return `${whole}s`
  const [large, small] = whole < 3600 ? ['m', 's'] : ['h', 'm']
  const amount = whole < 3600 ? whole : Math.floor(whole / 60)
  return `${Math.floor(amount / 60)}${large}${String(amount % 60).padStart(2, '0')}${small}`
}

export function costOf({ cost, unpricedRequests }: Pick<TaskResult, 'cost' | 'unpricedRequests'>): string {
  if (unpricedRequests === 0) return dollars(cost)
  return cost === 0 ? 'unknown' : `${dollars(cost)}+`
}

export const reasonOf = ({ error }: TaskResult): string => printable(oneLine(error?.message ?? '', REASON_WIDTH))

function cellsOf(result: TaskResult): string[] {
  const { id, outcome, check, attempts, filesChanged, steps, tokens, seconds, sessionId = '-' } = result
  const figures = [attempts.length, filesChanged, steps, tokens.input + tokens.output].map(figure)
  return [id, outcome, check === 'none' ? '-' : check, ...figures, costOf(result), duration(seconds), sessionId]
}

export function tallyOf(results: Iterable<TaskResult>): Tally {
  const tally: Tally = new Map([['succeeded', 0]])
  for (const { outcome } of results) tally.set(outcome, (tally.get(outcome) ?? 0) + 1)
  return tally
}

/** It goes through the results twice, first for the widths of the columns, so that it needn't hold them. */
export function* summaryLines(results: () => Iterable<TaskResult>, tally: Tally): Generator<string> {
  let widths = HEADINGS.map(({ length }) => length)
  const total = { tasks: 0, tokens: 0, cost: 0, unpricedRequests: 0 }
  for (const result of results()) {
    widths = cellsOf(result).map(({ length }, index) => Math.max(length, widths[index] ?? 0))
    total.tasks++
    total.tokens += result.tokens.input + result.tokens.output
    total.cost += result.cost
    total.unpricedRequests += result.unpricedRequests
  }
  const pad = (cell: string, index: number): string =>
    NUMERIC.has(HEADINGS[index] ?? '') ? cell.padStart(widths[index] ?? 0) : cell.padEnd(widths[index] ?? 0)
  const row = (cells: readonly string[]): string => `${printable(cells.map(pad).join('  ').trimEnd())}\n`

  yield row(HEADINGS)
  for (const result of results()) yield row(cellsOf(result)) + (result.error ? `  ${reasonOf(result)}\n` : '')
  const outcomes = Array.from(tally, ([outcome, amount]) => `${amount} ${outcome}`).join(', ')
  yield `\n${count(total.tasks, 'task')}: ${outcomes}. ${figure(total.tokens)} tokens, cost ${costOf(total)}.\n`
}
