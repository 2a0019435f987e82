import { setTimeout as delay } from 'node:timers/promises'
import type {
  CommandInfo,
  LiveState,
  SessionClient,
  SessionUpdate,
  Subscription,
  WaitingMessage,
} from '../../protocol/client.ts'
import { CatchUp } from '../../protocol/transcript/catch-up.ts'
import { type Item, Transcript } from '../../protocol/transcript/reducer.ts'
import { messageOf } from '../../util/errors.ts'

const COMMANDS_WAIT_MS = 1000

/**
 * The terminal's copy of a session, which the client's updates keep current. Drawing a frame reads only this, so it
 * never waits for the process that holds the session.
 */
export class SessionMirror {
  readonly client: SessionClient
  /** It is replaced after a rewind. */
  transcript = new Transcript()
  state: LiveState
  /** The session's slash commands, as of the last `refreshCommands`. */
  commands: readonly CommandInfo[] = []
  /** Hears each new update once it has been applied. `before` is the state that it found. */
  onUpdate: (update: SessionUpdate, before: LiveState) => void = () => {}
  /** Hears the same, for what is outside the screen. */
  onApplied: (update: SessionUpdate) => void = () => {}
  /** While the person is away: the seq of the first event that they have not seen, and what has happened since. */
  absence: { readonly from: number; readonly catchUp: CatchUp } | undefined
  /** Hears that `transcript` was replaced, once the new one is complete. `notice` is the item that tells of the rewind. */
  onReplaced: (notice: Item | undefined) => void = () => {}
  /** Resolves once `transcript` holds all past events. */
  caughtUp: Promise<void> = Promise.resolve()
  private rewindNotice: Item | undefined
  private isClosed = false
  private subscription: Subscription | undefined

  private constructor(client: SessionClient, state: LiveState) {
    this.client = client
    this.state = state
  }

  /** Resolves once it has caught up with the session. If that fails, it closes the client. */
  static async open(client: SessionClient, firstUnseen: () => number): Promise<SessionMirror> {
    try {
      const mirror = new SessionMirror(client, await client.state())
      if (!mirror.state.isEmpty) mirror.beginAbsence(firstUnseen())
      await Promise.all([mirror.subscribe(), mirror.refreshCommands()])
      return mirror
    } catch (error) {
      await client.close()
      throw error
    }
  }

  /** The person's own messages that wait, in the order in which they would run. */
  get pending(): WaitingMessage[] {
    return this.state.inbox.filter(({ isFromPerson }) => isFromPerson)
  }

  /** It gives up waiting after a while, since the holder may be suspended. A later answer is still taken. */
  async refreshCommands(): Promise<void> {
    const request = this.client.commands().then(
      (commands) => (this.commands = commands),
      // A holder of an older release has none to offer, and the terminal's own commands work without them.
      () => {},
    )
    await Promise.race([request, delay(COMMANDS_WAIT_MS, undefined, { ref: false })])
  }

  beginAbsence(from = this.transcript.nextSeq): void {
    this.absence ??= { from, catchUp: new CatchUp(from) }
  }

  close(): Promise<void> {
    this.isClosed = true
    this.subscription?.close()
    return this.client.close()
  }

  private async subscribe(): Promise<void> {
    const subscription = await this.client.events(0, (update) => this.apply(update), {
      skipPastChunks: true,
      subagents: true,
    })
    if (this.isClosed) subscription.close()
    this.subscription = subscription
  }

  /** The screen drops a transcript's oldest items, and a rewind may go back beyond those that it kept. */
  private async readAgain(): Promise<void> {
    this.subscription?.close()
    this.subscription = undefined
    this.rewindNotice = undefined
    this.transcript = new Transcript()
    await this.subscribe().catch((error: unknown) =>
      this.transcript.add({ kind: 'notice', text: messageOf(error), isProblem: true }),
    )
    this.onReplaced(this.rewindNotice)
  }

  private apply(update: SessionUpdate): void {
    const { transcript, state: before } = this
    const isLive = this.subscription !== undefined
    if (update.kind === 'log' && update.event.type === 'session/rewound' && isLive) this.caughtUp = this.readAgain()
    else if (update.kind === 'log') transcript.apply(update.event)
    else if (update.kind === 'output') transcript.addOutput(update.callId, update.text)
    else if (update.kind === 'problem') transcript.add({ kind: 'notice', text: update.message, isProblem: true })
    else if (update.kind === 'state') this.state = update.state
    else if (update.kind === 'end') this.state = { ...before, status: 'idle', isBusy: false, asks: [], jobs: [] }
    if (update.kind === 'log' && update.event.type === 'session/rewound' && !isLive)
      this.rewindNotice = transcript.items.at(-1)
    if (update.kind === 'log') this.absence?.catchUp.apply(update.event)
    if (this.state !== before) transcript.applyState(this.state)
    if (!isLive && update.kind === 'log') return
    this.onUpdate(update, before)
    this.onApplied(update)
  }
}
