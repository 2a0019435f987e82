import { type KeyboardEvent, type ReactNode, useEffect, useRef } from 'react'
import type { DiffLine } from '../text/diff.tsx'
import { changeComments, describeLines, isWritten, type LineComment, removeComment, useComments } from './comments.ts'

interface Props {
  readonly sessionId: string
  readonly id: string
  readonly takesFocus: boolean
  /** The line that the comment can grow by. A touch screen has no Shift key to make a range with. */
  readonly lineAbove: DiffLine | undefined
  /** Gives the focus back to the diff. */
  readonly onLeave: () => void
}

/** One comment, below its last line. Each key press is saved. */
export function CommentBox({ sessionId, id, takesFocus, lineAbove, onLeave }: Props): ReactNode {
  const comment = useComments(sessionId, ({ list }) => list.find((other) => other.id === id))
  const editor = useRef<HTMLTextAreaElement>(null)
  useEffect(() => void (takesFocus && editor.current?.focus()), [takesFocus])
  if (!comment) return null
  const label = `Your comment on ${describeLines(comment.lines)}`

  const change = (fields: Partial<LineComment>): void =>
    changeComments(sessionId, (list) => list.map((other) => (other.id === id ? { ...other, ...fields } : other)))

  function remove(): void {
    onLeave()
    removeComment(sessionId, id)
  }

  const leaveByKey = (event: KeyboardEvent): void => {
    const isDone = event.key === 'Escape' || (event.key === 'Enter' && (event.ctrlKey || event.metaKey))
    if (!isDone || event.nativeEvent.isComposing) return
    // Esc would otherwise close the dialog too, or stop the agent.
    event.preventDefault()
    event.stopPropagation()
    if (isWritten(comment)) onLeave()
    else remove()
  }

  return (
    <section className="comment" onKeyDown={leaveByKey}>
      <textarea
        ref={editor}
        aria-label={label}
        placeholder="What should change here?"
        rows={2}
        maxLength={10_000}
        value={comment.text}
        onChange={({ target }) => change({ text: target.value })}
      />
      <p>
        <span className="faint">On {describeLines(comment.lines)}</span>
        <button
          className="quiet"
          aria-disabled={!lineAbove}
          onClick={() => lineAbove && change({ lines: [lineAbove, ...comment.lines] })}
        >
          Add the line above
        </button>
        <button className="quiet" onClick={remove}>
          Remove
        </button>
      </p>
    </section>
  )
}
