import { useEffect, useRef, useState } from 'react'
import { api } from './api.ts'
import { absorbSecondClick } from './repeats.ts'

export interface Loaded<Value> {
  readonly value?: Value
  readonly error?: Error
}

/** Calls `load`, and again whenever one of `inputs` changes. The last value stays while the next is on its way. */
export function useResult<Value>(load: () => Promise<Value> | undefined, inputs: readonly unknown[]): Loaded<Value> {
  const [loaded, setLoaded] = useState<Loaded<Value>>({})
  useEffect(() => {
    let isWanted = true
    load()?.then(
      (value) => isWanted && setLoaded({ value }),
      (error: Error) => isWanted && setLoaded(({ value }) => ({ value, error })),
    )
    return () => void (isWanted = false)
  }, inputs)
  return loaded
}

/** GETs `path`, and again whenever `revision` changes. */
export function useLoaded<Value>(path: string | undefined, revision?: unknown): Loaded<Value> {
  return useResult(() => (path === undefined ? undefined : api<Value>('GET', path)), [path, revision])
}

export interface Action {
  /** Runs a change, and keeps what went wrong for showing. It says whether the change worked. */
  readonly run: (change: () => Promise<unknown>) => Promise<boolean>
  readonly isBusy: boolean
  readonly problem?: string
}

/**
 * The way to do what can't be taken back. It runs one change at a time, and passes over any that is asked for meanwhile.
 * A problem is shown until the next try, or until one of `circumstances` changes.
 */
export function useAction(...circumstances: readonly unknown[]): Action {
  const [state, setState] = useState<Omit<Action, 'run'>>({ isBusy: false })
  // State would tell of a change only after the next drawing, and a second click can come before that.
  const isUnderWay = useRef(false)
  useEffect(() => setState((now) => (now.problem === undefined ? now : { isBusy: false })), circumstances)
  async function run(change: () => Promise<unknown>): Promise<boolean> {
    if (isUnderWay.current) return false
    isUnderWay.current = true
    absorbSecondClick()
    setState({ isBusy: true })
    const problem = await change().then(
      () => undefined,
      (error: Error) => error.message,
    )
    isUnderWay.current = false
    setState({ isBusy: false, problem })
    return problem === undefined
  }
  return { ...state, run }
}
