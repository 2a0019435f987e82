import { useEffect, useRef, useState } from 'react'
import type { StepDetail, Trajectory } from '../../../src/protocol/trajectory.ts'

/** Where the view gets its data: the server, or the page itself. */
export interface Source {
  trajectory(): Promise<Trajectory>
  step(position: string): Promise<StepDetail>
  /** The address of a subagent's trajectory, if there is one. */
  linkTo(id: string): string | undefined
}

interface Loaded<Value> {
  readonly value?: Value
  readonly problem?: string
}

/** Loads again whenever `key` changes: one load at a time, `restMs` apart, and the last change always gets one. */
export function useLatest<Value>(load: () => Promise<Value>, key: unknown, restMs: number): Loaded<Value> {
  const [loaded, setLoaded] = useState<Loaded<Value>>({})
  const work = useRef<{ next?: () => Promise<Value>; isBusy?: boolean }>({}).current

  async function drain(): Promise<void> {
    work.isBusy = true
    for (let next = work.next; next; next = work.next) {
      work.next = undefined
      try {
        setLoaded({ value: await next() })
      } catch (error) {
        setLoaded(({ value }) => ({ value, problem: error instanceof Error ? error.message : String(error) }))
      }
      await new Promise((resolve) => setTimeout(resolve, restMs))
    }
    work.isBusy = false
  }

  useEffect(() => {
    work.next = load
    if (!work.isBusy) void drain()
    return () => void (work.next = undefined)
  }, [key])
  return loaded
}
