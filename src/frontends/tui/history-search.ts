import { matchesKey } from '@earendil-works/pi-tui/dist/keys.js'
import { excerptOf, searchPrompts } from '../../protocol/prompt-search.ts'
import type { Chat } from './chat.ts'
import { LineField } from './line-field.ts'
import { framed, isEscape, panel } from './panels.ts'
import { bold, cyan, dim, plain, safe, underline } from './style.ts'

const VISIBLE_MATCHES = 6

/** Searches earlier prompts as the person types, and puts the one that they pick in the editor. */
export async function searchHistory({ screen, editor, history, questions }: Chat): Promise<void> {
  const prompts = history.all()
  const field = new LineField()
  let matches = searchPrompts(prompts, '')
  let index = 0

  function rows(width: number): string[] {
    if (matches.length === 0) return [dim('  No prompt matches.')]
    const start = Math.max(0, index - VISIBLE_MATCHES + 1)
    return matches.slice(start, start + VISIBLE_MATCHES).map((match, offset) => {
      const [before = '', found = '', after = ''] = excerptOf(match, Math.floor(width / 4)).map(safe)
      const isMarked = start + offset === index
      const text = before + underline(found) + after.slice(0, width)
      return (isMarked ? cyan('› ') : '  ') + (isMarked ? bold : plain)(text)
    })
  }

  await panel<never>(screen, (close) => ({
    render: (width) =>
      framed(
        'Search earlier prompts',
        [...field.render(width), ...rows(width)],
        'ctrl+r or ↓ older · ↑ newer · enter puts it in the editor · esc',
        width,
      ),
    handleInput(data) {
      const picked = matches[index]
      questions.noteTyping()
      if (isEscape(data) || matchesKey(data, 'ctrl+g')) close()
      else if (matchesKey(data, 'enter') || matchesKey(data, 'tab')) {
        if (!picked) return
        // The draft stays one ↑ away.
        editor.addToHistory(editor.text)
        editor.text = picked.prompt
        close()
      } else if (matchesKey(data, 'ctrl+r') || matchesKey(data, 'down')) index = Math.min(index + 1, matches.length - 1)
      else if (matchesKey(data, 'up')) index = Math.max(0, index - 1)
      else {
        field.handleInput(data)
        matches = searchPrompts(prompts, field.text)
        index = 0
      }
    },
  }))
}
