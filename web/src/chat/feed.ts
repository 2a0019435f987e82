import type { LiveState, SessionClient, SessionUpdate, WaitingMessage } from '../../../src/protocol/client.ts'
import type { SessionEvent, SessionEvents } from '../../../src/protocol/display.ts'
import type { LogPage } from '../../../src/protocol/http.ts'
import { type Item, Transcript } from '../../../src/protocol/transcript/reducer.ts'
import { clientOf } from '../common/api.ts'
import { keepImages } from './images.tsx'

const FIRST_STEPS = 40
const FRAME_MS = 30
const HISTORY_EVENTS = new Set(['user/message', 'turn/end', 'session/rewound', 'rewind/progress'])

/** The feeds that are on the page, by session. */
export const visibleFeeds = new Map<string, Feed>()
/** What is to be shown in a session once its feed has loaded. */
const unshown = new Map<string, Item[]>()

/** Shows something that is in no log, such as what a command answered, now or when the session is next opened. */
export function showInSession(id: string, item: Item): void {
  const feed = visibleFeeds.get(id)
  if (feed && !feed.needsPage) feed.show(item)
  else unshown.set(id, [...(unshown.get(id) ?? []), item])
}

/** One session as the page knows it: the end of its log, and its live state. React subscribes to it. */
export class Feed {
  readonly id: string
  readonly client: SessionClient
  transcript = new Transcript()
  header: LogPage['header'] | undefined
  /** Whether the transcript starts at the start of the log. */
  isWhole = true
  /** The last state that was heard. */
  state: LiveState | undefined
  /** Whether a state has come since the connection was last lost. */
  isConnected = false
  problem: string | undefined
  /** Whether the server has said that there is no such session. */
  isGone = false
  /** Set from when the process that held the session died until another takes it. */
  hasHolderDied = false
  /** The data of the last event of each type. */
  latest: Partial<SessionEvents> = {}
  isTurnOpen = false
  isAwaitingApproval = false
  /** The `seq` of the last event that changed the tree of turns, or the files of one. */
  lastChangeSeq = -1
  /** How many steps the next page of the log should have. */
  steps = FIRST_STEPS
  needsPage = true
  onPageWanted = (): void => {}
  private pageTitle = ''
  private isJustRewound = false
  /** How much the page showed when the person asked for earlier steps. */
  private shownBefore = 0
  private revision = 0
  private isDrawDue = false
  private readonly listeners = new Set<() => void>()

  constructor(id: string) {
    this.id = id
    this.client = clientOf(id)
  }

  get title(): string {
    return this.state?.title ?? this.pageTitle
  }

  /** Whether a turn is under way. */
  get isRunning(): boolean {
    return this.state?.status === 'running' || (this.state?.isLimited === true && this.isTurnOpen)
  }

  /** Whether there is anything to stop: a turn, a compaction or a command. */
  get isBusy(): boolean {
    return this.isRunning || this.state?.isBusy === true
  }

  /** Whether the conversation may have steps that the page doesn't show. */
  get hasEarlier(): boolean {
    return !this.isWhole && this.transcript.items.some(({ kind }) => kind === 'turn')
  }

  /** It is offered until the next turn. After that, the History tab has the way back. */
  get canUndoRewind(): boolean {
    return this.isJustRewound && !this.isBusy
  }

  get asks(): LiveState['asks'] {
    return this.state?.asks ?? []
  }

  /** The person's own messages that wait, in the order in which they would run. */
  get waiting(): WaitingMessage[] {
    return this.state?.inbox.filter(({ isFromPerson }) => isFromPerson) ?? []
  }

  /** Whether someone is editing a message that waits. It runs by itself when they have finished. */
  get isHeld(): boolean {
    return this.waiting.some(({ isHeld }) => isHeld)
  }

  /** The person's prompts on the page, oldest first. */
  get prompts(): string[] {
    return this.transcript.items.flatMap((item) => (item.kind === 'input' && !item.plugin && item.text) || [])
  }

  readonly subscribe = (listener: () => void): (() => void) => {
    this.listeners.add(listener)
    return () => void this.listeners.delete(listener)
  }

  readonly snapshot = (): number => this.revision

  /** Shows something that is in no log. */
  show(item: Item): void {
    this.transcript.add(item)
    this.changed()
  }

  showEarlier(): void {
    this.shownBefore = this.shownCount
    this.steps *= 4
    this.needsPage = true
    this.onPageWanted()
  }

  disconnect(problem: string): void {
    this.problem = problem
    this.isConnected = false
    this.changed()
  }

  /** Starts over from a page of the log. */
  load({ header, title, context, events, isWhole, lastSeq }: LogPage): void {
    Object.assign(this, { header, isWhole, pageTitle: title, needsPage: false, problem: undefined, latest: {} })
    this.transcript = new Transcript()
    for (const event of context) this.apply(event)
    this.transcript.keepOnlyTurns()
    for (const event of events) this.apply(event)
    this.transcript.nextSeq = lastSeq + 1
    for (const item of unshown.get(this.id) ?? []) this.transcript.add(item)
    unshown.delete(this.id)
    this.showEarlierIfEmpty()
    this.changed()
  }

  update(update: SessionUpdate): void {
    switch (update.kind) {
      case 'log':
        this.apply(update.event)
        if (update.event.type === 'session/rewound') this.showEarlierIfEmpty()
        break
      case 'state':
        if (update.state.holder !== 'nobody' && !update.state.isLimited) this.hasHolderDied = false
        this.transcript.applyState(update.state)
        Object.assign(this, { state: update.state, isConnected: true, problem: undefined })
        break
      case 'output':
        this.transcript.addOutput(update.callId, update.text)
        break
      case 'released':
        this.hasHolderDied = update.cause === 'crashed'
        break
      case 'problem':
        this.transcript.add({ kind: 'notice', text: update.message, isProblem: true })
        break
      default:
        return
    }
    this.changed()
  }

  private get shownCount(): number {
    return this.transcript.items.filter(({ kind }) => kind !== 'turn' && kind !== 'notice').length
  }

  /** Every step of the page, or every one that a longer page adds, may be in a branch that was rewound. */
  private showEarlierIfEmpty(): void {
    if (this.hasEarlier && this.shownCount <= this.shownBefore) this.showEarlier()
    else this.shownBefore = 0
  }

  private apply(event: SessionEvent): void {
    if (event.seq < this.transcript.nextSeq) return
    this.transcript.apply(event)
    if (event.type === 'user/message') keepImages(this.transcript.items.at(-1), event.data)
    Object.assign(this.latest, { [event.type]: event.data })
    if (event.type === 'turn/start' || event.type === 'turn/end') this.isTurnOpen = event.type === 'turn/start'
    if (event.type === 'turn/start') this.isJustRewound = false
    if (event.type === 'session/rewound') this.isJustRewound = (event.data.turn ?? event.data.restored) !== undefined
    if (HISTORY_EVENTS.has(event.type)) this.lastChangeSeq = event.seq
    if (event.type.startsWith('approval/') || event.type === 'turn/end')
      this.isAwaitingApproval = event.type === 'approval/asked'
  }

  /** However many updates come, the page is drawn once a frame. */
  private changed(): void {
    if (this.isDrawDue) return
    this.isDrawDue = true
    const draw = (): void => {
      this.isDrawDue = false
      this.revision++
      for (const listener of this.listeners) listener()
    }
    setTimeout(draw, this.revision === 0 ? 0 : FRAME_MS)
  }
}
