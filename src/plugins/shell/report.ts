import type { Ending } from './command.ts'

/** What programs say when a sandbox stops them. */
const BLOCKED =
  /read-only file|EROFS|permission denied|EACCES|not permitted|resource busy|EBUSY|network|resolv|unreachable|ENETUNREACH|ENOTFOUND|EAI_AGAIN|connect|bwrap:/i

const BLOCKED_ON_THE_WAY = /: read-only file system$|^error: could not (write|lock) config file/im

export const isSuccess = (ending: Ending): boolean =>
  typeof ending === 'object' && 'code' in ending && ending.code === 0

export function describeEnding(ending: Ending): string {
  if (ending === 'cancelled') return 'was cancelled'
  if (ending === 'timeout') return 'was stopped at its timeout'
  return 'signal' in ending ? `was killed by ${ending.signal}` : `exited with code ${ending.code}`
}

/** A script may go on after the part that was blocked, and curl -s fails without a word, so either sign will do. */
export function withAdvice(output: string, ending: Ending | undefined, advice: string | undefined): string {
  const code = typeof ending === 'object' && 'code' in ending ? ending.code : 0
  // Many programs answer "no" with a silent 1.
  const seemsBlocked =
    code > 0 ? BLOCKED.test(output) || (code > 1 && output.trim() === '') : BLOCKED_ON_THE_WAY.test(output)
  return advice && seemsBlocked ? `${output.trimEnd()}\n[${advice}]`.trimStart() : output.trimEnd()
}
