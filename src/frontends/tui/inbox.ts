// The person's messages that the model has not seen yet. They are "parked" while the agent is idle, as after a crash.
import { matchesKey } from '@earendil-works/pi-tui/dist/keys.js'
import type { InboxChange, UnsentMessage, WaitingMessage } from '../../protocol/client.ts'
import { count, oneLine } from '../../util/text.ts'
import type { Chat } from './chat.ts'
import { typedIn } from './line-field.ts'
import { explainInboxError, MessageEdit } from './message-edit.ts'
import { choose, framed, isEscape, panel, REPEAT_DELAY_MS } from './panels.ts'
import { pastedIn } from './pasted-text.ts'
import type { SessionMirror } from './session-mirror.ts'
import { bold, cyan, dim, fit, magenta, safe } from './style.ts'

const MAX_SHOWN = 5

function describe({ target, text, imageCount, isHeld }: WaitingMessage, width: number): string {
  const images = imageCount > 0 ? dim(`[${count(imageCount, 'image')}] `) : ''
  return `${magenta(isHeld ? 'held ' : target === 'next-step' ? 'steer' : 'later')}  ${images}${safe(oneLine(text, width))}`
}

/** A message that someone is editing runs by itself afterwards, and so do those behind it. */
const isAtRest = ({ pending, state }: SessionMirror): boolean => !state.isBusy && !pending.some(({ isHeld }) => isHeld)

export function renderInbox(session: SessionMirror, width: number): string[] {
  const { pending, state } = session
  const isParked = isAtRest(session)
  if (pending.length === 0)
    return isParked && state.isUnfinished ? [dim(fit('  The last turn did not finish. Enter carries on.', width))] : []
  const rest = pending.length > MAX_SHOWN ? `and ${pending.length - MAX_SHOWN} more · ` : ''
  const hint = isParked ? 'Not run yet. Enter runs them · ↑ to edit or drop' : '↑ to edit, drop or promote'
  return [...pending.slice(0, MAX_SHOWN).map((item) => `  ${describe(item, width)}`), dim(`  ${rest}${hint}`)].map(
    (line) => fit(line, width),
  )
}

/** Returns the messages that the change took out of the inbox. */
async function changeInbox(chat: Chat, change: InboxChange): Promise<readonly UnsentMessage[]> {
  try {
    return (await chat.session.client.editInbox(change)).dropped
  } catch (error) {
    chat.showError(explainInboxError(error))
    return []
  }
}

/** Lets the person edit, drop and promote their waiting messages, while the agent goes on. */
export async function browseInbox(chat: Chat): Promise<void> {
  const { screen, session, editor } = chat
  // The next key may come before the state that lacks a dropped message.
  const dropped = new Set<string>()
  const waiting = (): WaitingMessage[] => session.pending.filter(({ id }) => !dropped.has(id))
  // The selection is an id, so that a key never acts on a message that has moved into the place of one that was taken.
  let selected = waiting().at(-1)?.id
  /** A `d` that is pressed twice or held down drops one message. Moving the selection shows that another is meant. */
  let lastDropKeyAt = 0

  async function act(key: string, message: WaitingMessage): Promise<void> {
    const { id, text } = message
    // An older holder can't keep a message waiting, so there it leaves the inbox to be edited.
    if (key === 'e' && !session.state.isLimited) return void (chat.edit = new MessageEdit(chat, message))
    // A dropped message stays one ↑ away, in case the key was a mistake.
    if (key === 'd') editor.addToHistory(text)
    dropped.add(id)
    const taken = await changeInbox(chat, key === 'p' ? { action: 'promote', id } : { action: 'drop', ids: [id] })
    if (key === 'e') chat.restoreDraft(...taken)
  }

  await panel<never>(screen, (close) => ({
    render(width) {
      const messages = waiting()
      const start = Math.max(0, messages.findIndex(({ id }) => id === selected) - MAX_SHOWN)
      const rows = messages
        .slice(start, start + MAX_SHOWN * 2)
        .map((item) => (item.id === selected ? cyan('› ') + bold(describe(item, width)) : `  ${describe(item, width)}`))
      return framed(
        'Waiting for the agent',
        rows.length > 0 ? rows : [dim('  It has taken them all.')],
        '↑↓ · e edit · d drop · p promote to the next step · esc',
        width,
      )
    },
    handleInput(data) {
      const messages = waiting()
      const index = messages.findIndex(({ id }) => id === selected)
      const chosen = messages[index]
      const key = matchesKey(data, 'enter') ? 'e' : typedIn(data)
      if (isEscape(data) || messages.length === 0) return close()
      if (matchesKey(data, 'up')) selected = messages[Math.max(0, index - 1)]?.id
      if (matchesKey(data, 'down')) selected = (messages[index + 1] ?? chosen)?.id
      if (pastedIn(data) !== undefined || (key !== '' && !['e', 'd', 'p'].includes(key))) {
        editor.handleInput(data)
        return close()
      }
      if (key === '') lastDropKeyAt = 0
      if (!chosen || key === '') return
      const isRepeat = key === 'd' && Date.now() - lastDropKeyAt < REPEAT_DELAY_MS
      lastDropKeyAt = Date.now()
      if (isRepeat) return
      void act(key, chosen)
      selected = (messages[index + 1] ?? messages[index - 1])?.id
      if (key !== 'd' || selected === undefined) close()
    },
  }))
}

/**
 * New input wakes the agent, and parked input would then run too, so this asks what becomes of it. It returns the place
 * of the new input, or undefined if the person backs out.
 */
export async function settleParkedInput(
  { screen, session }: Chat,
  { canGoFirst }: { readonly canGoFirst: boolean },
): Promise<'first' | 'last' | undefined> {
  const { pending, client } = session
  if (!isAtRest(session) || pending.length === 0) return 'last'
  const order = await choose(screen, `${count(pending.length, 'earlier message')} did not run.`, [
    { key: 'b', label: 'Run them before this one', value: 'before' },
    ...(canGoFirst ? [{ key: 'a', label: 'Run them after it', value: 'after' }] : []),
    { key: 'd', label: 'Drop them', value: 'drop' },
  ])
  if (order === undefined) return undefined
  // Other clients may have changed the inbox meanwhile. The answer is only about the messages that were counted.
  const parked = session.pending.filter(({ id }) => pending.some((counted) => counted.id === id))
  const affected =
    order === 'drop' ? parked : parked.filter(({ target }) => order === 'after' && target === 'next-step')
  const ids = affected.map(({ id }) => id)
  if (ids.length > 0) await client.editInbox({ action: order === 'drop' ? 'drop' : 'defer', ids })
  return order === 'after' ? 'first' : 'last'
}
