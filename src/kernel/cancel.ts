import { setMaxListeners } from 'node:events'
import { ReinsError } from './errors.ts'
import type { Awaitable } from './values.ts'

const GRACE_MS = 3000

/** A controller whose signal any number of parallel tool calls may listen to. */
export function createAbortController(): AbortController {
  const controller = new AbortController()
  setMaxListeners(0, controller.signal)
  return controller
}

/** Waits for `work`, but only for a grace period once `signal` aborts: then it rejects with code `ABANDONED`. */
export function withinGrace<T>(work: Awaitable<T>, signal: AbortSignal): Promise<T> {
  if (!(work instanceof Promise)) return Promise.resolve(work)
  return new Promise((resolve, reject) => {
    let timer: NodeJS.Timeout | undefined
    const startGrace = (): void => {
      timer = setTimeout(() => reject(new ReinsError('ABANDONED', 'it did not stop when it was cancelled')), GRACE_MS)
    }
    if (signal.aborted) startGrace()
    else signal.addEventListener('abort', startGrace)
    void work.then(resolve, reject).then(() => {
      clearTimeout(timer)
      signal.removeEventListener('abort', startGrace)
    })
  })
}

/** Waits for an extension point. A cancel outranks whatever it answers, and ends the wait even if it hangs. */
export async function unlessCancelled<T>(work: Awaitable<T>, signal: AbortSignal): Promise<T> {
  const answer = await withinGrace(work, signal)
  signal.throwIfAborted()
  return answer
}
