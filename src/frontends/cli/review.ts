import { createSessionManager } from '../../host/sessions/manager.ts'
import type { SessionManager } from '../../host/sessions/types.ts'
import { assertNoTrustedFileChanged } from '../../host/sessions/workspace.ts'
import type { SessionClient, SessionUpdate } from '../../protocol/client.ts'
import { addSpend, describeSpend, NO_SPEND } from '../../protocol/display.ts'
import { entryOf } from '../../protocol/transcript/entries.ts'
import { codeOf, messageOf, ReinsError } from '../../util/errors.ts'
import { describeReview, isAtLeast, type Review, type Severity } from '../../util/findings.ts'
import { defaultHome } from '../../util/home.ts'
import { oneLine } from '../../util/text.ts'
import { choiceOf, layersOf } from './flags.ts'
import { complain, EXIT } from './output/exit.ts'
import { printJson, printVerbatim, say } from './output/print.ts'
import type { RunFlags } from './run.ts'
import { Interruption } from './signals.ts'

interface ReviewFlags extends RunFlags {
  readonly commit?: string | true
  readonly base?: string | true
  readonly focus?: string
  readonly failOn?: Severity
}

const EXIT_FOUND = 8
const EXIT_OF_ERROR: Readonly<Record<string, number>> = {
  CANCELLED: EXIT.cancelled,
  REVIEW_STOPPED: EXIT.blocked,
  COST_LIMIT: EXIT.blocked,
}
/** This name reaches the stock command even where a person has a `/review` of their own. */
const COMMAND = '/reins:review'

function commandLine({ commit, base, focus = '' }: ReviewFlags): string {
  const ref = commit ?? base
  if (typeof ref === 'string' && !/^[^\s-]\S*$/.test(ref))
    throw new ReinsError('USAGE', `"${oneLine(ref, 80)}" names no commit or branch`)
  const target = ref === undefined ? [] : [commit ? 'commit' : 'branch', ...(ref === true ? [] : [ref])]
  return [COMMAND, ...target, '--', focus].join(' ')
}

/** Words get this far only where they can't be the prompt of a chat. */
function refuseWords(words: readonly string[]): never {
  const text = oneLine(words.join(' '), 60)
  throw new ReinsError(
    'USAGE',
    `a review takes --commit REF, --base REF or --focus "${text}". For a prompt, use: reins run "review ${text}"`,
  )
}

async function openSession(manager: SessionManager, flags: ReviewFlags): Promise<SessionClient> {
  const cwd = process.cwd()
  const resumed = flags.resume === undefined ? undefined : await manager.resolve(flags.resume)
  const id = resumed ?? (flags.continue ? await manager.newest(cwd) : undefined)
  const workspace = await manager.workspace(id ? await manager.folderOf(id) : cwd)
  assertNoTrustedFileChanged(workspace)
  for (const text of workspace.warnings) say(`Note: ${text}`)
  const options = { choice: choiceOf(flags) }
  return id ? manager.resume(id, options) : manager.create({ cwd, ...options })
}

function showProgress(update: SessionUpdate): void {
  if (update.kind !== 'log' && update.kind !== 'subagent') return
  const { event } = update
  const child = event.type === 'subagent/list' ? event.data.children.at(-1) : undefined
  if (child?.status === 'running') say(`Reviewing ${child.title}`)
  const entry = entryOf(event)
  if (entry?.kind === 'call') say(`• ${oneLine(`${entry.name} ${entry.subject}`, 100)}`)
  if (entry?.kind === 'retry') say(`${entry.cause}. Trying again.`)
  if (entry?.kind === 'notice' && !entry.stopsTurn) say(`Note: ${entry.text}`)
}

async function reviewIn(client: SessionClient, line: string, { json, failOn }: ReviewFlags): Promise<number> {
  let result: Review | undefined
  let spend = NO_SPEND
  const listener = (update: SessionUpdate): void => {
    showProgress(update)
    if (update.kind !== 'log') return
    if (update.event.type === 'review/finished') result = update.event.data.review
    if (update.event.type === 'usage/spent') spend = addSpend(spend, update.event.data.request)
  }
  await client.events('now', listener, { subagents: true })
  const { output } = await client.runCommand(line).catch((error: unknown) => {
    if (spend.requests > 0) say(`\n${describeSpend(spend)}`)
    throw error
  })
  if (!result) {
    say(output.replace(/Try \/.*/, 'Try --commit [REF], or --base [REF].'))
    if (json) printJson({ summary: output, findings: [], fileCount: 0, skipped: [], dropped: 0, spend })
    return EXIT.done
  }
  if (json) printJson({ session: client.id, ...result, spend })
  else printVerbatim(`${describeReview(result)}\n`)
  say(`\n${describeSpend(spend)}`)
  const fix = /"(\/\S+ fix)"/.exec(output)?.[1]
  if (fix) say(`To have the agent fix what was found: reins run --resume ${client.id} "${fix}"`)
  return failOn && result.findings.some(({ severity }) => isAtLeast(severity, failOn)) ? EXIT_FOUND : EXIT.done
}

/** `reins review`. It returns the exit code. */
export async function review(words: readonly string[], flags: ReviewFlags): Promise<number> {
  if (words.length > 0) refuseWords(words)
  const line = commandLine(flags)
  const manager = createSessionManager({
    home: defaultHome(),
    layers: layersOf(flags),
    canAsk: false,
    discardsEmpty: true,
    onWarning: complain,
  })
  let interruption: Interruption | undefined
  try {
    const client = await openSession(manager, flags)
    // A cancel can fail only as the close does, which is reported below.
    interruption = new Interruption(() => void client.cancel({ keepInbox: true }).catch(() => {}))
    const exitCode = await reviewIn(client, line, flags)
    return interruption.exitCode ?? exitCode
  } catch (error) {
    if (codeOf(error) === 'NO_SUCH_COMMAND')
      throw new ReinsError('USAGE', 'the row review-command is off here. Turn it on with --set review-command=true')
    const exitCode = EXIT_OF_ERROR[codeOf(error)]
    if (exitCode === undefined) throw error
    complain(messageOf(error))
    return interruption?.exitCode ?? exitCode
  } finally {
    for (const failure of await manager.close()) complain(messageOf(failure))
  }
}
