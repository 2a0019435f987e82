// What front ends need to show a review.
import { caveatsOf, headingOf, placeOf, type Review, type ReviewFinding } from '../../util/findings.ts'
import { fenced } from './fence.ts'
import { escapeMarkdown } from './markdown.ts'

export { caveatsOf, headingOf, placeOf, type Review, type ReviewFinding }

function findingMarkdown(finding: ReviewFinding): string[] {
  const { number, severity, title, code, explanation } = finding
  return [
    `**${number}. ${severity.toUpperCase()}: ${escapeMarkdown(title)}**  \n${escapeMarkdown(placeOf(finding))}`,
    code && fenced(code),
    explanation,
  ]
}

export function reviewMarkdown(review: Review): string {
  const parts = [
    `### ${escapeMarkdown(headingOf(review))}`,
    review.summary,
    ...review.findings.flatMap(findingMarkdown),
    ...caveatsOf(review).map(escapeMarkdown),
  ]
  return parts.filter(Boolean).join('\n\n')
}

/** The command that hands findings to the agent. It fails if a later review has taken this one's place. */
export const fixCommand = ({ id }: Review, numbers: readonly number[]): string =>
  `/reins:review fix ${numbers.join(' ')} of ${id}`
