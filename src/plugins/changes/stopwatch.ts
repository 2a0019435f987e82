import { performance as loop } from 'node:perf_hooks'

/** However busy the process is, a command waits no longer than this. */
const MAX_WAIT_MS = 30_000
const MIN_RECHECK_MS = 50

const idleTime = (): number => loop.eventLoopUtilization().idle

/**
 * Times one scan: its own work, and its waits while the process has nothing else to do. The time that other agents take
 * says nothing about this workspace, so it is left out.
 */
export class Stopwatch {
  private readonly startedAt = performance.now()
  private readonly timeUp = new AbortController()
  private counted = 0
  private workingSince: number | undefined = this.startedAt
  private idleAtPause = 0
  private timer: NodeJS.Timeout | undefined
  private readonly limitMs: number

  constructor(limitMs: number) {
    this.limitMs = limitMs
  }

  get elapsedMs(): number {
    const { counted, workingSince, idleAtPause } = this
    return counted + (workingSince === undefined ? idleTime() - idleAtPause : performance.now() - workingSince)
  }

  /** Waits for `job`, whose signal aborts once the time is up. */
  async wait<Value>(job: (signal: AbortSignal) => Promise<Value>): Promise<Value> {
    this.counted = this.elapsedMs
    this.workingSince = undefined
    this.idleAtPause = idleTime()
    this.check()
    try {
      return await job(this.timeUp.signal)
    } finally {
      clearTimeout(this.timer)
      this.counted = this.elapsedMs
      this.workingSince = performance.now()
    }
  }

  private check(): void {
    const left = Math.min(this.limitMs - this.elapsedMs, this.startedAt + MAX_WAIT_MS - performance.now())
    if (left <= 0) this.timeUp.abort(new DOMException('the scan took too long', 'TimeoutError'))
    else this.timer = setTimeout(() => this.check(), Math.max(left, MIN_RECHECK_MS)).unref()
  }
}
