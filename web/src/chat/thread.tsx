import { type ReactNode, type Ref, useImperativeHandle, useRef, useState } from 'react'
import type { RewindTarget } from '../../../src/protocol/rewind-flow.ts'
import type { Item } from '../../../src/protocol/transcript/reducer.ts'
import { ErrorBoundary } from '../common/error-boundary.tsx'
import { RewindDialog } from './rewind.tsx'
import type { Feed } from './feed.ts'
import { Items } from './items.tsx'
import { TurnActions } from './turn-actions.tsx'

export interface ThreadHandle {
  readonly showEnd: () => void
  /** Takes back `turn`, after a preview, and puts its prompt in the editor. */
  readonly editPrompt: (turn: number) => void
}

interface Props {
  readonly feed: Feed
  readonly ref: Ref<ThreadHandle>
  readonly onRewound: () => void
}

const NEAR_END_PX = 120

interface Turn {
  /** 0 for what comes before any turn. */
  readonly turn: number
  readonly items: Item[]
}

function turnsOf(items: readonly Item[]): Turn[] {
  const turns: Turn[] = [{ turn: 0, items: [] }]
  for (const item of items) {
    if (item.kind === 'turn') turns.push({ turn: item.turn, items: [] })
    else turns.at(-1)?.items.push(item)
  }
  return turns.filter((turn) => turn.items.length > 0)
}

interface TurnProps extends Turn {
  readonly feed: Feed
  readonly onEdit: () => void
}

/** A turn's items, with a button beside the prompt that began it. */
function TurnItems({ feed, turn, items, onEdit }: TurnProps): ReactNode {
  const part = (start: number, end?: number): ReactNode => (
    <Items items={items.slice(start, end)} subagents={feed.transcript.children} />
  )
  const at = turn > 0 ? items.findIndex((item) => item.kind === 'input' && !item.plugin) : -1
  if (at < 0) return part(0)
  return (
    <>
      {part(0, at)}
      <div className="opening">
        <button
          className="quiet"
          aria-label={`Edit the prompt of turn ${turn}`}
          title="Edit and send again"
          disabled={feed.isBusy}
          onClick={onEdit}
        />
        {part(at, at + 1)}
      </div>
      {part(at + 1)}
    </>
  )
}

export function Thread({ feed, ref, onRewound }: Props): ReactNode {
  const { client, transcript, isBusy, latest } = feed
  // Kept here and not in a turn, which leaves the page before its rewind has answered.
  const [rewind, setRewind] = useState<RewindTarget>()
  const [isAway, setAway] = useState(false)
  const scroller = useRef<HTMLDivElement>(null)
  // It is laid out from the bottom up, so 0 is the end.
  const showEnd = (): void => scroller.current?.scrollTo({ top: 0 })
  useImperativeHandle(ref, () => ({ showEnd, editPrompt: (turn) => setRewind({ turn }) }))
  // The log comes before the first state, so until then it alone tells whether the last turn goes on.
  const isRunning = feed.state ? feed.isRunning : feed.isTurnOpen
  const lastTurn = latest['turn/start']?.turn
  const turns = turnsOf(transcript.items)
  return (
    <>
      <div
        className="scroller"
        tabIndex={-1}
        ref={scroller}
        onScroll={({ currentTarget }) => setAway(currentTarget.scrollTop < -NEAR_END_PX)}
      >
        <div className="thread" aria-label="Conversation" role="log">
          {feed.hasEarlier && (
            <button className="earlier" onClick={() => feed.showEarlier()}>
              Show earlier steps
            </button>
          )}
          {turns.map(({ turn, items }) => (
            <article key={turn}>
              <ErrorBoundary>
                <TurnItems {...{ feed, turn, items }} onEdit={() => setRewind({ turn })} />
              </ErrorBoundary>
              {turn > 0 && !(isRunning && turn === lastTurn) && (
                <TurnActions
                  client={client}
                  turn={turn}
                  answer={items.findLast((item) => item.kind === 'reply')?.text}
                  onRewind={isBusy ? undefined : () => setRewind({ turn })}
                />
              )}
            </article>
          ))}
          {feed.canUndoRewind && (
            <button className="earlier" onClick={() => setRewind({})}>
              Undo the rewind
            </button>
          )}
          {feed.state?.warnings.map((text) => (
            <p key={text} className="notice">
              {text}
            </p>
          ))}
        </div>
      </div>
      {isAway && (
        <div className="to-end">
          <button onClick={showEnd}>↓ Latest</button>
        </div>
      )}
      {rewind && (
        <RewindDialog client={client} target={rewind} onDone={onRewound} onClose={() => setRewind(undefined)} />
      )}
    </>
  )
}
