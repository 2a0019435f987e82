// A patch on whose lines a person can comment.
import { createContext, type KeyboardEvent, type ReactNode, use, useMemo, useRef, useState } from 'react'
import { type Annotation, Diff, type DiffLine, type DiffProps, linesOf, Patch, type PatchProps } from '../text/diff.tsx'
import { CommentBox } from './comment-box.tsx'
import { changeComments, describeLines, isWritten, type LineComment, useComments } from './comments.ts'

interface Place {
  readonly sessionId: string
  /** Ends "in the diff …", as "of turn 2" does. */
  readonly source: string
}

/** Indexes into the lines of a diff. */
interface Range {
  readonly first: number
  readonly last: number
}

const PlaceContext = createContext<Place>({ sessionId: '', source: '' })

const between = (a: number, b: number): Range => ({ first: Math.min(a, b), last: Math.max(a, b) })
const isSame = (a: DiffLine, b: DiffLine | undefined): boolean =>
  a.number === b?.number && a.kind === b?.kind && a.text === b.text

/** A comment shows in every diff that has its lines. Elsewhere, only the tray lists it. */
function rangeOf(comment: LineComment, lines: readonly DiffLine[]): (Range & { readonly id: string })[] {
  const first = lines.findIndex((_line, start) => comment.lines.every((line, at) => isSame(line, lines[start + at])))
  return first < 0 ? [] : [{ id: comment.id, first, last: first + comment.lines.length - 1 }]
}

function CommentableDiff(props: DiffProps): ReactNode {
  const { path, diff } = props
  const { sessionId, source } = use(PlaceContext)
  const lines = useMemo(() => linesOf(diff), [diff])
  const controls = useRef(new Map<number, HTMLElement | null>())
  /** The line that Tab stops at, and the one that a range starts from. */
  const [{ cursor, anchor }, setSelection] = useState<{ cursor: number; anchor?: number }>({ cursor: 0 })
  const [openedId, setOpenedId] = useState<string>()
  // As text, so that typing in a comment doesn't draw the diff again.
  const placed = useComments(sessionId, ({ list }) =>
    JSON.stringify(list.flatMap((comment) => (comment.path === path ? rangeOf(comment, lines) : []))),
  )
  const ranges = JSON.parse(placed) as ReturnType<typeof rangeOf>
  const marked = anchor === undefined ? ranges : [...ranges, between(anchor, cursor)]
  const isCode = (index: number): boolean => lines[index]?.number !== undefined
  const tabStop = isCode(cursor) ? cursor : lines.findIndex(({ number }) => number !== undefined)

  function open({ first, last }: Range): void {
    const id = crypto.randomUUID()
    const comment = { id, path, source, lines: lines.slice(first, last + 1), text: '' }
    changeComments(sessionId, (list) => [...list.filter(isWritten), comment])
    setOpenedId(id)
  }

  function move(event: KeyboardEvent, index: number): void {
    const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -20, PageDown: 20, Home: -Infinity, End: Infinity }[event.key]
    if (step === undefined) return
    event.preventDefault()
    const shown = [...controls.current].flatMap(([at, node]) => (node ? [at] : [])).toSorted((a, b) => a - b)
    const next = shown[Math.max(0, Math.min(shown.length - 1, shown.indexOf(index) + step))] ?? index
    setSelection({ cursor: next, anchor: event.shiftKey ? (anchor ?? index) : undefined })
    controls.current.get(next)?.focus()
  }

  function annotate(index: number): Annotation {
    const line = lines[index]
    if (!line || !isCode(index)) return {}
    const control = (
      <button
        ref={(node) => void controls.current.set(index, node)}
        className="line-control"
        aria-label={`Comment on ${describeLines([line])}`}
        tabIndex={index === tabStop ? 0 : -1}
        onKeyDown={(event) => move(event, index)}
        onClick={({ shiftKey, detail }) => {
          const isByKey = detail === 0
          open(between(isByKey ? (anchor ?? index) : shiftKey ? tabStop : index, index))
          setSelection({ cursor: index })
        }}
      />
    )
    const below = ranges
      .filter(({ last }) => last === index)
      .map(({ id, first, last }) => (
        <CommentBox
          key={id}
          {...{ sessionId, id }}
          takesFocus={id === openedId}
          lineAbove={isCode(first - 1) ? lines[first - 1] : undefined}
          onLeave={() => controls.current.get(last)?.focus()}
        />
      ))
    return { control, below, isMarked: marked.some(({ first, last }) => first <= index && index <= last) }
  }

  return <Diff {...props} annotate={annotate} />
}

export function CommentablePatch({ sessionId, source, ...patch }: Place & Omit<PatchProps, 'File'>): ReactNode {
  const place = useMemo(() => ({ sessionId, source }), [sessionId, source])
  return (
    <PlaceContext value={place}>
      <p className="faint comment-help">
        To comment on a line, press its number. <span>For a range, hold Shift while you click or use ↑ ↓.</span>
      </p>
      <Patch {...patch} File={CommentableDiff} />
    </PlaceContext>
  )
}
