import type { CommandInfo, SessionClient } from '../../protocol/client.ts'

/** Commands for what the protocol has no request for. The editor's session runs them itself. */
const EDITOR_COMMANDS: readonly CommandInfo[] = [
  {
    name: 'pending',
    description: 'show, run or drop input that waits; run also carries on with a turn that did not finish',
    hint: '[run|drop]',
  },
  { name: 'queue', description: 'give a message a turn of its own, after the current one', hint: 'text' },
  { name: 'rename', description: 'give the session a title; without one, its first prompt', hint: '[title]' },
  {
    name: 'restore',
    description: 'show every turn as a tree, go to the end of any of them, or bring back one file',
    hint: '[turn] [path]',
  },
  {
    name: 'rewind',
    description: 'take back the last turn, or a turn and all after it, with their changes to files',
    hint: '[turn|undo]',
  },
]

/** People may have had commands of these names before the editor did, and theirs keep working. */
const REPLACEABLE = new Set(['rename', 'restore'])

/** Whether the editor's session runs the command of this name, among those that `commandsOf` gave. */
export function isEditorCommand(commands: readonly CommandInfo[], name: string | undefined): boolean {
  return commands.some((command) => command.name === name && EDITOR_COMMANDS.includes(command))
}

/** All commands that the editor can offer, sorted by name. */
export async function commandsOf(client: SessionClient): Promise<CommandInfo[]> {
  const theirs = await client.commands()
  const own = EDITOR_COMMANDS.filter(
    ({ name }) => !REPLACEABLE.has(name) || !theirs.some((other) => other.name === name),
  )
  const others = theirs.filter(({ name }) => !own.some((command) => command.name === name))
  return [...others, ...own].toSorted((a, b) => (a.name < b.name ? -1 : 1))
}
