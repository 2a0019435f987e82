import { homedir } from 'node:os'
import type { Command } from 'commander'
import { printable } from '../../../util/printable.ts'
import { formatTime } from '../../../util/text.ts'
import { createSessionManager } from '../../../host/sessions/manager.ts'
import type { SessionListing } from '../../../host/sessions/types.ts'
import { ReinsError } from '../../../util/errors.ts'
import { suggestion } from '../../../util/nearest.ts'
import { defaultHome } from '../../../util/home.ts'
import { worktreeAround } from '../../../util/worktree-paths.ts'
import { EXIT } from '../output/exit.ts'
import { print, say, toJson } from '../output/print.ts'
import { paint } from '../output/terminal.ts'
import { type Flags, scopeOf } from './place.ts'

type Status = SessionListing['status']

const FOLDER_WIDTH = 28
const MARKS: Record<Status, string> = {
  running: '[running] ',
  asking: '[waiting for you] ',
  open: '[open] ',
  idle: '',
  crashed: '[crashed] ',
  unreadable: '[unreadable] ',
}
const ACTIVITIES: Partial<Record<Status, string>> = { running: 'working', asking: 'asking', open: 'idle' }

/** Scripts rely on `status` being `running` whenever a process holds the session. `activity` says what it does there. */
function jsonOf(session: SessionListing): string {
  const activity = ACTIVITIES[session.status]
  return toJson(activity ? { ...session, status: 'running', activity } : session)
}

function shorten(cwd: string): string {
  const path = `${cwd}/`.startsWith(`${homedir()}/`) ? `~${cwd.slice(homedir().length)}` : cwd
  return path.length > FOLDER_WIDTH ? `…${path.slice(1 - FOLDER_WIDTH)}` : path
}

/** A worktree's own path is long and says little, so it goes by its name. */
function folderLabel(cwd = ''): string {
  const worktree = worktreeAround(cwd, defaultHome())
  return worktree ? `${shorten(worktree.mainFolder)} (worktree ${worktree.name})` : shorten(cwd)
}

function table(sessions: SessionListing[]): string {
  const folders = new Map<string | undefined, string>()
  let idWidth = 0
  for (const { id, cwd } of sessions) {
    if (!folders.has(cwd)) folders.set(cwd, folderLabel(cwd))
    idWidth = Math.max(idWidth, id.length)
  }
  const folderWidth = [...folders.values()].reduce((width, { length }) => Math.max(width, length), 'FOLDER'.length)
  const row = (id: string, time: string, folder: string, title: string): string =>
    `${id.padEnd(idWidth)}  ${time}  ${folder.padEnd(folderWidth)}  ${title}`
  const rows = sessions.map(({ id, updatedAt, cwd, status, parent, spawnedBy, title }) => {
    const marks =
      MARKS[status] + (parent ? `[fork of ${parent.id}] ` : '') + (spawnedBy ? `[subagent of ${spawnedBy}] ` : '')
    return row(id, formatTime(updatedAt), folders.get(cwd) ?? '', marks + title)
  })
  return `${paint('dim', row('ID', 'UPDATED'.padEnd(16), 'FOLDER', 'TITLE'), process.stdout)}\n${printable(rows.join('\n'))}`
}

/** `reins sessions list`. */
export async function list(flags: Flags & { limit?: number }, command: Command): Promise<number> {
  const [word] = command.args
  if (word !== undefined) {
    const known = command.parent?.commands.map((other) => other.name()) ?? []
    throw new ReinsError('USAGE', `unknown command '${word}'. ${suggestion(word, known)}`)
  }
  const sessions = (await createSessionManager().list(scopeOf(flags))).slice(0, flags.limit)
  if (sessions.length > 0) print(flags.json ? sessions.map(jsonOf).join('\n') : table(sessions))
  else if (!flags.json) say('No sessions yet. Start one with "reins run".')
  return EXIT.done
}
