// The commands that the page runs itself. One of the session's own with the same name comes first.
import type { CommandInfo } from '../../../src/protocol/client.ts'
import { textToCopy } from '../../../src/protocol/transcript/answers.ts'
import type { Feed } from './feed.ts'

export interface PageCommand extends CommandInfo {
  readonly run?: (words: string) => Promise<void>
}

export const HELP: PageCommand = { name: 'help', description: 'keys and commands' }

export function withPageCommands(own: readonly CommandInfo[], page: readonly PageCommand[]): PageCommand[] {
  const added = page.filter(({ name }) => !own.some((command) => command.name === name))
  return [...own, ...added].sort((a, b) => a.name.localeCompare(b.name))
}

export function commandsFor(feed: Feed): PageCommand[] {
  return [
    {
      name: 'copy',
      description: 'copy the last answer, or a code block in it',
      hint: '[code|N]',
      async run(words) {
        const { text, name } = textToCopy(feed.transcript.items, words)
        await navigator.clipboard.writeText(text)
        feed.show({ kind: 'notice', text: `copied ${name}` })
      },
    },
    {
      name: 'rename',
      description: 'give this session a title',
      hint: '[title]',
      run: async (words) => void (await feed.client.rename(words)),
    },
  ]
}
