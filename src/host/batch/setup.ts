// Runs a task's `setup`, and logs what it changed, so that any later holder can leave that out of the patch.
import type { Agent, CancelCause, Context } from '../../core/index.ts'
import { redact } from '../../util/secrets.ts'
import { hideCredentials } from './addresses.ts'
import type { Checkout } from './checkout.ts'
import { changesIn, digestOf, type FileVersion, restoreFiles, storeFiles } from './patch.ts'

declare module '../../core/session/events.ts' {
  interface SessionEvents {
    /** A task's `setup` has ended. */
    'batch/setup': {
      readonly output: string
      /** Why it failed, if it did. */
      readonly failure?: string
      /** A digest of each file's version that it has made, in all its runs in this session. */
      readonly changes: readonly string[]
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

/** In a checkout that was restored, `setup` may overwrite the agent's work, so that is stored first. */
async function storeWork(checkout: Checkout, known: readonly string[]): Promise<FileVersion[]> {
  const ofSetup = new Set(known)
  const work = (await changesIn(checkout)).filter((file) => !ofSetup.has(digestOf(file)))
  await storeFiles(checkout, work)
  return work
}

/** Adds what this run of `setup` changed to what is `known`, and puts back what it overwrote of the agent's `work`. */
async function noteChanges(
  checkout: Checkout,
  known: readonly string[],
  work: readonly FileVersion[],
): Promise<string[]> {
  const after = await changesIn(checkout)
  const [now, ofAgent] = [new Map(after), new Map(work)]
  await restoreFiles(
    checkout,
    work.filter(([path, version]) => now.get(path) !== version),
  )
  // The versions of earlier runs stay, since a restored checkout may have those.
  return [...new Set([...known, ...after.filter(([path]) => !ofAgent.has(path)).map(digestOf)])]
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
    const work = known ? await storeWork(checkout, known) : []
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
    const changes = await noteChanges(checkout, known ?? [], work)
    session.append('batch/setup', { output, changes, ...(failure !== undefined && { failure }) })
    if (failure !== undefined)
      session.append('plugin/notice', { plugin: 'batch', text: `the setup failed: ${failure}\n${output}` })
    await session.flush()
    signal.throwIfAborted()
    if (failure === undefined) checkout.markSetup('done')
    return failure
  })
}
