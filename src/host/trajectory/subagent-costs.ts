import { addSpend, NO_SPEND, type Spend } from '../../core/llm/spend.ts'
import type { ChildRecord } from '../../core/session/subagent-events.ts'
import type { Step, SubagentRun } from '../../protocol/trajectory.ts'

interface Placed {
  readonly run: SubagentRun
  /** The list that holds it: a step's, or `outsideSteps`. */
  readonly list: SubagentRun[]
  isRunning: boolean
}

/** Puts what each subagent spends on the step that set it to work, however much later it is spent. */
export class SubagentCosts {
  readonly outsideSteps: SubagentRun[] = []
  private readonly runs = new Set<SubagentRun>()
  private readonly latest = new Map<string, Placed>()

  /** `step` is the one under way, if any. */
  noteChildren(children: readonly ChildRecord[], step: Step | undefined): void {
    for (const { id, title, status, plugin } of children) {
      const [known, isRunning] = [this.latest.get(id), status === 'running']
      if (known && (known.isRunning || !isRunning)) known.isRunning = isRunning
      else this.place(id, title, step && !plugin ? (step.subagents ??= []) : this.outsideSteps, isRunning)
    }
  }

  /** A fork has copies of the subagents, and links must lead to those. */
  noteFork(copies: Readonly<Record<string, string>>): void {
    for (const run of this.runs) run.id = copies[run.id] ?? run.id
    for (const [id, copy] of Object.entries(copies)) {
      const placed = this.latest.get(id)
      if (placed) this.latest.set(copy, placed)
    }
  }

  /** `via` is the subagent that a nested one works under. */
  add(id: string, request: Spend, via?: string): void {
    const { run } = (via === undefined && this.latest.get(id)) || this.placeNested(id, via)
    run.spend = addSpend(run.spend, request)
  }

  /** It goes beside the subagent that it works under. Older logs don't name that, so the newest at work stands in. */
  private placeNested(id: string, via: string | undefined): Placed {
    const parent = via ? this.latest.get(via) : [...this.latest.values()].findLast(({ isRunning }) => isRunning)
    return this.place(id, 'started by a subagent', parent?.list ?? this.outsideSteps, false)
  }

  private place(id: string, title: string, list: SubagentRun[], isRunning: boolean): Placed {
    const run = list.find((other) => other.id === id) ?? { id, title, spend: NO_SPEND }
    if (!list.includes(run)) list.push(run)
    this.runs.add(run)
    const placed = { run, list, isRunning }
    this.latest.delete(id)
    this.latest.set(id, placed)
    return placed
  }
}
