import { type Agent, type Context, isBusy } from '../../core/index.ts'
import { ReinsError } from '../../util/errors.ts'
import { readChange } from './change.ts'
import { handOver } from './fix.ts'
import { Repository } from './repository.ts'
import { runReviewer } from './reviewer.ts'
import { parseRequest, resolveTarget, type ReviewRequest } from './target.ts'

/** `fix` with words after it that choose no findings, as in "fix for the parser", is a focus. */
const FIX = /^(?:--)?fix((?:[\s,]+(?:\d[\d-]*|all|and|critical|high|medium|low))*)(?:\s+of\s+(\S+))?$/

const NONE_READ = 'No changed file can be reviewed.'

async function reviewChange(
  ctx: Context,
  agent: Agent,
  request: ReviewRequest,
  command: string,
  signal: AbortSignal,
): Promise<string> {
  const { session } = agent
  const repository = await Repository.open(session.cwd, signal)
  const target = await resolveTarget(repository, request)
  const change = await readChange(repository, target, agent)
  if (change.fileCount === 0) {
    const others = target.to ? '' : ` Try ${command} commit [REF], or ${command} branch [BASE].`
    return `There is nothing to review in ${target.title}.${others}`
  }
  const { fileCount, skipped } = change
  const review =
    change.files.length > 0
      ? await runReviewer(ctx, agent, change, request.focus, signal)
      : { id: '', target: target.title, summary: NONE_READ, findings: [], fileCount, skipped, dropped: 0 }
  session.append('review/finished', { review, afterTurn: session.lastTurn })
  if (review.findings.length === 0) return ''
  const some = review.findings.length > 1 ? `, or "${command} fix 1 2" for some` : ''
  return `To have the agent fix what was found, send "${command} fix"${some}.`
}

export async function runReviewCommand(ctx: Context, agent: Agent, text: string, stop: AbortSignal): Promise<string> {
  stop.throwIfAborted()
  const isShadowed = agent.ctx.commands.list().some(({ name }) => name === 'reins:review')
  const command = isShadowed ? '/reins:review' : '/review'
  const fix = FIX.exec(text.trim())
  if (fix) return handOver(agent, { choice: fix[1] ?? '', reviewId: fix[2], command })
  const request = parseRequest(text)
  if (isBusy(agent)) throw new ReinsError('AGENT_BUSY', 'the agent is at work; review once it has finished')
  // As maintenance, so that no turn changes the files while they are reviewed.
  return agent.runMaintenance((signal) => reviewChange(ctx, agent, request, command, AbortSignal.any([signal, stop])))
}
