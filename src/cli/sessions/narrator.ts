import { count, oneLine } from '../../kernel/text.ts'
import type { Entry } from '../../transcript/index.ts'
import { showDiff } from '../diff.ts'
import { paint, printable } from '../terminal.ts'
import { formatTime } from './place.ts'

const WIDTH = 160
const RESULT_LINES = 3

const styled = (style: Parameters<typeof paint>[0], text: string): string =>
  `${paint(style, printable(text), process.stdout)}\n`
const indent = (text: string, margin: string): string => text.replaceAll(/^/gm, margin)

function excerpt(text: string): string {
  const lines = text.split('\n')
  const rest = lines.length > RESULT_LINES ? [`… ${count(lines.length - RESULT_LINES, 'more line')}`] : []
  return [...lines.slice(0, RESULT_LINES).map((line) => oneLine(line, WIDTH)), ...rest].join('\n')
}

/** Tells a session as text. Replies are told from their chunks, so one that is still streaming shows too. */
export class Narrator {
  private hasStreamed = false
  private isMidLine = false

  tell(entry: Entry): string {
    if (entry.kind === 'streaming') {
      if (entry.of !== 'text' || entry.text === '') return ''
      this.hasStreamed = true
      this.isMidLine = !entry.text.endsWith('\n')
      return printable(entry.text)
    }
    const lines = this.linesFor(entry)
    return lines && this.endLine() + lines
  }

  endLine(): string {
    const ending = this.isMidLine ? '\n' : ''
    this.isMidLine = false
    return ending
  }

  private linesFor(entry: Exclude<Entry, { kind: 'streaming' }>): string {
    switch (entry.kind) {
      case 'turn':
        return `\n${styled('bold', `Turn ${entry.turn}, ${formatTime(entry.time)}`)}`
      case 'step':
        this.hasStreamed = false
        return styled('dim', `[${entry.turn}.${entry.step}]`)
      case 'input':
        return entry.plugin
          ? styled('dim', indent(entry.text, `${entry.plugin}> `))
          : styled('green', indent(entry.text, '> '))
      case 'reply':
        return this.hasStreamed || !entry.text ? '' : `${printable(entry.text)}\n`
      case 'call':
        return styled('cyan', `• ${oneLine(`${entry.name} ${entry.subject}`, WIDTH)}`)
      case 'result':
        return (
          styled(entry.isError ? 'red' : 'dim', indent(excerpt(entry.text), '    ')) +
          (entry.diff ? `${showDiff(entry.diff, process.stdout)}\n` : '')
        )
      case 'todo':
        return styled('dim', indent(entry.lines.join('\n'), '    '))
      case 'notice':
        return styled('bold', `Note: ${entry.text}`)
      case 'ending':
        return entry.reason.kind === 'completed' ? '' : styled('red', `The turn ended: ${entry.summary}.`)
      default:
        return ''
    }
  }
}
