/** Waits until `work` settles, `ms` have passed or `signal` aborts. It never rejects, and leaves no timer behind. */
export function waitFor(work: Promise<unknown>, ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => {
      clearTimeout(timer)
      signal?.removeEventListener('abort', done)
      resolve()
    }
    const timer = ms === Infinity ? undefined : setTimeout(done, Math.max(0, ms))
    signal?.addEventListener('abort', done)
    work.then(done, done)
    if (signal?.aborted) done()
  })
}
