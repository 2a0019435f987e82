import { performance as loop } from 'node:perf_hooks'
import { afterEach, expect, test, vi } from 'vitest'
import { Stopwatch } from '../../src/plugins/changes/stopwatch.ts'

afterEach(() => {
  vi.useRealTimers()
  vi.restoreAllMocks()
})

/** A scan with a limit of two seconds, on a clock that the test moves. */
function scanning() {
  vi.useFakeTimers()
  let idle = 0
  vi.spyOn(loop, 'eventLoopUtilization').mockImplementation(() => ({ idle, active: 0, utilization: 0 }))
  const watch = new Stopwatch(2000)
  const pass = (ms: number, { isIdle = false } = {}) => {
    if (isIdle) idle += ms
    vi.advanceTimersByTime(ms)
  }
  return { watch, pass }
}

test("a scan's time is its own work and its idle waits, and not the work of other agents", async () => {
  const { watch, pass } = scanning()
  pass(100)
  await watch.wait(async (signal) => {
    pass(5000)
    pass(40, { isIdle: true })
    expect(signal.aborted).toBe(false)
  })
  pass(10)
  expect(watch.elapsedMs).toBe(150)
})

test.each([
  ['an idle process', 2000, true],
  ['a process that is never idle', 30_000, false],
])('in %s, a scan is given up after %d ms', async (_what, ms, isIdle) => {
  const { watch, pass } = scanning()
  await watch.wait(async (signal) => {
    pass(ms - 1, { isIdle })
    expect(signal.aborted).toBe(false)
    pass(1, { isIdle })
    expect(signal.aborted).toBe(true)
  })
})
