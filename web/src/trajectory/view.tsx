import { type KeyboardEvent, type ReactNode, useCallback, useEffect, useMemo, useState } from 'react'
import type { Period, Step, Trajectory } from '../../../src/protocol/trajectory.ts'
import { dollars, oneLine } from '../../../src/protocol/display.ts'
import { ErrorBoundary } from '../common/error-boundary.tsx'
import { moved, padded, type Range } from './axis.ts'
import { Charts } from './charts.tsx'
import { duration, percent, short } from './format.ts'
import { GLYPHS } from './lanes.ts'
import { Facts, Panel } from './panel.tsx'
import { Ranking } from './ranking.tsx'
import { type Source, useLatest } from './source.ts'
import { Subagents } from './subagents.tsx'
import { Timeline } from './timeline.tsx'
import './trajectory.css'

const REFRESH_MS = 1000
/** A session that was at work for less of its time than this opens on its last turn. */
const LEAST_BUSY_SHARE = 0.25
const LEGEND = {
  waiting: 'waiting',
  streaming: 'streaming',
  tool: 'tool',
  held: 'backoff or approval',
  failed: 'failed',
}

/** The whole session or a turn, both of which grow with the log, or a fixed stretch of time. */
type Scope = 'all' | number | Range

function useNow({ isRunning, end }: Trajectory): number {
  const [now, setNow] = useState(Date.now)
  useEffect(() => {
    const timer = isRunning ? setInterval(() => setNow(Date.now()), REFRESH_MS / 2) : undefined
    return () => clearInterval(timer)
  }, [isRunning])
  return isRunning ? Math.max(now, end) : end
}

function totalsOf({ turns, steps, spend }: Trajectory, busyMs: number): Record<string, string> {
  const isPriced = spend !== undefined && spend.unpriced < spend.requests
  return {
    Turns: short(turns.length),
    Steps: String(steps.filter(({ plugin }) => !plugin).length),
    'At work': duration(busyMs),
    ...(spend?.promptTokens && {
      'Tokens in': short(spend.promptTokens),
      Cached: percent(spend.cacheReadTokens, spend.promptTokens),
    }),
    Cost: isPriced ? `${dollars(spend.cost)}${spend.unpriced > 0 ? ' + unknown' : ''}` : 'unknown',
  }
}

interface Props {
  readonly source: Source
  readonly title?: ReactNode
}

