import { count, oneLine } from '../kernel/text.ts'
import type { SessionEvent } from '../session/events.ts'
import { type Entry, entryOf } from '../transcript/index.ts'
import { hasCursor, paint, printable, StatusLine } from './terminal.ts'

const WIDTH = 160
const ACTIVITY = { reasoning: 'thinking', text: 'writing', call: 'writing a tool call' }

/** Shows a run to a person: the answer on stdout, and everything else on stderr. */
export class Progress {
  /** On one screen, text can appear as it streams. Otherwise it waits until it is known to be the answer or not. */
  private readonly isLive = hasCursor(process.stdout) && hasCursor(process.stderr)
  private readonly status = new StatusLine()
  private readonly openCalls = new Map<string, string>()
  private lastShownCall: string | undefined
  private isMidLine = false
  private latestText = ''
  private readonly totals = { steps: 0, input: 0, cached: 0, output: 0 }

  show(event: SessionEvent): void {
    if (event.type === 'step/start') {
      this.totals.steps++
      this.wait('waiting for the model')
    }
    if (event.type === 'assistant/message' && event.data.usage) {
      const { inputTokens, cacheReadTokens = 0, outputTokens } = event.data.usage
      this.totals.input += inputTokens + cacheReadTokens
      this.totals.cached += cacheReadTokens
      this.totals.output += outputTokens
    }
    const entry = entryOf(event)
    if (entry) this.showEntry(entry)
  }

  note(text: string): void {
    this.line(paint('dim', printable(text)))
  }

  /** Prints the last thing that the model said: as the answer, or as an aside if the run didn't get that far. */
  finish(hasAnswer: boolean): void {
    this.clear()
    const text = this.latestText
    if (!hasAnswer) this.demoteLatestText()
    else if (text)
      process.stdout.write((process.stdout.isTTY ? printable(text) : text) + (text.endsWith('\n') ? '' : '\n'))
    const { steps, input, cached, output } = this.totals
    if (input > 0) this.note(`${count(steps, 'step')}, ${input} tokens in (${cached} cached), ${output} out`)
  }

  private showEntry(entry: Entry): void {
    switch (entry.kind) {
      case 'streaming':
        if (this.isLive && entry.of === 'text') this.stream(entry.text)
        else this.wait(ACTIVITY[entry.of])
        break
      case 'reply':
        this.demoteLatestText()
        if (!this.isLive) this.latestText = entry.text
        if (entry.hasCalls) this.demoteLatestText()
        break
      case 'call': {
        const title = printable(oneLine(`${entry.name} ${entry.subject}`, WIDTH))
        this.openCalls.set(entry.callId, title)
        this.lastShownCall = entry.callId
        this.line(`${paint('cyan', '•')} ${title}`)
        this.wait('running')
        break
      }
      case 'result': {
        const whose = entry.callId === this.lastShownCall ? '' : `${this.openCalls.get(entry.callId) ?? 'a call'}: `
        const [headline = ''] = entry.text.replace(/^Error: /, '').split('\n', 1)
        if (entry.isError) this.line(`  ${paint('red', '✗')} ${whose}${printable(oneLine(headline, WIDTH))}`)
        this.openCalls.delete(entry.callId)
        if (this.openCalls.size > 0) this.wait('running')
        break
      }
      default:
    }
  }

  private demoteLatestText(): void {
    if (this.latestText.trim()) this.line(printable(this.latestText.trim()))
    this.latestText = ''
  }

  private stream(text: string): void {
    this.status.hide()
    process.stdout.write(printable(text))
    this.isMidLine = !text.endsWith('\n')
  }

  private wait(label: string): void {
    if (this.isMidLine) this.clear()
    this.status.show(label)
  }

  private line(text: string): void {
    this.clear()
    process.stderr.write(`${text}\n`)
  }

  private clear(): void {
    this.status.hide()
    if (this.isMidLine) process.stdout.write('\n')
    this.isMidLine = false
  }
}
