import { withAdvice } from '../../../util/advice.ts'
import { printable } from '../../../util/printable.ts'
import { stderr } from './streams.ts'
import { paint } from './terminal.ts'

export const EXIT = {
  done: 0,
  failed: 1,
  usage: 2,
  cutOff: 3,
  blocked: 4,
  cancelled: 5,
  noAnswer: 6,
  asking: 7,
} as const

const MODEL_ADVICE = 'Pass --model deepseek/deepseek-flash, or --model compatible/ID with --base-url URL.'
const MODEL_CHECK_ADVICE = 'Try again with --continue, or check the model with "reins doctor -m MODEL".'
const RETRY_ADVICE = 'Try again with --continue.'

/** For each error code: the exit code, and what the person can do about it. */
const FAILURES: Record<string, readonly [exitCode: number, advice?: string]> = {
  USAGE: [EXIT.usage],
  MISSING_KEY: [
    EXIT.usage,
    'Export it, or put it in the file credentials in ~/.reins (or REINS_HOME), or pick another provider with --model, or try "reins demo".',
  ],
  AUTH: [EXIT.usage],
  FORBIDDEN: [EXIT.usage],
  EMPTY_REPLY: [EXIT.failed, MODEL_CHECK_ADVICE],
  MALFORMED_REPLY: [EXIT.failed, MODEL_CHECK_ADVICE],
  BAD_CONFIG: [EXIT.usage],
  BAD_OUTPUT_FOLDER: [EXIT.usage],
  BAD_PROXY: [EXIT.usage],
  UNKNOWN_PRICE: [EXIT.usage, 'Give the model a price in config.yaml, or leave out --max-cost.'],
  COST_LIMIT: [EXIT.blocked, 'Carry on with --continue.'],
  GOAL_NOT_MET: [EXIT.blocked, 'Carry on with --continue and the same --until.'],
  NO_FITTING_ANSWER: [EXIT.noAnswer],
  NO_MODEL: [EXIT.usage, MODEL_ADVICE],
  UNKNOWN_PROVIDER: [EXIT.usage, MODEL_ADVICE],
  UNLISTED_MODEL: [EXIT.usage, 'Pass one of those, or add --context-window N for a newer one.'],
  UNKNOWN_MODEL: [EXIT.usage, 'Pass --model with an ID that this server offers.'],
  MISSING_BASE_URL: [EXIT.usage, 'Add --base-url, such as http://localhost:8080/v1.'],
  BAD_BASE_URL: [EXIT.usage],
  BAD_RULE: [EXIT.usage],
  NOT_FOUND: [EXIT.usage, 'Check --base-url; it usually ends in /v1.'],
  NOTHING_TO_CONTINUE: [EXIT.usage, 'Leave out --continue to start one.'],
  NO_REPOSITORY: [EXIT.usage],
  NO_WORKSPACE: [EXIT.usage, 'Restore the folder, or start a new session.'],
  SESSION_NOT_FOUND: [EXIT.usage, 'See "reins sessions list".'],
  SESSION_TOO_NEW: [EXIT.failed, 'Upgrade reins to open it.'],
  SESSION_IN_USE: [EXIT.failed, 'Reach it with "reins attach", "reins send" or "reins cancel", or wait for it to end.'],
  AGENT_BUSY: [EXIT.failed, 'See "reins cancel" and "reins wait".'],
  NO_SUCH_COMMAND: [EXIT.usage],
  SESSION_AMBIGUOUS: [EXIT.usage, 'Give more of the id.'],
  SESSION_DAMAGED: [EXIT.failed, 'Salvage the rest with "reins sessions repair", which keeps the original.'],
  NO_SNAPSHOT: [EXIT.failed, 'Add --no-files to take back the conversation alone.'],
  WORKSPACE_TOO_LARGE: [EXIT.failed, 'Remove or ignore the large files, or add --no-files.'],
  EDITED_SINCE: [EXIT.failed, 'Add --keep-edits to leave those alone, or --force to revert them too.'],
  STORAGE: [EXIT.failed, 'Free some space, or point REINS_HOME at a folder that you can write to.'],
  UNREACHABLE: [EXIT.failed, 'Check your network, and that the server is running at that address.'],
  BAD_RESPONSE: [EXIT.failed, "Check that --base-url names this provider's API."],
  BALANCE: [EXIT.failed, "Check the account's credit and limits, then use --continue."],
  CONTEXT_OVERFLOW: [
    EXIT.failed,
    'Compaction could not make room. Send less at once, or use a model with a larger context.',
  ],
  RATE_LIMIT: [EXIT.failed, RETRY_ADVICE],
  SERVER: [EXIT.failed, RETRY_ADVICE],
  TIMEOUT: [EXIT.failed, RETRY_ADVICE],
  CONNECTION_LOST: [EXIT.failed, RETRY_ADVICE],
}

/** What a person can do about an error with this code, if anything is known to help. */
export const adviceFor = (code: string): string | undefined => FAILURES[code]?.[1]

/** Prints an error as one line on stderr. */
export function complain(message: string): void {
  stderr.write(`${paint('red', 'reins:')} ${printable(message).replaceAll(/\s*\n\s*/g, ' ')}\n`)
}

/** Prints one line with the cause and the remedy, and returns the exit code. */
export function fail({ code, message }: { readonly code: string; readonly message: string }): number {
  const [exitCode = EXIT.failed, advice] = FAILURES[code] ?? []
  complain(withAdvice(message, advice))
  return exitCode
}
