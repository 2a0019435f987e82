// All that a front end can do with a session. Every argument, result and update is JSON, so a transport adds nothing.
import type { Approval, ApprovalRequest, ListedRule, Question } from '../core/approval/service.ts'
import type { ImageBlock } from '../core/llm/message.ts'
import type { InboxTarget, SessionEvent } from '../core/session/events.ts'
import type { TurnOutcome } from '../core/session/outcome.ts'
import type { Mode } from '../core/approval/modes.ts'
import type { Selection } from '../core/llm/selection.ts'
import type { Line } from '../util/styled-text.ts'
import type { DiffOptions, DiffResult, RewindOptions, RewindResult, SessionHistory } from './rewind-types.ts'

export type {
  DiffOptions,
  DiffResult,
  GitRestoration,
  HistoryPoint,
  HistoryRewind,
  HistoryTurn,
  RewindOptions,
  RewindPlan,
  RewindResult,
  RewoundFile,
  SessionHistory,
  UnrestorableFile,
} from './rewind-types.ts'

/**
 * A connection to one session, whichever process holds it. It outlives the holder: if that lets go or dies, the
 * client goes on watching the store, and its next action that needs an agent takes the session over.
 *
 * Actions take effect in the order in which they are called. Each resolves once its effect is durable, and rejects
 * with an error that has a `code`. Provider keys are blanked in all text that is sent in.
 *
 * @example
 * const client = await manager.create({ cwd: '.' })
 * await client.events(0, (update) => {
 *   if (update.kind === 'log') console.log(update.event.type)
 * })
 * await client.send({ as: 'followup', text: 'fix the failing test' })
 * await client.whenIdle()
 * await client.close()
 */
export interface SessionClient {
  readonly id: string
  /**
   * Pushes the log from `from` on, in order and without gaps or repeats, together with what no log holds. It resolves
   * once `listener` has had the past events and then the first `state`.
   */
  events(from: StartPoint, listener: UpdateListener, options?: EventOptions): Promise<Subscription>
  /** The state as it is now, for a client that doesn't subscribe. */
  state(): Promise<LiveState>
  /** Sends a message. A repeat of its id changes nothing. */
  send(message: OutgoingMessage): Promise<SendResult>
  /** Changes waiting messages. It rejects with `NOT_PENDING`, and changes nothing, if one no longer waits. */
  editInbox(edit: InboxChange): Promise<InboxChangeResult>
  /**
   * Keeps a waiting message from running, and the person's messages behind it. It rejects with `NOT_PENDING` if the
   * message no longer waits. An edit or a drop ends every hold on it.
   */
  hold?(hold: MessageHold): Promise<void>
  /** Stops the turn, and gives back the person's messages that the model has not seen. */
  cancel(options?: CancelOptions): Promise<CancelResult>
  /**
   * The first answer wins. A later one rejects with `NO_SUCH_ASK`. If an approval's own `rules` are refused, it rejects
   * with `BAD_RULE`, and the approval stays open.
   */
  answer(askId: string, answer: AskAnswer): Promise<void>
  /** The session's slash commands, sorted by name. */
  commands(): Promise<CommandInfo[]>
  /** Runs `/name text`, or rejects with `NO_SUCH_COMMAND`, or with `CANCELLED`. Later actions don't wait for its end. */
  runCommand(line: string, options?: { readonly images?: readonly ImageInput[] }): Promise<SlashCommandResult>
  /** Runs the person's own `!command` outside the sandbox. The model sees it with the next prompt, which waits for it. */
  runShell(script: string): Promise<ShellResult>
  /** Changes the model, its effort or the mode. Whatever is left out stays as it is. */
  configure(settings: SessionSettings): Promise<void>
  /** Resumes a turn that did not finish, and then runs the input that waits. `isRunning` is false if there is neither. */
  carryOn(): Promise<{ readonly isRunning: boolean }>
  /** Resolves once no turn or compaction is under way, and none waits for a hold to end. */
  whenIdle(): Promise<void>
  /** Plans or applies a rewind. Applying one rejects with `AGENT_BUSY` while the agent or a subagent works. */
  rewind(request: RewindOptions): Promise<RewindResult>
  /** Every turn that the session ever had, rewound or not, and every rewind. */
  history(): Promise<SessionHistory>
  /** How the files differ between two points. It rejects with `NO_SNAPSHOT` if those of either were not kept. */
  diff(request: DiffOptions): Promise<DiffResult>
  /** Copies the session, whole or up to the end of `turn`, and gives the id of the copy. */
  fork(turn?: number): Promise<{ readonly id: string }>
  /** A repeat with the same `turn` and `key`, from any client, gives the same copy. */
  fork(turn: number | undefined, key: string | undefined): Promise<{ readonly id: string }>
  /** A blank title brings back the first prompt. */
  rename(title: string): Promise<{ readonly title: string }>
  /** Ends this client's subscriptions. It stops the session only if this process holds it for this client alone. */
  close(): Promise<void>
}

