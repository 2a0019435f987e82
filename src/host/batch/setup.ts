// Runs a task's `setup`, and logs what it changed, so that any later holder can leave that out of the patch.
import type { Agent, CancelCause, Context } from '../../core/index.ts'
import { redact } from '../../util/secrets.ts'
import { hideCredentials } from './addresses.ts'
import type { Checkout } from './checkout.ts'
import { type Changes, changesIn, isAmong, NO_CHANGES, restoreFiles } from './patch.ts'

declare module '../../core/session/events.ts' {
  interface SessionEvents {
    /** A task's `setup` has ended. `changes` are those of all its runs in this session. */
    'batch/setup': {
      readonly output: string
      /** Why it failed, if it did. */
      readonly failure?: string
      readonly changes: Changes
    }
  }
}

const TIMEOUT_SECONDS = 3600

export interface SetupOptions {
  readonly agent: Agent
  readonly command: string
  readonly checkout: Checkout
  readonly home: string
}

async function runCommand({ agent, command, home }: SetupOptions, signal: AbortSignal): Promise<string> {
  const { GivenCommand } = await import('../../plugins/shell/given-command.ts')
  let given: InstanceType<typeof GivenCommand> | undefined
  await agent.ctx.plugin({
    name: 'setup',
    inject: ['tools', 'approval', 'sandbox'],
    apply(ctx: Context): void {
      given = new GivenCommand(ctx, { name: 'setup', command, timeoutSeconds: TIMEOUT_SECONDS, home })
    },
  })
  if (!given) throw new Error('it needs the rows tools and approval')
  return (await given.prepare(agent, signal, 'it may not run'))()
}

/**
 * Adds what this run of `setup` changed to what is `known`. In a checkout that was restored, it may have overwritten
 * the agent's work, which is put back.
 */
async function noteChanges(checkout: Checkout, known: Changes | undefined, before: Changes): Promise<Changes> {
  const after = await changesIn(checkout, known?.folders)
  const isKnown = isAmong(known?.files ?? [])
  const isNow = isAmong(after.files)
  const ofAgent = new Map(before.files.filter((file) => !isKnown(file)))
  await restoreFiles(
    checkout,
    [...ofAgent].filter((file) => !isNow(file)),
  )
  // The versions of earlier runs stay, since a restored checkout may have those.
  const added = after.files.filter((file) => !ofAgent.has(file[0]) && !isKnown(file))
  return { files: [...(known?.files ?? []), ...added], folders: after.folders }
}

/**
 * Runs a task's `setup` in an idle agent's sandbox, and gives why it failed, if it did. Input that arrives meanwhile
 * waits. It rejects if the agent is cancelled. `runAttempt` calls it; call it yourself for a session that goes on in a
 * new checkout after its attempt.
 */
export function runSetup(setup: SetupOptions): Promise<string | undefined> {
  const { agent, checkout, command } = setup
  const { session } = agent
  const clean = (text: string): string => hideCredentials(redact(text, agent.ctx.llm.secrets()))
  return agent.runMaintenance(async (signal) => {
    const known = session.lastTurn > 0 ? session.latest('batch/setup')?.changes : undefined
    const before = known ? await changesIn(checkout, known.folders) : NO_CHANGES
    session.append('plugin/notice', { plugin: 'batch', text: `setting up: ${clean(command)}` })
    checkout.markSetup('started')
    let output: string
    let failure: string | undefined
    try {
      output = clean(await runCommand(setup, signal))
    } catch (error) {
      // After any other cancel a patch is made, which must leave out what was done so far.
      if (signal.aborted && (signal.reason as CancelCause).kind === 'disposed') throw signal.reason
      const [verdict = '', ...lines] = clean(error instanceof Error ? error.message : 'it was cancelled').split('\n')
      ;[failure, output] = [verdict, lines.join('\n')]
    }
    const changes = await noteChanges(checkout, known, before)
    session.append('batch/setup', { output, changes, ...(failure !== undefined && { failure }) })
    if (failure !== undefined)
      session.append('plugin/notice', { plugin: 'batch', text: `the setup failed: ${failure}\n${output}` })
    await session.flush()
    signal.throwIfAborted()
    if (failure === undefined) checkout.markSetup('done')
    return failure
  })
}
