import { setTimeout as delay } from 'node:timers/promises'
import type { LiveState, Session, SessionUpdate } from 'reins'
import type { Claim } from '../orders/claim.ts'
import type { LiveOutput, PublishedState } from '../orders/live.ts'

/** A notice holds under 8,000 bytes, and a character takes up to 6 in JSON. */
const PIECE_LENGTH = 1000
/** `NOTIFY` takes a lock across the database, so output is gathered for this long and a flood is cut to its end. */
const OUTPUT_INTERVAL_MS = 100
const MAX_PIECES = 32

/** Shows the holder's live state and output to the clients on other machines. The agent never waits for it. */
export class StatePublisher {
  private readonly claim: Claim
  private readonly session: Session
  private readonly onFailure: (error: unknown) => void
  private nextSeq: number
  private unwritten: PublishedState | undefined
  private writing: Promise<void> = Promise.resolve()
  private output: LiveOutput['update'][] = []
  private outputIndex = 0

  constructor(claim: Claim, session: Session, onFailure: (error: unknown) => void) {
    this.claim = claim
    this.session = session
    this.nextSeq = session.nextSeq
    this.onFailure = onFailure
  }

  take(update: SessionUpdate): void {
    if (update.kind === 'log') this.nextSeq = update.event.seq + 1
    else if (update.kind === 'state') this.setState(update.state)
    else if (update.kind === 'output' || update.kind === 'shell') this.addOutput(update)
  }

  /** Resolves once all that it has been given is written, or has failed. */
  written(): Promise<void> {
    return this.writing
  }

  private setState(state: LiveState): void {
    const isQueued = this.unwritten !== undefined
    this.unwritten = { state, nextSeq: this.nextSeq }
    if (isQueued) return
    this.enqueue(async () => {
      const published = this.unwritten
      this.unwritten = undefined
      await this.session.flush()
      await this.claim.publishState(published)
    })
  }

  private addOutput(update: LiveOutput['update']): void {
    if (update.text === '') return
    const isQueued = this.output.length > 0
    const last = this.output.at(-1)
    const isSameSource = last !== undefined && callOf(last) === callOf(update)
    const text = ((isSameSource ? this.output.pop()?.text : '') + update.text).slice(-PIECE_LENGTH * MAX_PIECES)
    for (let at = 0; at < text.length; at += PIECE_LENGTH)
      this.output.push({ ...update, text: text.slice(at, at + PIECE_LENGTH) })
    this.output = this.output.slice(-MAX_PIECES)
    if (isQueued) return
    const gathered = delay(OUTPUT_INTERVAL_MS)
    this.enqueue(async () => {
      await gathered
      const { sessionId } = this.claim
      const pieces = this.output.splice(0).map((piece) => ({ sessionId, index: this.outputIndex++, update: piece }))
      await this.claim.publishOutput(pieces)
    })
  }

  private enqueue(write: () => Promise<void>): void {
    this.writing = this.writing.then(write).catch(this.onFailure)
  }
}

const callOf = (update: LiveOutput['update']): string | undefined =>
  update.kind === 'output' ? update.callId : undefined