function Explorer({ source, title, trajectory }: Props & { readonly trajectory: Trajectory }): ReactNode {
  const { turns, steps, marks, isRunning } = trajectory
  const now = useNow(trajectory)
  const busyMs = turns.reduce((sum, { start, end = now }) => sum + end - start, 0)
  const [scope, setScope] = useState<Scope>(
    busyMs < (now - trajectory.start) * LEAST_BUSY_SHARE ? (turns.at(-1)?.turn ?? 'all') : 'all',
  )
  const [position, setPosition] = useState(steps.at(-1)?.position)
  const index = Math.max(
    0,
    steps.findIndex((step) => step.position === position),
  )
  const selected = steps[index]

  const rangeOf = ({ start, end = now }: Period, share?: number): Range => padded({ start, end }, share)
  const whole = rangeOf({ start: trajectory.start })
  function viewOf(wanted: Scope): Range {
    const turn = turns.find((each) => each.turn === wanted)
    return typeof wanted === 'object' ? wanted : turn ? rangeOf(turn) : whole
  }
  const view = viewOf(scope)
  const move = (change: Parameters<typeof moved>[2]): void => setScope((last) => moved(viewOf(last), whole, change))

  /** Selects a step, and brings it into view if it is outside. */
  function reveal(at: number): void {
    const step = steps[at]
    if (!step) return
    setPosition(step.position)
    const { start, end = now } = step
    if (end >= view.start && start <= view.end) return
    move({ shift: (start + end - view.start - view.end) / 2 / (view.end - view.start) })
  }

  function showTurn(turn: number | undefined): void {
    if (turn === undefined) return
    setScope(turn)
    setPosition(steps.find((step) => step.position.startsWith(`${turn}.`))?.position ?? position)
  }

  const showStep = useCallback((step: Step): void => {
    setPosition(step.position)
    setScope(padded({ start: step.start, end: step.end ?? Date.now() }, 0.15))
  }, [])

  const zoomToStep = (): void => selected && setScope(rangeOf(selected, 0.15))

  function onKeyDown(event: KeyboardEvent): void {
    const turnIndex = turns.findLastIndex(({ start }) => start <= (selected?.start ?? 0))
    const hasSteps = ({ turn }: { turn: number }): boolean => steps.some((step) => step.position.startsWith(`${turn}.`))
    const actions: Record<string, () => void> = {
      ArrowLeft: () => (event.shiftKey ? move({ shift: -0.2 }) : reveal(index - 1)),
      ArrowRight: () => (event.shiftKey ? move({ shift: 0.2 }) : reveal(index + 1)),
      Home: () => reveal(0),
      End: () => reveal(steps.length - 1),
      '+': () => move({ scale: 0.5 }),
      '=': () => move({ scale: 0.5 }),
      '-': () => move({ scale: 2 }),
      '0': () => setScope('all'),
      '[': () => showTurn(turns.slice(0, Math.max(0, turnIndex)).findLast(hasSteps)?.turn),
      ']': () => showTurn(turns.slice(turnIndex + 1).find(hasSteps)?.turn),
      Enter: zoomToStep,
    }
    const action = event.ctrlKey || event.metaKey || event.altKey ? undefined : actions[event.key]
    if (action) event.preventDefault()
    action?.()
  }

  const turnOptions = useMemo(
    () =>
      turns.map(({ turn, prompt = '' }, at) => (
        <option key={at} value={turn}>
          Turn {turn} · {oneLine(prompt, 48)}
        </option>
      )),
    [turns],
  )
  return (
    <div className="tj-layout">
      <header className="tj-head">
        {title && <h2>{title}</h2>}
        {isRunning && <span className="tj-tag tj-by-tool">live</span>}
        <Facts facts={totalsOf(trajectory, busyMs)} />
        <div className="tj-controls">
          <select
            aria-label="Jump to a turn"
            value={typeof scope === 'object' ? '' : scope}
            onChange={({ target: { value } }) => (value === 'all' ? setScope('all') : showTurn(Number(value)))}
          >
            {typeof scope === 'object' && (
              <option value="" disabled>
                Jump to a turn…
              </option>
            )}
            <option value="all">Whole session</option>
            {turnOptions}
          </select>
          <button aria-label="Zoom out" title="Zoom out (-)" onClick={() => move({ scale: 2 })}>
            −
          </button>
          <button aria-label="Zoom in" title="Zoom in (+)" onClick={() => move({ scale: 0.5 })}>
            +
          </button>
          <button title="Show the whole session (0)" onClick={() => setScope('all')}>
            Fit
          </button>
        </div>
        {steps.length > 1 && <Ranking steps={steps} onSelect={showStep} />}
        <Subagents source={source} runs={trajectory.subagents} label="Outside any step" />
      </header>
      <div className="tj-top" onKeyDown={onKeyDown}>
        <Timeline
          trajectory={trajectory}
          view={view}
          now={now}
          selected={selected}
          onMove={move}
          onSelect={setPosition}
          onTurn={showTurn}
        />
        <div className="tj-legend">
          {Object.entries(LEGEND).map(([kind, name]) => (
            <span key={kind}>
              <i className={`tj-${kind}`} /> {name}
            </span>
          ))}
          {[...new Set(marks.map(({ kind }) => kind))].map((kind) => (
            <span key={kind}>
              <b className={`tj-is-${kind}`}>{GLYPHS[kind]}</b> {kind}
            </span>
          ))}
          <span className="tj-hint">Scroll to zoom · drag to pan · ← → step · [ ] turn</span>
        </div>
      </div>
      <Charts
        steps={steps}
        selected={selected}
        onSelect={(wanted) => reveal(steps.findIndex((step) => step.position === wanted))}
      />
      {selected && (
        <Panel source={source} step={selected} marks={marks}>
          <button title="Zoom the timeline to this step (Enter)" onClick={zoomToStep}>
            Zoom
          </button>
          <button aria-label="Previous step" disabled={index === 0} onClick={() => reveal(index - 1)}>
            ←
          </button>
          <button aria-label="Next step" disabled={index === steps.length - 1} onClick={() => reveal(index + 1)}>
            →
          </button>
        </Panel>
      )}
    </div>
  )
}

/** It loads again when `revision` changes, and keeps its zoom and its selection. */
export function TrajectoryView({ revision, ...props }: Props & { readonly revision: number }): ReactNode {
  const { value, problem } = useLatest(() => props.source.trajectory(), revision, REFRESH_MS)
  return (
    <div className="tj">
      {problem && (
        <p className="tj-empty bad" role="alert">
          The trajectory can't be loaded: {problem}
        </p>
      )}
      {value && value.steps.length > 0 ? (
        <ErrorBoundary>
          <Explorer {...props} trajectory={value} />
        </ErrorBoundary>
      ) : (
        !problem && (
          <p className="tj-empty faint">{value ? 'This session has taken no step yet.' : 'Reading the log…'}</p>
        )
      )}
      {value?.steps.length === 0 && <Subagents source={props.source} runs={value.subagents} />}
    </div>
  )
}
