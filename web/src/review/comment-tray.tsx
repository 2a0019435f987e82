import type { ReactNode } from 'react'
import type { SessionClient } from '../../../src/protocol/client.ts'
import { count, oneLine } from '../../../src/protocol/display.ts'
import { showPath } from '../../../src/protocol/patch.ts'
import { Problem } from '../common/dialog.tsx'
import { useAction } from '../common/loading.ts'
import { changeComments, describeLines, isWritten, messageOf, removeComment, useComments } from './comments.ts'
import { assertNothingParked } from './parked.ts'

interface Props {
  readonly client: SessionClient
  readonly onSent: () => void
}

/** Lists the session's unsent comments, from whichever diff, and sends them as one message. */
export function CommentTray({ client, onSent }: Props): ReactNode {
  const { messageId, list } = useComments(client.id, (comments) => comments)
  const { run, isBusy, problem } = useAction()
  const written = list.filter(isWritten)
  if (written.length === 0) return null

  async function send(): Promise<void> {
    await assertNothingParked(client)
    await client.send({ id: messageId, as: 'followup', text: messageOf(written) })
    // What was written or changed meanwhile has not been sent.
    changeComments(client.id, (now) =>
      now.filter(({ id, text }) => !list.some((sent) => sent.id === id && sent.text === text)),
    )
    onSent()
  }

  return (
    <section className="comment-tray" aria-label="Unsent comments">
      <details>
        <summary>{count(written.length, 'unsent comment')}</summary>
        <ul>
          {written.map(({ id, path, lines, text }) => (
            <li key={id}>
              <span>
                <code>{showPath(path)}</code>, {describeLines(lines)}: {oneLine(text, 200)}
              </span>
              <button className="quiet" onClick={({ detail }) => detail < 2 && removeComment(client.id, id)}>
                Remove
              </button>
            </li>
          ))}
        </ul>
      </details>
      <button className="primary" disabled={isBusy} onClick={() => void run(send)}>
        Send {count(written.length, 'comment')}
      </button>
      <Problem text={problem} />
    </section>
  )
}
