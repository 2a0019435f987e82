// Runs a task's `setup`, and logs what it changed, so that any later holder can leave that out of the patch.
import type { Agent, CancelCause, Context } from '../../core/index.ts'
import { redact } from '../../util/secrets.ts'
import { hideCredentials } from './addresses.ts'
import type { Checkout } from './checkout.ts'
import { type Changes, changesIn, NO_CHANGES } from './patch.ts'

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
  /** Is awaited once the command has passed, before the agent can wake. */
  readonly afterSetup?: () => Promise<void>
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

/** In a checkout that was restored, the files that the agent had changed stay the agent's, whatever `setup` does to them. */
function addChanges(known: Changes, before: Changes, after: Changes): Changes {
  const files = new Map(known.files)
  const ofAgent = new Set(before.files.filter(([path, version]) => files.get(path) !== version).map(([path]) => path))
  for (const [path, version] of after.files) if (!ofAgent.has(path)) files.set(path, version)
  return { files: [...files], folders: after.folders }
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
    const before = known && (await changesIn(checkout, known.folders))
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
    const after = await changesIn(checkout, known?.folders)
    const changes = addChanges(known ?? NO_CHANGES, before ?? NO_CHANGES, after)
    session.append('batch/setup', { output, changes, ...(failure !== undefined && { failure }) })
    if (failure !== undefined)
      session.append('plugin/notice', { plugin: 'batch', text: `the setup failed: ${failure}\n${output}` })
    await session.flush()
    signal.throwIfAborted()
    if (failure !== undefined) return failure
    await setup.afterSetup?.()
    checkout.markSetup('done')
    return undefined
  })
}
