import { type MouseEvent, type ReactNode, useMemo, useState } from 'react'
import { costOfStep } from '../../../src/protocol/step-spend.ts'
import type { Step } from '../../../src/protocol/trajectory.ts'
import { figure } from '../../../src/protocol/display.ts'
import { percent, price, short } from './format.ts'
import { rectangle, useWidth } from './measure.ts'

const [TOP, PLOT, FOOT, WIDEST_COLUMN, NARROWEST_COLUMN] = [14, 90, 16, 44, 2]
/** A window far above the largest request would flatten the chart, so it is only named. */
const MOST_HEADROOM = 5

interface Measure {
  readonly title: string
  readonly kind: string
  readonly valueOf: (step: Step) => number | undefined
  /** Which of two steps stands for both when they share a column. */
  readonly pick: (a: number, b: number) => number
  readonly describe: (step: Step) => string
  readonly scaleLabel: (top: number) => string
}

const MEASURES: readonly Measure[] = [
  {
    title: 'Context',
    kind: 'context',
    valueOf: ({ tokens }) => tokens?.prompt,
    pick: Math.max,
    describe: ({ tokens, window }) =>
      tokens
        ? `${figure(tokens.prompt)} tokens${window ? `, ${percent(tokens.prompt, window)} of ${short(window)}` : ''}`
        : 'not counted',
    scaleLabel: short,
  },
  {
    title: 'Cache hits',
    kind: 'cache',
    valueOf: ({ tokens }) => tokens && tokens.cached / Math.max(1, tokens.prompt),
    pick: Math.min,
    describe: ({ tokens, miss }) =>
      tokens ? `${percent(tokens.cached, tokens.prompt)}${miss ? ', a miss' : ''}` : 'not counted',
    scaleLabel: () => '100%',
  },
  {
    title: 'Cost',
    kind: 'cost',
    valueOf: costOfStep,
    pick: Math.max,
    describe: (step) => price(costOfStep(step)),
    scaleLabel: price,
  },
]

interface Props {
  readonly steps: readonly Step[]
  readonly selected?: Step
  readonly onSelect: (position: string) => void
}

interface Column {
  step: Step
  value?: number
  hasMiss?: boolean
  hasCompaction?: boolean
}

function columnsOf(steps: readonly Step[], count: number, { valueOf, pick }: Measure): Column[] {
  const columns: Column[] = []
  for (const [index, step] of steps.entries()) {
    const value = valueOf(step)
    const column = (columns[Math.floor((index * count) / steps.length)] ??= { step })
    if (value !== undefined && pick(column.value ?? value, value) === value) Object.assign(column, { step, value })
    column.hasMiss ||= step.miss !== undefined
    column.hasCompaction ||= step.isAfterCompaction
  }
  return columns
}

function draw(columns: readonly Column[], pitch: number, { kind, scaleLabel }: Measure): ReactNode {
  const highest = Math.max(0, ...columns.map(({ value = 0 }) => value))
  const window = kind === 'context' ? Math.max(0, ...columns.map(({ step }) => step.window ?? 0)) : 0
  const showsWindow = window > 0 && window <= highest * MOST_HEADROOM
  const top = (kind === 'cache' ? 1 : Math.max(highest, showsWindow ? window : 0)) || 1
  const yOf = (value: number): number => TOP + PLOT * (1 - value / top)
  const gap = pitch > 5 ? Math.min(3, pitch / 5) : 0
  const paths = { bars: '', asides: '', unknown: '', limit: '', compactions: '', misses: '' }
  for (const [index, { step, value, hasMiss, hasCompaction }] of columns.entries()) {
    const x = index * pitch
    const y = Math.min(yOf(value ?? 0), TOP + PLOT - (value === undefined ? 4 : 1))
    paths[value === undefined ? 'unknown' : step.plugin ? 'asides' : 'bars'] += rectangle(
      x + gap / 2,
      y,
      pitch - gap,
      TOP + PLOT - y,
    )
    if (showsWindow && step.window) paths.limit += `${paths.limit ? 'L' : 'M'}${x} ${yOf(step.window)}h${pitch}`
    if (hasCompaction) paths.compactions += `M${x} ${TOP - 6}v${PLOT + 18}`
    if (hasMiss) paths.misses += `M${x + pitch / 2} ${TOP + PLOT + 3}l4 7h-8z`
  }
  const isKnown = columns.some(({ value }) => value !== undefined)
  return (
    <>
      <path
        className="tj-rule"
        d={`M0 ${TOP}h${pitch * columns.length}M0 ${TOP + PLOT / 2}h${pitch * columns.length}`}
      />
      {Object.entries(paths).map(([name, d]) => (
        <path key={name} className={`tj-${name}`} d={d} />
      ))}
      <text x={0} y={6}>
        {isKnown
          ? `${scaleLabel(kind === 'cost' ? highest : top)}${showsWindow && top === window ? ' window' : ''}`
          : 'unknown for every step'}
      </text>
    </>
  )
}

function Chart({ steps, selected, onSelect, measure }: Props & { readonly measure: Measure }): ReactNode {
  const [ref, width] = useWidth()
  const [hovered, setHovered] = useState<Step>()
  const count = Math.max(1, Math.min(steps.length, Math.floor(width / NARROWEST_COLUMN)))
  const pitch = Math.min(WIDEST_COLUMN, width / count)
  const columns = useMemo(() => columnsOf(steps, count, measure), [steps, count, measure])
  const drawing = useMemo(() => draw(columns, pitch, measure), [columns, pitch, measure])
  const stepAt = ({ clientX, currentTarget }: MouseEvent): Step | undefined =>
    columns[Math.floor((clientX - currentTarget.getBoundingClientRect().left) / pitch)]?.step
  const shown = hovered ?? selected
  return (
    <figure className={`tj-chart tj-of-${measure.kind}`}>
      <figcaption>
        <b>{measure.title}</b>
        {shown && (
          <span>
            <span className="faint">{shown.position} · </span>
            {measure.describe(shown)}
          </span>
        )}
      </figcaption>
      <div ref={ref}>
        <svg
          width="100%"
          height={TOP + PLOT + FOOT}
          role="img"
          aria-label={`${measure.title} by step`}
          onMouseMove={(event) => setHovered(stepAt(event))}
          onMouseLeave={() => setHovered(undefined)}
          onClick={(event) => {
            const step = stepAt(event)
            if (step) onSelect(step.position)
          }}
        >
          {drawing}
          {selected && (
            <rect
              className="tj-chosen"
              x={Math.floor((steps.indexOf(selected) * count) / steps.length) * pitch}
              y={TOP}
              width={pitch}
              height={PLOT}
              rx={2}
            />
          )}
        </svg>
      </div>
    </figure>
  )
}

export function Charts(props: Props): ReactNode {
  return (
    <div className="tj-charts">
      {MEASURES.map((measure) => (
        <Chart key={measure.kind} measure={measure} {...props} />
      ))}
      <div className="tj-legend">
        <span>
          <b className="bad">▲</b> cache miss
        </span>
        <span>
          <b className="tj-is-compaction">┊</b> compaction
        </span>
        <span>
          <i className="tj-aside" /> aside
        </span>
        <span>
          <i className="tj-step" /> unknown
        </span>
      </div>
    </div>
  )
}
