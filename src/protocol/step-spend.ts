import { addSpend, NO_SPEND, type Spend } from '../core/llm/spend.ts'
import type { Step } from './trajectory.ts'

/** All that a step spent: each of its attempts, and the subagents that it set to work. */
export function spendOfStep({ spend = NO_SPEND, subagents = [] }: Step): Spend {
  return subagents.reduce((total, subagent) => addSpend(total, subagent.spend), spend)
}

/** In dollars. It is undefined if any part has no known price. */
export function costOfStep(step: Step): number | undefined {
  const { requests, unpriced, cost } = spendOfStep(step)
  return requests > 0 && unpriced === 0 ? cost : undefined
}
