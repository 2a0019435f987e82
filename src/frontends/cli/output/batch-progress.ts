// Shows a batch while it runs, on stderr: a line for each thing that happens and, in a terminal, a live list below.
import type { BatchRun, TaskStatus } from '../../../host/batch/batch.ts'
import type { TaskResult } from '../../../host/batch/results.ts'
import type { OpenAsk } from '../../../protocol/client.ts'
import { subjectOf } from '../../../protocol/transcript/subject.ts'
import { printable } from '../../../util/printable.ts'
import { count, dollars, oneLine } from '../../../util/text.ts'
import { stderr } from './streams.ts'
import { hasCursor, paint } from './terminal.ts'
import { costOf, duration, reasonOf } from './batch-summary.ts'

const REDRAW_MS = 250
const MAX_ROWS = 20
const [NO_WRAP, WRAP, CLEAR_DOWN] = ['\u001B[?7l', '\u001B[?7h', '\r\u001B[J']

const isAsking = ({ asks = [] }: TaskStatus): boolean => asks.length > 0

function titleOf(ask: OpenAsk): string {
  const text = ask.kind === 'question' ? ask.question.question : `${ask.tool} ${subjectOf(ask.tool, ask.arguments)}`
  return printable(oneLine(text, 160))
}

export class BatchProgress {
  private readonly startedAt = Date.now()
  /** What has been said of each running task, so that it is said once. */
  private readonly told = new Map<string, { readonly sessionId: string; readonly asks: readonly string[] }>()
  private readonly total: number
  private run: BatchRun | undefined
  private finished = 0
  private failed = 0
  private timer: NodeJS.Timeout | undefined
  private drawnRows = 0
  private hasAsked = false

  constructor(total: number) {
    this.total = total
  }

  start(run: BatchRun): void {
    this.run = run
    this.finished = this.total - run.tasks.length
    if (run.changed.length > 0)
      this.note(`These tasks have changed, and start over: ${oneLine(run.changed.join(', '), 400)}`)
    const earlier = this.finished > 0 ? `, ${this.finished} finished earlier` : ''
    const left = run.tasks.length > 0 ? `; ${run.tasks.length} to run, up to ${run.jobs} at once` : ''
    this.note(`${count(this.total, 'task')}${earlier}${left}.`)
    if (hasCursor(process.stderr)) this.timer = setInterval(() => this.draw(), REDRAW_MS).unref()
  }

  showStatus(id: string, { sessionId, attempt, phase, asks = [] }: TaskStatus): void {
    // A session is named only once it can be attached to.
    if (phase === 'setup' && asks.length === 0) return
    const told = this.told.get(id)
    if (told?.sessionId !== sessionId)
      this.line(paint('dim', `${id}: ${attempt > 1 ? `attempt ${attempt}` : 'started'}, session ${sessionId}`))
    for (const ask of asks) {
      if (told?.asks.includes(ask.id)) continue
      const answer = `reins answer ${sessionId}${asks.length > 1 ? ` --to ${printable(ask.id)}` : ''}`
      const words = ask.kind === 'question' ? 'TEXT' : 'yes|no'
      this.line(`${id}: ${paint('cyan', ask.kind === 'question' ? 'asks' : 'waits for approval')}: ${titleOf(ask)}`)
      this.line(`  Answer with "${answer} ${words}", or open it with "reins attach ${sessionId}".`)
      if (!this.hasAsked) this.line('  It waits until then. If nobody is there to answer, run with --unattended.')
      this.hasAsked = true
    }
    this.told.set(id, { sessionId, asks: asks.map((ask) => ask.id) })
  }

  showResult(result: TaskResult): void {
    const { id, outcome, steps, seconds, error } = result
    this.told.delete(id)
    this.finished++
    if (outcome !== 'succeeded') this.failed++
    const figures = `${count(steps, 'step')}, cost ${costOf(result)}, ${duration(seconds)}`
    const word = paint(outcome === 'succeeded' ? 'green' : 'red', outcome)
    this.line(`[${this.finished}/${this.total}] ${id}: ${word} (${figures})${error ? `: ${reasonOf(result)}` : ''}`)
  }

  note(text: string): void {
    this.line(printable(text))
  }

  stop(): void {
    clearInterval(this.timer)
    if (this.drawnRows > 0) stderr.write(this.erase())
  }

  private line(text: string): void {
    stderr.write(`${this.erase()}${text}\n`)
  }

  /** The codes that remove the live list. */
  private erase(): string {
    const rows = this.drawnRows
    this.drawnRows = 0
    return rows > 0 ? `\u001B[${rows}A${CLEAR_DOWN}` : ''
  }

  private draw(): void {
    if (!this.run) return
    const { running, spent, budget } = this.run
    // Rows that scroll off the screen could not be erased.
    const room = Math.max(0, Math.min(MAX_ROWS, (process.stderr.rows || 24) - 3))
    const shown = [...running].toSorted(([, a], [, b]) => Number(isAsking(b)) - Number(isAsking(a))).slice(0, room)
    const width = Math.max(0, ...shown.map(([id]) => id.length))
    const rows = shown.map(([id, status]) => {
      const { sessionId, phase, steps, spend, attempt } = status
      const doing = isAsking(status)
        ? paint('cyan', 'waits for you')
        : (status.isDelayed ? 'backing off' : phase).padEnd(13)
      const figures = [count(steps, 'step'), spend.cost > 0 && dollars(spend.cost), attempt > 1 && `attempt ${attempt}`]
      return `  ${id.padEnd(width)}  ${sessionId}  ${doing}  ${figures.filter(Boolean).join(', ')}`
    })
    if (running.size > shown.length) rows.push(`  and ${running.size - shown.length} more`)
    const totals = [
      `${this.finished}/${this.total} finished`,
      this.failed > 0 && `${this.failed} without success`,
      `${running.size} running`,
      budget === undefined ? spent > 0 && dollars(spent) : `${dollars(spent)} of ${dollars(budget)}`,
      duration((Date.now() - this.startedAt) / 1000),
    ]
    rows.push(paint('bold', totals.filter(Boolean).join(', ')))
    stderr.write(`${this.erase()}${NO_WRAP}${rows.join('\n')}\n${WRAP}`)
    this.drawnRows = rows.length
  }
}
