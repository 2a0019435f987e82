import { type Watcher, watchLog } from '../../archive/watch.ts'
import { printable } from '../../kernel/printable.ts'
import { formatTime } from '../../kernel/text.ts'
import type { SessionEvent } from '../../session/events.ts'
import { Queue } from '../../session/queue.ts'
import type { SessionHeader } from '../../session/store.ts'
import { headerLine } from '../../store/format.ts'
import { isHeld } from '../../store/holder.ts'
import { idOf } from '../../store/layout.ts'
import { type Entry, entryOf } from '../../transcript/index.ts'
import { escapeMarkdown, toMarkdown } from '../../transcript/markdown.ts'
import { EXIT, fail } from '../exit.ts'
import { print, printJson, printVerbatim } from '../output.ts'
import { describeParked, parkedIn } from '../parked.ts'
import { Narrator } from './narrator.ts'
import { endWithReader, type Flags, layout } from './place.ts'

type View = Omit<Watcher, 'damage'>

const asJson: View = { begin: (header) => printJson(JSON.parse(headerLine(header))), event: printJson }

function origin({ cwd, createdAt, parent, spawnedBy }: SessionHeader): string {
  return `in ${cwd}, started ${formatTime(createdAt)}${parent ? `, forked from ${parent.id} after turn ${parent.turn}` : ''}${spawnedBy ? `, a subagent of ${spawnedBy}` : ''}`
}

function onEntry(event: SessionEvent, write: (entry: Entry) => unknown): void {
  const entry = entryOf(event)
  if (entry) write(entry)
}

/** Damage is reported and passed over, so that all the rest can be seen. */
async function present(path: string, view: View, follow?: boolean): Promise<number> {
  endWithReader()
  let exitCode: number = EXIT.done
  const damage = ({ message }: Error): void => void (exitCode = fail({ code: 'SESSION_DAMAGED', message }))
  await watchLog(path, { ...view, damage }, { follow })
  return exitCode
}

export async function show(prefix: string, { json, follow }: Flags & { follow?: boolean }): Promise<number> {
  const path = layout.resolve(prefix)
  if (json) return present(path, asJson, follow)

  const narrator = new Narrator()
  const queues = { 'next-step': new Queue(), 'next-turn': new Queue() }
  let isTurnOpen = false
  const view: View = {
    begin: (header) => print(printable(`Session ${idOf(path)}, ${origin(header)}`)),
    event: (event) => {
      if (event.type === 'agent/inbox/spliced') queues[event.data.target].splice(event.data)
      if (event.type === 'turn/start' || event.type === 'turn/end') isTurnOpen = event.type === 'turn/start'
      onEntry(event, (entry) => process.stdout.write(narrator.tell(entry)))
    },
  }
  const exitCode = await present(path, view, follow)
  process.stdout.write(narrator.endLine() + narrator.total())
  const crashed = `Its process died here. Carry on with: reins run --resume ${idOf(path)}`
  if (isTurnOpen) print(`\n${isHeld(path) ? 'It is running. Watch it with --follow.' : crashed}`)
  const parked = parkedIn(queues['next-step'].list(), queues['next-turn'].list())
  if (parked.length > 0) print(printable(`\nWaiting in the inbox:\n${parked.map(describeParked).join('\n')}`))
  return exitCode
}

async function exportPage(path: string): Promise<number> {
  endWithReader()
  const { html, damage } = await (await import('../../archive/trajectory/page.ts')).trajectoryPage(path)
  process.stdout.write(html)
  if (damage === undefined) return EXIT.done
  return fail({ code: 'SESSION_DAMAGED', message: `the page lacks a damaged part of the log: ${damage}` })
}

export function exportSession(prefix: string, { json, html }: Flags & { html?: boolean }): Promise<number> {
  const path = layout.resolve(prefix)
  if (html) return exportPage(path)
  const asMarkdown: View = {
    begin: (header) => printVerbatim(`# Session ${idOf(path)}\n\nWorked ${escapeMarkdown(origin(header))}.\n\n`),
    event: (event) => onEntry(event, (entry) => printVerbatim(toMarkdown(entry))),
  }
  return present(path, json ? asJson : asMarkdown)
}