/**
 * The `seq` of the first event wanted. `now` wants no past event, and `opening` those since the holder opened the
 * session.
 */
export type StartPoint = number | 'now' | 'opening'

/**
 * A listener that returns a promise gets nothing more until that settles. The agent never waits for it: it catches up
 * from the store, and misses some live output and some states in between.
 */
export type UpdateListener = (update: SessionUpdate) => unknown

export interface EventOptions {
  /** Allows a gap where past events only repeat others, as the chunks of a finished step do. Much quicker to read. */
  readonly skipPastChunks?: boolean
  /** Also pushes the events of subagents, as they happen. */
  readonly subagents?: boolean
}

export interface Subscription {
  /** Stops the updates at once. No `end` follows. */
  close(): void
}

export type SessionUpdate =
  | { readonly kind: 'log'; readonly event: SessionEvent }
  /** The whole state, whenever any of it changes. It follows the events that it results from. */
  | { readonly kind: 'state'; readonly state: LiveState }
  /** Live output of a tool call. */
  | { readonly kind: 'output'; readonly callId: string; readonly text: string }
  /** Live output of a `!command`. */
  | { readonly kind: 'shell'; readonly text: string }
  | { readonly kind: 'subagent'; readonly sessionId: string; readonly event: SessionEvent }
  /** Something to tell the person once, such as that a part of the log is damaged. */
  | { readonly kind: 'problem'; readonly code: string; readonly message: string }
  /** Another process has let the session go, or has died. The subscription goes on. */
  | { readonly kind: 'released'; readonly cause: 'closed' | 'crashed' }
  /** The last update. `closed` means that the client or its manager was closed. */
  | { readonly kind: 'end'; readonly cause: 'closed' | 'deleted' | 'failed'; readonly message: string }

/** What a front end shows beside the transcript. While nobody holds the session, it is what would apply. */
export interface LiveState {
  /** `here` is the process of the client's manager. */
  readonly holder: 'here' | 'elsewhere' | 'nobody'
  /** The process id of a holder that serves this client. */
  readonly holderPid?: number
  /** Set if the holder serves no clients, as older releases don't. It only takes messages, inbox edits and a cancel. */
  readonly isLimited?: boolean
  /** Whether a turn is under way. */
  readonly status: 'idle' | 'running'
  /** Whether there is anything for `cancel` to stop: a turn, a compaction, a slash command or a `!command`. */
  readonly isBusy: boolean
  readonly cwd: string
  readonly title: string
  readonly mode: Mode
  /** The model of the next request. It is absent only if the log names none. */
  readonly model?: Selection
  /** The session's own model, while `model` is a fallback that stands in for it. */
  readonly standsInFor?: Selection
  /** The context window of the last request, in tokens. */
  readonly contextWindow?: number
  /** How long a silent model is waited for. */
  readonly stallSeconds?: number
  /** The messages that wait, in the order in which they would run. */
  readonly inbox: readonly WaitingMessage[]
  /** Whether the last turn stopped before its end, so that `carryOn` has work to resume. */
  readonly isUnfinished: boolean
  /** Whether it has had no turn and holds no input. */
  readonly isEmpty: boolean
  /** How the last turn ended, of those that the present holder ran. */
  readonly outcome?: TurnOutcome
  /** The background jobs that are alive. */
  readonly jobs: readonly {
    readonly id: number
    readonly command: string
    /** The ports that it listens on in the sandbox, each with the address at which the person can open it. */
    readonly ports?: readonly { readonly port: number; readonly url: string }[]
  }[]
  readonly asks: readonly OpenAsk[]
  /** The latest warnings of the holder's configuration and plugins. */
  readonly warnings: readonly string[]
}

export interface WaitingMessage {
  readonly id: string
  readonly target: InboxTarget
  readonly text: string
  readonly imageCount: number
  /** False for a plugin's message. */
  readonly isFromPerson: boolean
  /** Set while a person is editing it. */
  readonly isHeld?: boolean
}

export interface MessageHold {
  /** The message. */
  readonly id: string
  /** Tells one editor's hold from another's. The same key renews a hold. */
  readonly key: string
  /** How long it lasts, up to 600, so that a client that dies blocks nothing for good. 0 ends it. */
  readonly seconds: number
}

