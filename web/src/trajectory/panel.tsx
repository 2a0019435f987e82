import { memo, type ReactNode, useState } from 'react'
import type { Mark, Step, StepDetail } from '../../../src/protocol/trajectory.ts'
import { describeSpend, figure } from '../../../src/protocol/display.ts'
import { costOfStep, spendOfStep } from '../../../src/protocol/step-spend.ts'
import { describeMiss } from '../../../src/protocol/transcript/miss.ts'
import { ErrorBoundary } from '../common/error-boundary.tsx'
import { Bytes } from './bytes.tsx'
import { Changes, Request } from './changes.tsx'
import { clock, day, lengthOf, nameOf, percent, price } from './format.ts'
import { GLYPHS } from './lanes.ts'
import { Outcome } from './outcome.tsx'
import { type Source, useLatest } from './source.ts'
import { Subagents } from './subagents.tsx'

const TABS = ['Changes', 'Request', 'Bytes', 'Reply'] as const
type Tab = (typeof TABS)[number]
const MARKS_SHOWN = 4

interface Props {
  readonly source: Source
  readonly step: Step
  readonly marks: readonly Mark[]
  /** The controls beside the heading. */
  readonly children: ReactNode
}

export function Facts({ facts }: { readonly facts: Record<string, string> }): ReactNode {
  return (
    <dl className="tj-facts">
      {Object.entries(facts).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  )
}

function Page({
  tab,
  step,
  detail,
}: {
  readonly tab: Tab
  readonly step: Step
  readonly detail: StepDetail
}): ReactNode {
  const [chosen, setChosen] = useState<number>()
  const attempt = chosen ?? detail.attempts.length - 1
  const request = detail.requests[detail.attempts[attempt] ?? -1]
  if (tab === 'Reply') return <Outcome step={step} outcome={detail.outcome} />
  if (!request) return <p className="faint">No request was made.</p>
  return (
    <>
      {detail.attempts.length > 1 && (
        <select aria-label="Attempt" value={attempt} onChange={({ target }) => setChosen(Number(target.value))}>
          {step.attempts.map(({ failure }, index) => (
            <option key={index} value={index}>
              Attempt {index + 1} of {step.attempts.length}
              {failure && ', failed'}
            </option>
          ))}
        </select>
      )}
      {tab === 'Changes' && <Changes before={detail.before} request={request} />}
      {tab === 'Request' && <Request request={request} />}
      {tab === 'Bytes' && <Bytes request={request} name={step.position} />}
    </>
  )
}

/** The details of one step. It is memoised, so that zooming the timeline doesn't draw it again. */
const MemoisedPage = memo(Page)

export function Panel({ source, step, marks, children }: Props): ReactNode {
  const [tab, setTab] = useState<Tab>('Changes')
  const { position, spend, subagents, miss, plugin, model } = step
  // A request can be megabytes, so it is loaded again only when this step changes.
  const { value, problem } = useLatest(() => source.step(position), JSON.stringify(step), 0)
  const detail = value?.position === position ? value : undefined
  const total = spendOfStep(step)
  // A log without the cost plugin has only the server's own counts.
  const tokens =
    total.promptTokens > 0
      ? { prompt: total.promptTokens, cached: total.cacheReadTokens, output: total.outputTokens }
      : step.tokens
  const counted = tokens && {
    Prompt: figure(tokens.prompt),
    Cached: percent(tokens.cached, tokens.prompt),
    Output: figure(tokens.output),
  }
  return (
    <section className="tj-panel" aria-label="Selected step">
      <header>
        <h3 aria-live="polite">{nameOf(step)}</h3>
        <span className="faint tj-gist">
          {[plugin && `by ${plugin}`, model, `${day(step.start)}, ${clock(step.start)}`].filter(Boolean).join(' · ')}
        </span>
        {children}
      </header>
      <Facts
        facts={{
          Took: lengthOf(step),
          ...counted,
          ...(total.requests > 1 && { Requests: figure(total.requests) }),
          Cost: price(costOfStep(step)),
        }}
      />
      {subagents && spend && (
        <p className="tj-note">
          <b>The step itself:</b> <span>{describeSpend(spend)}</span>
        </p>
      )}
      <Subagents source={source} runs={subagents} />
      {miss && (
        <p className="tj-note tj-is-crash">
          <b>▲ Cache miss:</b> <span>{describeMiss(miss)}.</span>
        </p>
      )}
      {marks
        .filter((mark) => mark.position === position)
        .slice(-MARKS_SHOWN)
        .map(({ kind, text }, index) => (
          <p key={index} className={`tj-note tj-is-${kind}`}>
            <b>{GLYPHS[kind]}</b> <span>{text}</span>
          </p>
        ))}
      <div className="tj-tabs" role="group" aria-label="Part of the step">
        {TABS.map((name) => (
          <button key={name} aria-pressed={name === tab} onClick={() => setTab(name)}>
            {name}
          </button>
        ))}
      </div>
      <div className="tj-page" aria-busy={!detail && !problem}>
        {problem && (
          <p className="bad" role="alert">
            {problem}
          </p>
        )}
        {detail && (
          <ErrorBoundary key={position}>
            <MemoisedPage tab={tab} step={step} detail={detail} />
          </ErrorBoundary>
        )}
      </div>
    </section>
  )
}
