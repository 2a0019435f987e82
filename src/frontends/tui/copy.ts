import { codeBlocksOf, textToCopy } from '../../protocol/transcript/answers.ts'
import { printable } from '../../util/printable.ts'
import { count } from '../../util/text.ts'
import { copyText } from './clipboard.ts'
import type { CommandAction } from './commands.ts'

export const copy: CommandAction = async ({ screen, session }, words) => {
  const { text, name } = textToCopy(session.transcript.items, words)
  // An escape sequence from the model would be obeyed by the terminal that the text is pasted into.
  const way = await copyText(screen, printable(text))
  const report = {
    desktop: `Copied ${name}.`,
    tmux: `Copied ${name} to tmux's buffer, and to your terminal's clipboard if it allows OSC 52.`,
    terminal: `Sent ${name} to your terminal's clipboard. If it isn't there, allow OSC 52 in the terminal's settings.`,
  }[way]
  const blocks = words === '' ? codeBlocksOf(text).length : 0
  return blocks > 0 ? `${report}\nIt has ${count(blocks, 'code block')}: /copy 1 copies the first alone.` : report
}
