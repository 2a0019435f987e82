import type { CommandInfo, MessageHold, SessionClient } from '../../protocol/client.ts'
import { firstWordOf } from '../../protocol/commands.ts'
import { ReinsError } from '../../util/errors.ts'

/** The actions that only a session's holder can carry out. */
export const ACTIONS = [
  'send',
  'editInbox',
  'hold',
  'cancel',
  'answer',
  'commands',
  'runCommand',
  'runShell',
  'configure',
  'carryOn',
  'whenIdle',
  'rewind',
  'diff',
  'rename',
] as const

/** Whoever has a session's lease, as a client sees it: a `SessionHost` in this process, or a socket to one. */
export interface Holder extends Required<Pick<SessionClient, (typeof ACTIONS)[number]>> {
  /** `rewind` by another name, which an older holder refuses. It would ignore the newer options, and undo instead. */
  restore: SessionClient['rewind']
  /** Resolves once the store has every event so far. */
  flush(): Promise<void>
  /** Resolves once the actions that came before have changed the agent. */
  drained(): Promise<void>
}

export function noSuchCommand(line: string): ReinsError {
  return new ReinsError('NO_SUCH_COMMAND', `there is no command ${firstWordOf(line.trim()).slice(0, 80)}`)
}

export const noSuchAsk = (): ReinsError => new ReinsError('NO_SUCH_ASK', 'that no longer waits for an answer')

export const notPending = (id: string): ReinsError =>
  new ReinsError('NOT_PENDING', `message ${id} is no longer waiting`)

const MAX_HOLD_SECONDS = 600

export function assertHoldable({ seconds }: MessageHold): void {
  if (!(seconds >= 0 && seconds <= MAX_HOLD_SECONDS))
    throw new ReinsError('USAGE', `a hold lasts between 0 and ${MAX_HOLD_SECONDS} seconds`)
}

/** Commands as data. */
export function describeCommands(commands: readonly CommandInfo[]): CommandInfo[] {
  return commands.map(({ name, description, hint }) => ({ name, description, ...(hint !== undefined && { hint }) }))
}
