// Runs the reviewer: a child agent that knows nothing of its parent's conversation, and can only read.
import {
  type Agent,
  callConfigOf,
  type ChildRecord,
  type Context,
  currentModelOf,
  nextModelOf,
  type Tool,
  type TurnOutcome,
  TurnOutcomeTracker,
  userMessage,
} from '../../core/index.ts'
import { ReinsError } from '../../util/errors.ts'
import type { Review } from '../../util/findings.ts'
import { redact } from '../../util/secrets.ts'
import { type Change, MAX_FILES } from './change.ts'
import { PLUGIN } from './index.ts'
import { filesThatFit, ROLE, taskOf } from './prompt.ts'
import { readChangeTool } from './read-change.ts'
import { type Report, REPORT_TOOL, reportTool } from './report.ts'

/** At a byte for each token of the window, the diffs take about a third of it. */
const MAX_DIFF_BYTES = 200_000
const MAX_PAGE_BYTES = 24_000
const MAX_REMINDERS = 2
const READING_TOOLS = ['read', 'grep', 'glob']
/** Not the person's own words, in which an `@` would attach a file. */
const SOURCE = { kind: 'plugin', plugin: PLUGIN } as const

/** Other tools don't exist for it, so no mode, rule or approval can let it use one. */
function restrictToReading({ ctx }: Agent, own: readonly Tool[]): void {
  const names = new Set([...READING_TOOLS, ...own.map(({ name }) => name)])
  for (const tool of own) ctx.tools.register(tool)
  ctx.tools.restrict((name) => names.has(name))
  // A plugin may have put a tool of its own under one of those names.
  ctx.on('tools/pre-execute', (exec, next) =>
    exec.isReadOnly && names.has(exec.name) ? next() : { kind: 'deny', reason: 'a reviewer can only read.' },
  )
}

/** Front ends show it at work from this record, and forks and exports find its log by it. */
function recordChild({ session }: Agent, record: ChildRecord): void {
  const others = session.latest('subagent/list')?.children.filter(({ id }) => id !== record.id) ?? []
  session.append('subagent/list', { children: [...others, record] })
}

function failureOf(reviewer: Agent, outcome: TurnOutcome | undefined): ReinsError {
  if (outcome?.kind === 'error') return new ReinsError(outcome.error.code, outcome.error.message)
  if (outcome?.kind === 'blocked')
    return new ReinsError('REVIEW_STOPPED', `the review stopped, because ${outcome.text ?? 'a plugin rejected a step'}`)
  // A weak model gives its findings as prose, and the person has paid for them.
  const hint = `See what it wrote with: reins sessions show ${reviewer.id}`
  return new ReinsError('NO_FITTING_ANSWER', `the model ended the review without a report. ${hint}`)
}

async function getReport(reviewer: Agent, change: Change, focus: string, signal: AbortSignal): Promise<Review> {
  const { ctx } = reviewer
  const bytes = Math.min(MAX_DIFF_BYTES, (await nextModelOf(reviewer))?.contextWindow ?? Infinity)
  const shown = filesThatFit(change.files, bytes)
  const unread = new Set(change.files.filter((file) => !shown.has(file)).map(({ path }) => path))
  const reports: Report[] = []
  ctx.systemPrompt.section({ name: PLUGIN, order: 200, text: ROLE })
  restrictToReading(reviewer, [
    readChangeTool(change, Math.min(MAX_PAGE_BYTES, Math.floor(bytes / 2)), (path) => unread.delete(path)),
    reportTool(change, unread, (report) => reports.push(report)),
  ])
  const outcomes = new TurnOutcomeTracker()
  ctx.on('session/event', (_session, event) => void outcomes.observe(event))
  let reminders = 0
  ctx.on('agent/turn-stopping', () => {
    if (reports.length > 0 || reviewer.inbox.nextStep.length > 0 || reminders++ >= MAX_REMINDERS) return
    reviewer.steer(userMessage(`Only a call of ${REPORT_TOOL} reaches the person. Make that call now.`, SOURCE))
  })

  signal.throwIfAborted()
  const stop = (): void => reviewer.cancel({ kind: 'parent' })
  signal.addEventListener('abort', stop)
  reviewer.followup(userMessage(redact(taskOf(change, shown, focus, bytes / 4), ctx.llm.secrets()), SOURCE))
  await reviewer.whenIdle()
  signal.removeEventListener('abort', stop)
  signal.throwIfAborted()

  const report = reports.at(-1)
  if (!report) throw failureOf(reviewer, outcomes.last)
  if (report.findings.length === 0 && report.dropped > 0)
    throw new ReinsError('NO_FITTING_ANSWER', "none of the model's findings names a real file and line")
  const { target, fileCount } = change
  const skipped = [
    ...Array.from(unread, (file) => ({ file, reason: 'the reviewer did not read all of it' })),
    ...change.skipped,
  ]
  return {
    id: reviewer.id,
    target: redact(target.title, ctx.llm.secrets()),
    ...(target.to && { commit: target.to }),
    ...report,
    fileCount,
    skipped: skipped.slice(0, MAX_FILES),
  }
}

export async function runReviewer(
  ctx: Context,
  parent: Agent,
  change: Change,
  focus: string,
  signal: AbortSignal,
): Promise<Review> {
  const { session } = parent
  const models = ctx.get('models')
  const selection = currentModelOf(parent)
  await models?.check(selection, parent.ctx)
  const { agent, dispose } = await ctx.agents.create({
    cwd: session.cwd,
    agentOptions: callConfigOf(selection),
    parent,
  })
  const title = redact(change.target.title, agent.ctx.llm.secrets())
  const record = { id: agent.id, kind: PLUGIN, plugin: PLUGIN, title }
  let status: ChildRecord['status'] = 'stopped'
  try {
    recordChild(parent, { ...record, status: 'running' })
    await Promise.all([models?.select(agent, selection), session.flush()])
    // A title comes from the first prompt, and a review has none.
    const { store } = ctx.sessions
    for (const { id } of [parent, agent]) {
      if ((await store.info(id))?.title === '') await store.rename(id, `Review of ${title}`)
    }
    const review = await getReport(agent, change, focus, signal)
    status = 'done'
    return review
  } finally {
    recordChild(parent, { ...record, status })
    await dispose()
  }
}
