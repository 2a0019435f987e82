// The commands that read a session's log, or leave one session for another.
import { writeFileSync } from 'node:fs'
import type { SessionListing } from '../../host/sessions/types.ts'
import { entryReader } from '../../protocol/transcript/entries.ts'
import { toMarkdown } from '../../protocol/transcript/markdown.ts'
import { ReinsError } from '../../util/errors.ts'
import { absolutePath } from '../../util/paths.ts'
import { formatTime } from '../../util/text.ts'
import type { Chat } from './chat.ts'
import { assertIdle, parseTurn } from './command-checks.ts'
import type { CommandAction } from './commands.ts'
import { askLine, choose } from './panels.ts'

const STATUS_WORDS: Record<SessionListing['status'], string> = {
  running: 'at work',
  asking: 'waits for you',
  open: 'open elsewhere',
  idle: '',
  crashed: 'crashed',
  unreadable: 'unreadable',
}

/** Leaving stops a session only if this process holds it. */
function assertCanLeave(chat: Chat): void {
  if (chat.session.state.holder === 'here') assertIdle(chat)
}

export const startNew: CommandAction = async (chat) => {
  assertCanLeave(chat)
  await chat.app.switchTo(await chat.app.createLike(chat), { keepsMode: true })
}

export const resume: CommandAction = async (chat, text) => {
  assertCanLeave(chat)
  const { app, screen, session } = chat
  const others = (await app.manager.list(session.state.cwd)).filter(
    ({ id, title, spawnedBy }) => id !== session.client.id && title !== '' && !spawnedBy,
  )
  if (!text && others.length === 0) return 'This folder has no other session.'
  const choices = others.map(({ id, title, updatedAt, status, parent }) => ({
    value: id,
    label: parent ? `[fork at turn ${parent.turn}] ${title}` : title,
    // The status comes first, since a narrow screen cuts off the end.
    detail: [STATUS_WORDS[status], id, formatTime(updatedAt)].filter(Boolean).join(', '),
  }))
  const id = await (text ? app.manager.resolve(text) : choose(screen, 'Resume which session?', choices))
  if (id === undefined) return undefined
  if (!others.some((other) => other.id === id))
    throw new ReinsError('USAGE', `that is no other session of this folder. Quit, and run: reins --resume ${id}`)
  // Another client may have set this session to work while the list was open.
  assertCanLeave(chat)
  return void (await app.switchTo(await app.open(id)))
}

export const rename: CommandAction = async ({ screen, session: { client, state } }, text) => {
  const question = 'The title of this session. Left empty, it is the first prompt.'
  const title = text || (await askLine(screen, question, { initial: state.title }))
  if (title !== undefined) await client.rename(title)
}

export const fork: CommandAction = async (chat, text) => {
  assertIdle(chat)
  const { app, session } = chat
  const { id } = await session.client.fork(parseTurn(text))
  const copy = await app.switchTo(await app.open(id), { keepsMode: true })
  copy.show({
    kind: 'remark',
    text: `This is the fork ${id}. The original is ${session.client.id}, which keeps any pending messages; the two share the same files.`,
  })
}

export const exportSession: CommandAction = async (chat, text) => {
  const { client, state } = chat.session
  const parts = [`# Session ${client.id}\n\n`]
  const entryOf = entryReader()
  const reading = await client.events(
    0,
    (update) => {
      const entry = update.kind === 'log' && entryOf(update.event)
      if (entry) parts.push(toMarkdown(entry))
      if (update.kind === 'problem') chat.showError(update.message)
    },
    { skipPastChunks: true },
  )
  reading.close()
  const file = absolutePath(text || `reins-${client.id}.md`, state.cwd)
  // A name that the person gave may be that of a file that they care about, so it is never overwritten.
  writeFileSync(file, parts.join(''), { flag: text ? 'wx' : 'w' })
  return `Saved as ${file}`
}