/** An image in base64. An `ImageBlock` will do. */
export interface ImageInput {
  readonly data: string
}

export interface OutgoingMessage {
  /** Random by default. Give one to make it safe to send again. */
  readonly id?: string
  /**
   * `followup` gets a turn of its own, `steer` joins the next step, and `inject` does too but wakes nothing. `prompt`
   * is a followup if the agent is idle and steers if not. `first` gets a turn ahead of all input that waits.
   */
  readonly as: 'followup' | 'steer' | 'inject' | 'prompt' | 'first'
  readonly text: string
  readonly images?: readonly ImageInput[]
}

export interface SendResult {
  readonly id: string
  readonly isRepeat: boolean
  /** Whether a turn was under way when the message arrived, or begins for it, if need be after a setup or a compaction. */
  readonly isRunning: boolean
}

/** A message that has left the inbox unseen, whole, so that it can be sent again. */
export interface UnsentMessage {
  readonly id: string
  readonly text: string
  readonly images: readonly ImageBlock[]
}

export type InboxChange =
  /** The message keeps its place and its images, and gets a new id. */
  | { readonly action: 'edit'; readonly id: string; readonly text: string }
  | { readonly action: 'drop'; readonly ids: readonly string[] }
  /** Lets it join the next step, and wakes the agent. */
  | { readonly action: 'promote'; readonly id: string }
  /** Gives each a turn of its own, in this order, ahead of the other turns that wait. It wakes nothing. */
  | { readonly action: 'defer'; readonly ids: readonly string[] }

export interface InboxChangeResult {
  /** After `edit` or `promote`, the id of the message. */
  readonly id?: string
  /** After `drop`, the messages. */
  readonly dropped: readonly UnsentMessage[]
}

export interface CancelOptions {
  /** Leaves waiting input in the inbox, and gives nothing back. */
  readonly keepInbox?: boolean
  /** Stops a `!command` and nothing else. Without this, that is stopped along with the turn. */
  readonly shellOnly?: boolean
}

export interface CancelResult {
  readonly wasRunning: boolean
  readonly unsent: readonly UnsentMessage[]
}

export interface FilePreview {
  readonly path: string
  /** Absent for a new file. */
  readonly before?: string
  readonly after: string
  readonly note?: string
  /** Unified, without a header. */
  readonly diff: string
}

/** What a person is asked to approve. */
export type Preview =
  | { readonly kind: 'command'; readonly command: string }
  | { readonly kind: 'plan'; readonly plan: string }
  | ({ readonly kind: 'change' } & FilePreview)
  | { readonly kind: 'changes'; readonly changes: readonly FilePreview[] }
  | { readonly kind: 'arguments'; readonly json: string }

/** Something that waits for a person. A subagent's shows in the state of its ancestors too. */
export type OpenAsk = {
  readonly id: string
  /** The session whose tool call asks. */
  readonly sessionId: string
  readonly callId: string
  readonly tool: string
  /** The call's arguments, as JSON text. */
  readonly arguments: string
  /** The title of the subagent that asks, if one does. */
  readonly subagent?: string
} & (
  | { readonly kind: 'approval'; readonly request: ApprovalRequest; readonly preview: Preview }
  | { readonly kind: 'question'; readonly question: Question }
)

/** `nobody` says that there is nobody to ask. With `endsTurn`, the turn ends after this step. */
export type AskAnswer = ({ readonly approval: Approval } | { readonly text: string } | { readonly nobody: true }) & {
  readonly endsTurn?: boolean
}

export interface CommandInfo {
  readonly name: string
  readonly description: string
  readonly hint?: string
}

/** What a slash command answered. */
export interface SlashCommandResult {
  readonly output: string
  /** Set if images were given and the command sent the agent no message for them to go with. */
  readonly hasUnusedImages?: boolean
  /** After a bare `/permissions`, the rules that `output` lists. */
  readonly rules?: readonly ListedRule[]
}

export interface ShellResult {
  /** The command, its output and how it ended, with their colours. */
  readonly lines: readonly Line[]
}

/** What a person can choose about the model. */
export interface ModelChoice {
  /** `PROVIDER/ID`. */
  readonly model?: string
  readonly baseUrl?: string
  readonly contextWindow?: number
  /** `default` leaves it to the model. */
  readonly effort?: string
  readonly images?: boolean
}

/** Going back to a model that the session used before brings back its base URL and its context window. */
export interface SessionSettings extends ModelChoice {
  readonly mode?: string
}
