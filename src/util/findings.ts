// The result of a code review, and how it reads as plain text.
import { count } from './text.ts'

/** The most severe comes first. */
export const SEVERITIES = ['critical', 'high', 'medium', 'low'] as const
export type Severity = (typeof SEVERITIES)[number]

export interface ReviewFinding {
  /** Its place in the review, from 1. */
  readonly number: number
  /** A path from the workspace. */
  readonly file: string
  /** In the file as the change leaves it, or as it was if the change deletes it. */
  readonly line: number
  readonly severity: Severity
  readonly title: string
  readonly explanation: string
  /** The text of that line. */
  readonly code: string
}

export interface Review {
  /** The id of the reviewer's session. It is empty if every file was skipped. */
  readonly id: string
  /** What was reviewed, in words, such as "the uncommitted changes". */
  readonly target: string
  /** The commit that the lines refer to. Without it, they refer to the files in the workspace. */
  readonly commit?: string
  readonly summary: string
  /** The most severe comes first. */
  readonly findings: readonly ReviewFinding[]
  /** How many files the change has, with those in `skipped`. */
  readonly fileCount: number
  /** The files that the reviewer did not see, or not all of. It names at most 1,000. */
  readonly skipped: readonly { readonly file: string; readonly reason: string }[]
  /** How many findings were left out, because they named no real file and line. */
  readonly dropped: number
}

const MAX_SKIPPED_SHOWN = 10

export const isAtLeast = (severity: Severity, threshold: Severity): boolean =>
  SEVERITIES.indexOf(severity) <= SEVERITIES.indexOf(threshold)

/** A name with a line break in it is quoted, so that it can't pass for other lines of a list. */
export const quotePath = (file: string): string => (/\p{Cc}/u.test(file) ? JSON.stringify(file) : file)

export const placeOf = ({ file, line }: ReviewFinding): string => `${quotePath(file)}:${line}`

export function headingOf({ target, fileCount, findings }: Review): string {
  const found = findings.length > 0 ? count(findings.length, 'finding') : 'no findings'
  return `Review of ${target}: ${found} in ${count(fileCount, 'changed file')}`
}

/** What keeps a review from being complete, a sentence each. */
export function caveatsOf({ skipped, dropped }: Review): string[] {
  const named = skipped.slice(0, MAX_SKIPPED_SHOWN).map(({ file, reason }) => `${quotePath(file)} (${reason})`)
  const more = skipped.length > named.length ? ', and more' : ''
  return [
    ...(skipped.length > 0 ? [`Not reviewed: ${named.join(', ')}${more}.`] : []),
    ...(dropped > 0 ? [`Left out for naming no real file and line: ${count(dropped, 'finding')}.`] : []),
  ]
}

export function describeFinding(finding: ReviewFinding): string {
  const { number, severity, title, code, explanation } = finding
  const details = [placeOf(finding), ...(code ? [`| ${code}`] : []), ...explanation.split('\n')]
  return [`${number}. [${severity}] ${title}`, ...details.map((line) => `   ${line}`.trimEnd())].join('\n')
}

export function describeReview(review: Review): string {
  const parts = [headingOf(review), review.summary, ...review.findings.map(describeFinding), ...caveatsOf(review)]
  return parts.filter(Boolean).join('\n\n')
}
