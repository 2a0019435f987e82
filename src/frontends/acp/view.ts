import type { SessionConfigOption, SessionUpdate as EditorUpdate } from '@agentclientprotocol/sdk'
import type { CommandInfo, LiveState, SessionClient, SessionUpdate, UnsentMessage } from '../../protocol/client.ts'
import { newLinks } from '../../protocol/ports.ts'
import { fenced } from '../../protocol/transcript/fence.ts'
import { Transcript } from '../../protocol/transcript/reducer.ts'
import type { Channel } from './channel.ts'
import { TranscriptSender } from './transcript-sender.ts'
import { optionsOf } from './settings.ts'

/** Chunks that come within this time go out as one. */
const BATCH_MS = 25

/** Keeps an editor up to date with a session. */
export class View {
  readonly client: SessionClient
  readonly channel: Channel
  readonly feed: TranscriptSender
  state: LiveState
  commands: readonly CommandInfo[] = []
  /** The editor's menu of models: the configured ones, and those that the session has had since it was opened. */
  readonly models = new Set<string>()
  isLive = false
  private readonly transcript = new Transcript()
  /** The JSON of the last status update of each kind, so that only changes are sent. */
  private readonly statusSent = new Map<string, string>()
  private timer: NodeJS.Timeout | undefined
  private mayStatusDiffer = true
  /** The jobs whose links have been shown. */
  private jobs: LiveState['jobs'] = []
  private hasHadPlan = false
  private readonly warningsShown = new Set<string>()

  constructor(client: SessionClient, channel: Channel, state: LiveState) {
    this.client = client
    this.channel = channel
    this.state = state
    this.feed = new TranscriptSender(this.transcript, channel, state.cwd)
  }

  get configOptions(): SessionConfigOption[] {
    return optionsOf(this.state, this.models)
  }

  apply(update: SessionUpdate): void {
    if (update.kind === 'log') this.transcript.apply(update.event)
    else if (update.kind === 'output') this.transcript.addOutput(update.callId, update.text)
    else if (update.kind === 'state') this.setState(update.state)
    else if (update.kind === 'problem') this.transcript.add({ kind: 'notice', text: update.message, isProblem: true })
    else if (update.kind === 'end' && update.cause !== 'closed') this.say(`Note: ${update.message}`)
    else if (update.kind === 'released' && update.cause === 'crashed')
      this.say('Note: the process that held this session has died. Your next prompt goes on with it here.')
    const isStreaming = update.kind === 'output' || (update.kind === 'log' && update.event.type === 'assistant/chunk')
    this.mayStatusDiffer ||= !isStreaming
    this.flushSoon()
  }

  /** Until this, nothing is sent unasked: an editor drops updates of a session that it doesn't know yet. */
  goLive(): void {
    this.isLive = true
    this.flush()
  }

  /** Shows Markdown that comes from reins itself, and is in no log. */
  say(text: string): void {
    this.transcript.add({ kind: 'remark', text })
    this.flushSoon()
  }

  /** Shows messages whole under a heading, so that the person can send them again. */
  showMessages(heading: string, messages: readonly Pick<UnsentMessage, 'text' | 'images'>[]): void {
    if (messages.length === 0) return
    this.say([heading, ...messages.flatMap(({ text }) => (text ? [fenced(text)] : []))].join('\n\n'))
    this.flush()
    for (const { data, mediaType } of messages.flatMap(({ images }) => images))
      this.channel.send({ sessionUpdate: 'agent_message_chunk', content: { type: 'image', data, mimeType: mediaType } })
  }

  flush(): void {
    this.mayStatusDiffer = true
    this.send()
  }

  /** Sends what is left once the session is closed. */
  close(): void {
    if (this.isLive) this.feed.flush()
    this.isLive = false
  }

  private setState(state: LiveState): void {
    for (const { id, url } of newLinks(state.jobs, this.jobs)) this.say(`Job ${id} listens at <${url}>.`)
    this.jobs = state.jobs
    this.state = state
    this.transcript.applyState(state)
  }

  private flushSoon(): void {
    this.timer ??= setTimeout(() => this.send(), BATCH_MS)
  }

  private send(): void {
    clearTimeout(this.timer)
    this.timer = undefined
    if (!this.isLive) return
    for (const text of this.state.warnings) {
      if (!this.warningsShown.has(text)) this.transcript.add({ kind: 'remark', text: `Note: ${text}` })
      this.warningsShown.add(text)
    }
    this.feed.flush()
    for (const update of this.mayStatusDiffer ? this.status() : []) {
      const json = JSON.stringify(update)
      if (this.statusSent.get(update.sessionUpdate) !== json) this.channel.send(update)
      this.statusSent.set(update.sessionUpdate, json)
    }
    this.mayStatusDiffer = false
  }

  private status(): EditorUpdate[] {
    const { contextTokens: used, spend, todoItems } = this.transcript
    const { mode, title, contextWindow: size } = this.state
    const cost = spend && spend.unpriced < spend.requests && { cost: { amount: spend.cost, currency: 'USD' } }
    const entries = todoItems.map(({ text, status }) => ({ content: text, status, priority: 'medium' as const }))
    // A rewind can take the figure back to 0.
    const showsUsage = used > 0 || this.statusSent.has('usage_update')
    this.hasHadPlan ||= entries.length > 0
    const availableCommands = this.commands.map(({ name, description, hint }) => ({
      name,
      description,
      ...(hint && { input: { hint } }),
    }))
    return [
      { sessionUpdate: 'available_commands_update', availableCommands },
      { sessionUpdate: 'current_mode_update', currentModeId: mode },
      { sessionUpdate: 'config_option_update', configOptions: this.configOptions },
      ...(title ? [{ sessionUpdate: 'session_info_update' as const, title }] : []),
      ...(this.hasHadPlan ? [{ sessionUpdate: 'plan' as const, entries }] : []),
      ...(size && showsUsage ? [{ sessionUpdate: 'usage_update' as const, used, size, ...cost }] : []),
    ]
  }
}
