import { ReinsError } from '../kernel/errors.ts'
import { oneLine } from '../kernel/text.ts'
import { isRecord, tryParseJson } from '../kernel/values.ts'
import type { Failure } from '../llm/chunk.ts'
import { isOverflow, windowNamedIn } from './overflow.ts'

type Details = Omit<Failure, 'code' | 'message'>

export class ProviderError extends ReinsError implements Failure {
  readonly status?: number
  readonly retryAfterMs?: number
  readonly contextWindow?: number

  constructor(code: string, message: string, details: Details = {}) {
    super(code, message)
    Object.assign(this, details)
  }
}

/** Servers disagree on the status and code of these, so the words decide. */
const CODES_BY_WORDING: [RegExp, string][] = [
  [/\bmodel\b.{0,200}\b(not exist|not found)|(unknown|invalid|no such) model/i, 'UNKNOWN_MODEL'],
  [/insufficient[_ ](quota|balance|credits)|credit balance is too low/i, 'BALANCE'],
  [/api key (is )?not valid|valid api key/i, 'AUTH'],
  // llama.cpp and Ollama answer 500 to requests that they will never take.
  [
    /requires --jinja|input is not supported|raise_exception|jinja exception|requires more system memory/i,
    'BAD_REQUEST',
  ],
]

const CODES_BY_STATUS: Record<number, string> = {
  401: 'AUTH',
  402: 'BALANCE',
  403: 'AUTH',
  404: 'NOT_FOUND',
  408: 'TIMEOUT',
  409: 'SERVER',
  413: 'CONTEXT_OVERFLOW',
  429: 'RATE_LIMIT',
  501: 'BAD_REQUEST',
  505: 'BAD_REQUEST',
}

/** An error inside a stream has no status, but a `type` or `code` that stands for one. */
const STATUSES_BY_NAME: [RegExp, number][] = [
  [/rate_limit/, 429],
  [/authentication|permission/, 401],
  [/billing/, 402],
  [/too_large/, 413],
  [/invalid_|not_found|policy/, 400],
]

/** The words of an error body, which may be `{error: {message}}`, `{error}`, `{message}`, `{detail}` or no JSON at all. */
function explanationIn(body: unknown): string {
  if (typeof body === 'string') return body
  if (Array.isArray(body) && body.length === 1) return explanationIn(body[0])
  const { error, message, detail, metadata } = isRecord(body) ? body : {}
  const inner = error ?? message ?? detail
  // OpenRouter says only "Provider returned error", and keeps the provider's words here.
  const upstream = isRecord(metadata) && typeof metadata.raw === 'string' ? metadata.raw : undefined
  if (inner === undefined) return JSON.stringify(body)
  return explanationIn(inner) + (upstream ? `: ${explanationIn(tryParseJson(upstream) ?? upstream)}` : '')
}

/** `evidence` is the whole error, since some servers name the cause only in a code. */
function classified(message: string, evidence: string, status: number, details: Details): ProviderError {
  if (isOverflow(evidence)) {
    return new ProviderError('CONTEXT_OVERFLOW', message, { ...details, contextWindow: windowNamedIn(message) })
  }
  // A gateway's words are of what lies behind it, which may come back.
  const byWording = status >= 502 ? undefined : CODES_BY_WORDING.find(([pattern]) => pattern.test(evidence))?.[1]
  const code = byWording ?? CODES_BY_STATUS[status] ?? (status >= 500 ? 'SERVER' : 'BAD_REQUEST')
  return new ProviderError(code, message, details)
}

/** The explanation, and the names that the server gives the error. Never the rest, which may quote the request. */
function evidenceIn(body: unknown, explanation: string): string {
  const { type, code } = isRecord(body) ? (isRecord(body.error) ? body.error : body) : {}
  return [explanation, type, code].filter((part) => typeof part === 'string').join('\n')
}

type Headers = Readonly<Record<string, string | string[] | undefined>>

/** `Retry-After` is a number of seconds, or a date. */
function retryAfterIn({ 'retry-after-ms': milliseconds, 'retry-after': after }: Headers): number | undefined {
  const waits = [Number(milliseconds || NaN), Number(after || NaN) * 1000, Date.parse(String(after)) - Date.now()]
  const wait = waits.find((candidate) => Number.isFinite(candidate))
  return wait === undefined ? undefined : Math.max(0, Math.ceil(wait))
}

/** For a status other than 200. */
export function refusalError(url: URL, status: number, text: string, headers: Headers): ProviderError {
  const { location } = headers
  if (typeof location === 'string' && status < 400) {
    return new ProviderError('NOT_FOUND', `${url.href} redirects to ${oneLine(location, 200)}`, { status })
  }
  const body = tryParseJson(text) ?? text
  // A gateway's error is a whole page, whose words come after its styles.
  const words = /^\s*</.test(text)
    ? text.replaceAll(/<(style|script)\b[^]*?<\/\1>|<[^<>]*>/gi, ' ')
    : explanationIn(body)
  const explanation = oneLine(words.replaceAll(/\s+/g, ' '), 400) || 'no reason given'
  const message = `${status === 404 ? url.href : url.host} answered ${status}: ${explanation}`
  return classified(message, evidenceIn(body, explanation), status, { status, retryAfterMs: retryAfterIn(headers) })
}

/** For an error that arrives as an event, after a status of 200. */
export function streamError(error: unknown): ProviderError {
  const explanation = oneLine(explanationIn(error), 400)
  const names = evidenceIn(error, '')
  const given = isRecord(error) && typeof error.code === 'number' ? error.code : undefined
  const status = given ?? STATUSES_BY_NAME.find(([pattern]) => pattern.test(names))?.[1] ?? 500
  return classified(`the server failed during the reply: ${explanation}`, explanation + names, status, {})
}
