import { basename } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { compose } from '../../host/config/compose.ts'
import type { Layer } from '../../host/config/layer.ts'
import { type Attention, AttentionTracker, titleWith } from '../../protocol/attention.ts'
import type { SessionUpdate } from '../../protocol/client.ts'
import { indentedText } from '../../protocol/transcript/summary-lines.ts'
import { codeOf, messageOf } from '../../util/errors.ts'
import { oneLine } from '../../util/text.ts'
import type { Chat } from './chat.ts'
import { notification, type NotifyMethod } from './notification.ts'
import type { TerminalWindow } from './window.ts'

interface Settings {
  readonly notify?: NotifyMethod
  readonly title?: boolean
}

/** The settings are read this long after the start, so that the first keys don't wait for them. */
const SETTINGS_DELAY_MS = 200
/** Where the terminal reports no focus, a person who has pressed no key for this long may have left. */
const QUIET_MS = 5000
/** A look at another window that is shorter than this gets no summary, unless there was news meanwhile. */
const GLANCE_MS = 30_000
const MAX_NAME = 60
const REVIEW = /^\/(reins:)?review(\s|$)/

async function readSettings(home: string, cwd: string, layers: readonly Layer[]): Promise<Settings> {
  await delay(SETTINGS_DELAY_MS, undefined, { ref: false })
  // An attached terminal works whatever has become of the configuration, or of the folder.
  const composition = await compose({ home, cwd }, layers).catch(() => undefined)
  const row = composition?.rows.find(({ id }) => id === 'terminal')
  return row?.state === 'off' ? { notify: 'off', title: false } : (row?.settings ?? {})
}

/** Lets a person leave a session and come back: it keeps the title, calls them, and sums up what they missed. */
export class Presence {
  private readonly chat: Chat
  private readonly window: TerminalWindow
  private settings: Settings | undefined
  private readonly loaded: Promise<void>
  private readonly tracker = new AttentionTracker()
  private hasMissedNews = false
  private leftAt = 0
  private timer: NodeJS.Timeout | undefined
  private isClosed = false

  constructor(chat: Chat, layers: readonly Layer[]) {
    const { session, screen, app } = chat
    this.chat = chat
    this.window = screen.window
    this.tracker.update(session.state)
    this.loaded = readSettings(app.manager.home, session.state.cwd, layers).then((settings) => {
      this.settings = settings
      this.showTitle()
    })
    if (session.absence?.from === 0 && chat.transcriptView.isLastTurnWritten) session.absence = undefined
    this.showCatchUp()
    if (this.window.hasFocus === false) this.onFocus()
    this.window.onFocus = () => this.onFocus()
    this.window.onKey = () => this.acknowledge()
    session.onApplied = (update) => this.onUpdate(update)
    chat.onCommandFailed = (line, error) => this.onCommandFailed(line, error)
  }

  close(): void {
    this.isClosed = true
    clearTimeout(this.timer)
  }

  private get name(): string {
    const { title, cwd } = this.chat.session.state
    return oneLine(title || basename(cwd), MAX_NAME)
  }

  private showTitle(): void {
    if (this.isClosed || !this.settings || this.settings.title === false) return
    this.window.setTitle(titleWith(this.tracker.current, `${this.name} · reins`))
  }

  private onUpdate(update: SessionUpdate): void {
    const { tracker } = this
    const isReview = update.kind === 'log' && update.event.type === 'review/finished'
    if (!isReview && update.kind !== 'state' && update.kind !== 'end') return
    const news = isReview ? tracker.finish('The review is done') : tracker.update(this.chat.session.state)
    this.showTitle()
    if (news) this.call(news)
  }

  /** A review that fails leaves nothing in the log or the state. One that is refused leaves a running turn as it is. */
  private onCommandFailed(line: string, error: unknown): void {
    if (!REVIEW.test(line) || codeOf(error) === 'CANCELLED' || this.chat.session.state.status === 'running') return
    this.tracker.current = { kind: 'failed', text: `The review failed: ${messageOf(error)}` }
    this.showTitle()
    this.call(this.tracker.current)
  }

  /** Notifies a person who is not watching. If that is not known, it waits to see whether they press a key. */
  private call({ kind, text }: Attention): void {
    const { window, chat } = this
    const { hasFocus, lastKeyAt } = window
    if (hasFocus) return
    this.hasMissedNews = true
    const send = async (): Promise<void> => {
      await this.loaded
      const isHere = window.hasFocus ?? window.lastKeyAt !== lastKeyAt
      if (this.isClosed || isHere || this.tracker.current.kind !== kind) return
      chat.screen.terminal.write(notification(this.settings?.notify ?? 'auto', `${text} (${this.name})`))
    }
    const wait = hasFocus === undefined ? Math.max(0, lastKeyAt + QUIET_MS - performance.now()) : 0
    clearTimeout(this.timer)
    this.timer = setTimeout(() => void send(), wait).unref()
  }

  private acknowledge(): void {
    const { tracker } = this
    const before = tracker.current
    tracker.acknowledge()
    if (tracker.current !== before) this.showTitle()
  }

  private onFocus(): void {
    const { session } = this.chat
    if (this.isClosed) return
    if (!this.window.hasFocus) {
      session.beginAbsence()
      this.hasMissedNews = false
      this.leftAt = Date.now()
      return
    }
    this.acknowledge()
    if (this.hasMissedNews || Date.now() - this.leftAt >= GLANCE_MS) this.showCatchUp()
    else session.absence = undefined
  }

  private showCatchUp(): void {
    const { session } = this.chat
    const lines = session.absence?.catchUp.lines().map(indentedText) ?? []
    session.absence = undefined
    if (lines.length > 0) this.chat.showAtOnce({ kind: 'remark', format: 'output', text: lines.join('\n') })
  }
}
