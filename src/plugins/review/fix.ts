// Hands the findings of the last review to the agent.
import { type Agent, type Message, textOf, userMessage } from '../../core/index.ts'
import { ReinsError } from '../../util/errors.ts'
import {
  describeFinding,
  describeReview,
  isAtLeast,
  type Review,
  type ReviewFinding,
  SEVERITIES,
} from '../../util/findings.ts'
import { count } from '../../util/text.ts'
import { lastReview, PLUGIN } from './index.ts'

interface FixRequest {
  /** Numbers, ranges such as 2-4, and severities. With none, all findings. */
  readonly choice: string
  /** The review that the person was looking at, if a front end says. */
  readonly reviewId: string | undefined
  /** What a person types for the command, for advice. */
  readonly command: string
}

const OPENING = 'Fix what a review found in'

/** What each agent was handed since it was last idle, so that a double click or a second tab hands nothing twice. */
const handed = new WeakMap<Agent, Set<string>>()

function chosenBy(word: string, { findings }: Review): readonly ReviewFinding[] {
  if (word === 'all') return findings
  const threshold = SEVERITIES.find((severity) => severity === word)
  if (threshold) return findings.filter(({ severity }) => isAtLeast(severity, threshold))
  const [first = 0, last = first, ...rest] = word.split('-').map(Number)
  if (first < 1 || last < first || last > findings.length || rest.length > 0)
    throw new ReinsError('USAGE', `there is no finding ${word}; the review has ${count(findings.length, 'finding')}`)
  return findings.slice(first - 1, last)
}

export function handOver(agent: Agent, { choice, reviewId, command }: FixRequest): string {
  const review = agent.session.state(lastReview)?.review
  if (!review) throw new ReinsError('USAGE', `there is no review to fix yet. Start one with ${command}`)
  if (reviewId !== undefined && reviewId !== review.id)
    throw new ReinsError('USAGE', "a later review has taken this one's place; choose from its findings")
  if (review.findings.length === 0) return 'The last review found nothing to fix.'
  const words = choice.split(/[\s,]+/).filter((word) => word !== '' && word !== 'and')
  const chosen = new Set((words.length > 0 ? words : ['all']).flatMap((word) => chosenBy(word, review)))
  if (chosen.size === 0) return 'No finding is that severe.'

  const underWay = handed.get(agent) ?? new Set<string>()
  const keyOf = ({ number }: ReviewFinding): string => `${review.id} ${number}`
  const findings = review.findings.filter((finding) => chosen.has(finding) && !underWay.has(keyOf(finding)))
  if (findings.length === 0) return 'The agent has those findings already.'
  handed.set(agent, new Set([...underWay, ...findings.map(keyOf)]))
  const task = `${OPENING} ${review.target}. Check each finding against the code first: lines may have moved, and a reviewer can be wrong. If one is mistaken, say why and leave that code alone.`
  agent.followup(userMessage([task, ...findings.map(describeFinding)].join('\n\n')))
  void agent.whenIdle().then(() => handed.delete(agent))
  return ''
}

/** Tells the model of the review that the person has just seen, unless `input` hands it findings already. */
export function findingsNote({ session }: Agent, input: readonly Message[]): Message[] {
  const review = session.state(lastReview)?.review
  if (!review || input.some(({ content }) => textOf(content).startsWith(OPENING))) return []
  const text = `The user has just been shown this review, by another agent. Act on it only if they ask.\n\n${describeReview(review)}`
  return [userMessage(text, { kind: 'plugin', plugin: PLUGIN })]
}
