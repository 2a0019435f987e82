import type { Failure } from '../../core/index.ts'
import { onAbort } from '../../util/cancel.ts'
import { waitAfter } from './backoff.ts'

/** The time between two requests after a pause. Each further pause doubles it, and each accepted request shrinks it. */
const GAP = { firstMs: 100, longestMs: 5000, shortestMs: 5, shrink: 0.95 }
const FORGOTTEN_AFTER_MS = 60_000

/** Holds back all sessions' requests to a provider that has answered 429, and then lets them through one by one. */
export class Throttle {
  /** How many requests the provider has taken since the first refusal. */
  accepted = 0
  private pausedUntil = 0
  private nextAt = 0
  private gapMs = 0
  /** The pauses since the provider last took a request. */
  private pauses = 0
  /** The session that went last, or whose refusal the pause is for. It has no need to wait for itself. */
  private lastSession: string | undefined
  private readonly queue: (() => void)[] = []
  private timer: NodeJS.Timeout | undefined

  /** What is left of the pause. */
  get pauseMs(): number {
    return Math.max(0, this.pausedUntil - Date.now())
  }

  get isOver(): boolean {
    if (this.queue.length > 0 || this.pauseMs > 0) return false
    return this.gapMs < GAP.shortestMs || Date.now() > Math.max(this.pausedUntil, this.nextAt) + FORGOTTEN_AFTER_MS
  }

  noteRefusal(sessionId: string, failure: Failure, firstWaitMs?: number): void {
    // Requests that were under way together are refused together, which is one piece of news.
    if (this.pauseMs === 0) {
      this.pauses++
      this.gapMs = Math.min(GAP.longestMs, Math.max(GAP.firstMs, this.gapMs * 2))
    }
    const until = Date.now() + (failure.retryAfterMs || waitAfter(failure, this.pauses, firstWaitMs))
    if (until <= this.pausedUntil) return
    this.pausedUntil = until
    this.lastSession = sessionId
  }

  noteAccepted(): void {
    this.accepted++
    if (this.pauseMs > 0) return
    this.pauses = 0
    this.gapMs *= GAP.shrink
  }

  mustWait(sessionId: string): boolean {
    return this.queue.length > 0 || sessionId !== this.lastSession
  }

  /** Resolves when the session may send. One that was refused goes first, so that the others can't starve it. */
  admit(sessionId: string, wasRefused: boolean, signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted()
      const go = (): void => {
        ignoreAbort()
        this.lastSession = sessionId
        resolve()
      }
      const ignoreAbort = onAbort(signal, () => {
        this.queue.splice(this.queue.indexOf(go), 1)
        this.advance()
        reject(signal.reason)
      })
      if (wasRefused) this.queue.unshift(go)
      else this.queue.push(go)
      this.advance()
    })
  }

  private advance(): void {
    clearTimeout(this.timer)
    if (this.queue.length === 0) return
    const waitMs = Math.max(this.pausedUntil, this.nextAt) - Date.now()
    // A signal that has several waiters tells them one by one, so none is let through from within this call.
    this.timer = setTimeout(() => this.letOneThrough(), Math.min(Math.max(0, waitMs), FORGOTTEN_AFTER_MS))
  }

  private letOneThrough(): void {
    if (Date.now() >= Math.max(this.pausedUntil, this.nextAt)) {
      this.nextAt = Date.now() + this.gapMs
      this.queue.shift()?.()
    }
    this.advance()
  }
}

/** By address. Each workspace has a runtime of its own, and a provider's limit is on them all. */
const ofProcess = new Map<string, Throttle>()

export interface Destination {
  readonly provider: string
  readonly baseUrl?: string
}

/** The throttles that one runtime is under. There is none until a provider answers 429. */
export class Throttles {
  /** By name, for providers that tell no address. In another runtime, the name may mean something else. */
  private readonly own = new Map<string, Throttle>()

  get isEmpty(): boolean {
    return ofProcess.size === 0 && this.own.size === 0
  }

  find(destination: Destination): Throttle | undefined {
    for (const throttles of [ofProcess, this.own])
      for (const [key, { isOver }] of throttles) if (isOver) throttles.delete(key)
    const [throttles, key] = this.placeOf(destination)
    return throttles.get(key)
  }

  findOrAdd(destination: Destination): Throttle {
    const throttle = this.find(destination) ?? new Throttle()
    const [throttles, key] = this.placeOf(destination)
    throttles.set(key, throttle)
    return throttle
  }

  private placeOf({ provider, baseUrl }: Destination): [Map<string, Throttle>, string] {
    return baseUrl === undefined ? [this.own, provider] : [ofProcess, `${provider} ${baseUrl}`]
  }
}
