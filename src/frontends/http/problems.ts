import type { ContentfulStatusCode } from 'hono/utils/http-status'
import type { Problem } from '../../protocol/http.ts'
import { codeOf, messageOf, ReinsError } from '../../util/errors.ts'

const CODES: readonly (readonly [ContentfulStatusCode, ...string[]])[] = [
  [400, 'USAGE', 'IMAGE_NOT_SHOWN'],
  [401, 'NO_TOKEN'],
  [403, 'WRONG_HOST', 'WRONG_ORIGIN'],
  [404, 'NO_SUCH_ROUTE', 'SESSION_NOT_FOUND', 'NO_SUCH_COMMAND', 'NO_SUCH_ASK'],
  [
    409,
    'SESSION_IN_USE',
    'AGENT_BUSY',
    'NOT_PENDING',
    'EDITED_SINCE',
    'PLAN_CHANGED',
    'NO_SNAPSHOT',
    'NO_SUCH_EVENT',
    'SUBAGENT',
    'CANCELLED',
  ],
  [413, 'TOO_LARGE'],
  [500, 'STORAGE'],
  [503, 'TOO_MANY', 'STOPPING', 'NO_ANSWER', 'HOLDER_GONE', 'NO_WORKER'],
]

export const problemOf = (error: unknown): Problem => ({ error: { code: codeOf(error), message: messageOf(error) } })

/** Any other failure that reins can name, such as a missing key, is a 422. */
export function statusOf(error: unknown): ContentfulStatusCode {
  if (!(error instanceof ReinsError)) return 500
  return CODES.find((row) => row.includes(error.code))?.[0] ?? 422
}
