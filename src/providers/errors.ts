import { ReinsError } from '../kernel/errors.ts'
import { oneLine } from '../kernel/text.ts'
import { isRecord, tryParseJson } from '../kernel/values.ts'

export class ProviderError extends ReinsError {
  readonly status: number | undefined

  constructor(code: string, message: string, status?: number) {
    super(code, message)
    this.status = status
  }
}

/** Servers disagree on the status and code of these, so the words decide. */
const CODES_BY_WORDING: [RegExp, string][] = [
  [
    /maximum context length|exceeds the available context size|input token exceed|prompt is too long/i,
    'CONTEXT_OVERFLOW',
  ],
  [/\bmodel\b.{0,200}\b(not exist|not found)|(unknown|invalid|no such) model/i, 'UNKNOWN_MODEL'],
]

const CODES_BY_STATUS: Record<number, string> = {
  401: 'AUTH',
  402: 'BALANCE',
  403: 'AUTH',
  404: 'NOT_FOUND',
  429: 'RATE_LIMIT',
}

/** The words of an error body, which may be `{error: {message}}`, `{error}`, `{message}`, `{detail}` or no JSON at all. */
function explanationIn(body: unknown): string {
  if (typeof body === 'string') return body
  const inner = isRecord(body) ? (body.error ?? body.message ?? body.detail) : undefined
  return inner === undefined ? JSON.stringify(body) : explanationIn(inner)
}

function classify(explanation: string, status: number): string {
  const byWording = CODES_BY_WORDING.find(([pattern]) => pattern.test(explanation))?.[1]
  return byWording ?? CODES_BY_STATUS[status] ?? (status >= 500 ? 'SERVER' : 'BAD_REQUEST')
}

/** For a status other than 200. */
export function refusalError(url: URL, status: number, body: string, location?: string): ProviderError {
  if (location) return new ProviderError('NOT_FOUND', `${url.href} redirects to ${oneLine(location, 200)}`, status)
  const explanation = oneLine(explanationIn(tryParseJson(body) ?? body), 400) || 'no reason given'
  const place = status === 404 ? url.href : url.host
  return new ProviderError(classify(explanation, status), `${place} answered ${status}: ${explanation}`, status)
}

/** For an error that arrives as an event, after a status of 200. */
export function streamError(error: unknown): ProviderError {
  const explanation = oneLine(explanationIn(error), 400)
  const status = isRecord(error) && typeof error.code === 'number' ? error.code : 500
  return new ProviderError(classify(explanation, status), `the server failed during the reply: ${explanation}`)
}
