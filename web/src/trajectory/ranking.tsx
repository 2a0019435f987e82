import { memo, type ReactNode } from 'react'
import { dollars } from '../../../src/protocol/display.ts'
import { spendOfStep } from '../../../src/protocol/step-spend.ts'
import type { Step } from '../../../src/protocol/trajectory.ts'
import { duration, nameOf, short } from './format.ts'

const SHOWN = 3

interface Measure {
  readonly label: string
  valueOf(step: Step): number
  describe(value: number): string
}

const TIME: Measure = { label: 'Slowest', valueOf: ({ start, end = start }) => end - start, describe: duration }
const COST: Measure = { label: 'Dearest', valueOf: (step) => spendOfStep(step).cost, describe: dollars }
const TOKENS: Measure = {
  label: 'Most tokens',
  valueOf(step) {
    const { promptTokens, outputTokens } = spendOfStep(step)
    return promptTokens + outputTokens
  },
  describe: short,
}

function topOf(steps: readonly Step[], measure: Measure): { step: Step; value: number }[] {
  return steps
    .map((step) => ({ step, value: measure.valueOf(step) }))
    .filter(({ value }) => value > 0)
    .sort((a, b) => b.value - a.value)
    .slice(0, SHOWN)
}

interface Props {
  readonly steps: readonly Step[]
  readonly onSelect: (step: Step) => void
}

/** The steps that took the most time and money. Tokens stand in for money where no price is known. */
export const Ranking = memo(function Ranking({ steps, onSelect }: Props): ReactNode {
  const measures = [TIME, steps.some((step) => COST.valueOf(step) > 0) ? COST : TOKENS]
  return (
    <div className="tj-ranking">
      {measures.map((measure) => {
        const top = topOf(steps, measure)
        if (top.length === 0) return null
        return (
          <div key={measure.label} role="group" aria-label={measure.label}>
            <span className="faint">{measure.label}</span>
            {top.map(({ step, value }) => (
              <button key={step.position} title={nameOf(step)} onClick={() => onSelect(step)}>
                <b>{step.position}</b> {measure.describe(value)}
              </button>
            ))}
          </div>
        )
      })}
    </div>
  )
})
