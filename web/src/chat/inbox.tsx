import { type KeyboardEvent, type ReactNode, useEffect, useState } from 'react'
import type { InboxChange } from '../../../src/protocol/client.ts'
import { count } from '../../../src/protocol/display.ts'
import { holdWhileEditing } from '../../../src/protocol/hold.ts'
import { Problem } from '../common/dialog.tsx'
import { useAction } from '../common/loading.ts'
import type { Feed } from './feed.ts'
import { actionOf } from './keys.ts'

interface Editing {
  readonly id: string
  readonly text: string
  readonly release: () => Promise<void>
}

interface Props {
  readonly feed: Feed
  /** The control that had the focus is about to go. */
  readonly onLeave: () => void
}

/** The person's messages that wait, to edit, drop or promote. */
export function Inbox({ feed, onLeave }: Props): ReactNode {
  // Kept here and not in a row, so that an edit in progress outlasts the agent's taking the message.
  const [editing, setEditing] = useState<Editing>()
  const { waiting, client } = feed
  const { run, problem } = useAction(waiting.map(({ id }) => id).join(), editing?.id, feed.isConnected)
  useEffect(() => () => void editing?.release(), [editing?.release])
  const close = (): void => (setEditing(undefined), onLeave())
  const edit = (change: InboxChange): Promise<boolean> => run(() => client.editInbox(change))
  const open = (id: string, text: string): void =>
    void run(async () => setEditing({ id, text, release: await holdWhileEditing(client, id) }))
  const save = ({ id, text }: Editing): void =>
    void edit({ action: 'edit', id, text }).then((isDone) => isDone && close())

  function onKeyDown(event: KeyboardEvent): void {
    const action = actionOf(event)
    if (action === 'stop') close()
    else if (action === 'send' && event.target instanceof HTMLTextAreaElement) event.target.form?.requestSubmit()
    else return
    event.preventDefault()
  }

  if (waiting.length === 0 && !editing && !problem) return null
  return (
    <section className="inbox" aria-label="Pending messages">
      <ul>
        {waiting
          .filter(({ id }) => id !== editing?.id)
          .map(({ id, target, text, imageCount }) => (
            <li key={id}>
              <span className="chip">{target === 'next-step' ? 'next step' : 'own turn'}</span>
              <span className="words">{text}</span>
              {imageCount > 0 && <span className="chip">{count(imageCount, 'image')}</span>}
              {target === 'next-turn' && feed.isRunning && (
                <button className="quiet" onClick={() => void edit({ action: 'promote', id })}>
                  Steer now
                </button>
              )}
              <button className="quiet" onClick={() => open(id, text)}>
                Edit
              </button>
              <button className="quiet" onClick={() => void edit({ action: 'drop', ids: [id] })}>
                Drop
              </button>
            </li>
          ))}
      </ul>
      {editing && (
        <form className="inline" action={() => save(editing)} onKeyDown={onKeyDown}>
          <textarea
            aria-label="Pending message"
            autoFocus
            required
            onFocus={({ target }) => target.setSelectionRange(target.value.length, target.value.length)}
            value={editing.text}
            onChange={({ target }) => setEditing({ ...editing, text: target.value })}
          />
          <button type="button" onClick={close}>
            Cancel
          </button>
          <button className="primary">Save</button>
        </form>
      )}
      <Problem text={problem} />
    </section>
  )
}
