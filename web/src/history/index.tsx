// The History tab: every turn as a tree, and the files' difference between any two points of it.
import { type ReactNode, useState } from 'react'
import type { DiffResult, HistoryPoint, SessionHistory } from '../../../src/protocol/client.ts'
import { oneLine } from '../../../src/protocol/display.ts'
import {
  CUT_DIFF,
  describeDisk,
  describePoint,
  type DiffPoint,
  type HistoryRow,
  parseDiffPoint,
  rowsOf,
} from '../../../src/protocol/history.ts'
import { type PatchedFile, pathsOf } from '../../../src/protocol/patch.ts'
import type { RewindTarget } from '../../../src/protocol/rewind-flow.ts'
import type { Feed } from '../chat/feed.ts'
import { Problem } from '../common/dialog.tsx'
import { useLoaded, useResult } from '../common/loading.ts'
import { goTo } from '../common/route.ts'
import { CommentablePatch } from '../review/commentable-patch.tsx'
import { CommentTray } from '../review/comment-tray.tsx'
import { visible } from '../text/visible.ts'
import { RewindDialog } from '../chat/rewind.tsx'
import { Tree } from './tree.tsx'

interface ComparisonProps {
  readonly feed: Feed
  readonly from: DiffPoint
  readonly to: DiffPoint
  readonly onRestore: (target: RewindTarget) => void
}

function Comparison({ feed, from, to, onRestore }: ComparisonProps): ReactNode {
  const { value, error } = useResult<DiffResult>(() => feed.client.diff({ from, to }), [feed.lastChangeSeq])
  if (error) return <Problem text={error.message} />
  if (!value?.patch) return <p className="faint">{value ? 'No file differs.' : 'Comparing…'}</p>
  const points = [from, to].filter((point): point is HistoryPoint => point !== 'now')
  const actions = (file: PatchedFile): ReactNode =>
    points.map((restore) => (
      <button
        key={restore}
        className="quiet"
        disabled={feed.isBusy}
        title={`Restore only this file to ${describePoint(restore)}`}
        onClick={() => onRestore({ restore, paths: pathsOf(file) })}
      >
        Restore to {restore}
      </button>
    ))
  return (
    <>
      <Problem text={value.isCut ? CUT_DIFF : undefined} />
      <CommentablePatch
        sessionId={feed.id}
        source={`from ${describePoint(from)} to ${describePoint(to)}`}
        patch={value.patch}
        actions={actions}
      />
    </>
  )
}

function headingOf({ point, label }: HistoryRow): string {
  const text = typeof point === 'number' && point > 0 ? `Turn ${point}: ${label}` : label
  return visible(oneLine(text.charAt(0).toUpperCase() + text.slice(1), 200))
}

export function History({ feed }: { readonly feed: Feed }): ReactNode {
  const { value: history, error } = useLoaded<SessionHistory>(`/sessions/${feed.id}/history`, feed.lastChangeSeq)
  const [picked, setPicked] = useState<{ readonly to: DiffPoint; readonly from?: DiffPoint }>()
  const [target, setTarget] = useState<RewindTarget>()
  if (!history) return <Problem text={error?.message} />

  const rows = rowsOf(history)
  const to = picked?.to ?? history.current
  const row = rows.find(({ point }) => point === to)
  const from = picked?.from ?? row?.parent ?? 'now'
  return (
    <div className="history">
      <aside>
        <Tree rows={rows} selected={to} onSelect={(point) => setPicked({ to: point })} />
        <p className="faint">Indented turns were taken back. {describeDisk(history)}</p>
      </aside>
      <section aria-label="Changes">
        <Problem text={error?.message} />
        <h2>{row && headingOf(row)}</h2>
        <div className="history-actions">
          <label>
            Changes since
            <select value={from} onChange={(event) => setPicked({ to, from: parseDiffPoint(event.target.value) })}>
              {rows.map(({ point }) => (
                <option key={point} value={point}>
                  {describePoint(point)}
                </option>
              ))}
            </select>
          </label>
          {feed.canUndoRewind && <button onClick={() => setTarget({})}>Undo the rewind</button>}
          {to !== 'now' && (
            <button className="primary" disabled={feed.isBusy} onClick={() => setTarget({ restore: to })}>
              Restore this point
            </button>
          )}
        </div>
        <Comparison key={`${from} ${to}`} {...{ feed, from, to }} onRestore={setTarget} />
        <CommentTray client={feed.client} onSent={() => goTo(feed.id)} />
      </section>
      {target && <RewindDialog client={feed.client} target={target} onClose={() => setTarget(undefined)} />}
    </div>
  )
}
