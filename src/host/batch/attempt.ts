import { type Agent, type CancelCause, NO_SPEND, rootOf } from '../../core/index.ts'
import type { SessionClient } from '../../protocol/client.ts'
import { codeOf, messageOf, ReinsError } from '../../util/errors.ts'
import { stated } from '../../util/values.ts'
import type { OpenOptions, SessionManager } from '../sessions/types.ts'
import { hideCredentials } from './addresses.ts'
import type { Checkout } from './checkout.ts'
import { NO_CHANGES, writePatch } from './patch.ts'
import { runSetup } from './setup.ts'
import { Tally, verdictOn } from './tally.ts'
import type { AttemptProgress, AttemptResult, BatchTask } from './types.ts'

export interface AttemptOptions {
  /** It should have `waitsForSubagents`. */
  readonly manager: SessionManager
  readonly task: BatchTask
  readonly checkout: Checkout
  /** The session is created if there is none of this id, and otherwise goes on from its log, in `checkout`. */
  readonly sessionId: string
  /** Where the patch goes. It is written whatever the outcome. */
  readonly patchFile: string
  /** Stops the attempt at once, in such a way that it can go on later. */
  readonly signal?: AbortSignal
  /** Asked before each step, also of a subagent. If it says yes, the attempt stops as on `signal`. */
  readonly shouldPause?: () => boolean
  /** Refuses a model whose price is unknown, for a caller that keeps a budget of its own. */
  readonly needsPrice?: boolean
  /** Gets the client once the session is held, before `setup` runs. The attempt closes it. */
  readonly onOpen?: (client: SessionClient) => unknown
  readonly onProgress?: (progress: AttemptProgress) => void
}

/** With a fixed id, the prompt can be sent again after a kill and still arrive once. */
const PROMPT_ID = 'batch-prompt'
const SETUP_OUTPUT_LENGTH = 2000

const paused = (): ReinsError => new ReinsError('PAUSED', 'the attempt was stopped before its end, and can go on')

/** The result of an attempt that could not run at all, such as one whose repository can't be fetched. */
export function failedAttempt(error: unknown): AttemptResult {
  return {
    outcome: 'error',
    error: { code: codeOf(error), message: hideCredentials(messageOf(error)) },
    check: 'not-run',
    filesChanged: 0,
    steps: 0,
    spend: NO_SPEND,
    seconds: 0,
  }
}

class Attempt {
  private readonly options: AttemptOptions
  private readonly tally = new Tally()
  private agent: Agent | undefined
  private isPaused = false

  constructor(options: AttemptOptions) {
    this.options = options
  }

  async run(): Promise<AttemptResult> {
    const { task, checkout, sessionId, patchFile, signal, onOpen } = this.options
    const { tally } = this
    signal?.throwIfAborted()
    const client = await this.open()
    const pause = (): void => this.pause()
    signal?.addEventListener('abort', pause)
    let verdict: Tally['verdict']
    try {
      await onOpen?.(client)
      signal?.throwIfAborted()
      if (this.agent) verdict = await this.work(client, this.agent)
    } catch (error) {
      if (!this.isPaused) throw error
    } finally {
      signal?.removeEventListener('abort', pause)
      // This also ends its background jobs, so the files are at rest when the patch is made.
      await client.close()
    }
    if (!verdict) throw signal?.aborted ? signal.reason : paused()
    return {
      ...verdict,
      check: task.until === undefined ? 'none' : tally.check,
      sessionId,
      commit: checkout.commit,
      filesChanged: await writePatch(checkout, tally.setup?.changes ?? NO_CHANGES, patchFile),
      steps: tally.steps,
      spend: tally.spend,
      seconds: tally.workedMs / 1000,
      ...(tally.setup && { setupOutput: tally.setup.output.slice(-SETUP_OUTPUT_LENGTH) }),
    }
  }

  private async open(): Promise<SessionClient> {
    const { manager, task, checkout, sessionId, needsPrice } = this.options
    const { model, baseUrl, contextWindow, effort, images, until, untilTries, maxSteps } = task
    // The row `max-cost` is what refuses a model with no price.
    const maxCost = task.maxCost ?? (needsPrice ? Number.MAX_SAFE_INTEGER : undefined)
    const set = until !== undefined && untilTries !== undefined ? [`until.tries=${untilTries}`] : undefined
    const isNew = !(await manager.store.info(sessionId))
    const options: OpenOptions = {
      choice: stated({ model, baseUrl, contextWindow, effort, images }),
      flags: stated({ until, maxSteps, maxCost, set }),
      prepare: (agent) => this.follow(agent, isNew),
    }
    if (isNew) return manager.create({ ...options, cwd: checkout.folder, id: sessionId })
    try {
      // Without a choice it keeps the model that it has, which a person may have changed.
      return await manager.resume(sessionId, { ...options, choice: undefined, cwd: checkout.folder })
    } catch (error) {
      if (codeOf(error) !== 'NO_MODEL') throw error
      // It was killed before it had logged its model.
      const choice = { ...options.choice, model: model ?? (await manager.workspace(checkout.folder)).models().default }
      return manager.resume(sessionId, { ...options, choice, cwd: checkout.folder })
    }
  }

  /** Brings the tally up to date with the log, and keeps it so. */
  private async follow(agent: Agent, isNew: boolean): Promise<void> {
    const { manager, sessionId, shouldPause } = this.options
    const { tally } = this
    if (!isNew) {
      await agent.session.flush()
      for await (const events of manager.store.read(sessionId, { types: Tally.EVENTS }))
        for (const event of events) tally.observe(event)
    }
    this.agent = agent
    // Once the manager has let the session go, an action would take it again, without the task's budgets.
    agent.ctx.effect(() => () => void (this.isPaused = true))
    agent.ctx.on('session/event', (_session, event) => void (tally.observe(event) && this.report()))
    if (!shouldPause) return
    agent.ctx.on(
      'agent/pre-step',
      (payload, next) => {
        if (rootOf(payload.agent) === agent && shouldPause()) this.pause()
        return next()
      },
      { global: true },
    )
  }

  /** It gives no verdict if the work was stopped in such a way that it can go on. */
  private async work(client: SessionClient, agent: Agent): Promise<Tally['verdict']> {
    const { manager, task, checkout } = this.options
    const { tally } = this
    const { session } = agent
    this.report()
    if (tally.verdict) return tally.verdict
    session.append('batch/started', { task: task.id, commit: checkout.commit })
    const timer = this.limitTime(agent)
    try {
      if (task.setup !== undefined && checkout.setupState !== 'done') {
        tally.phase = 'setup'
        this.report()
        const failure = await runSetup({ agent, command: task.setup, checkout, home: manager.home })
        if (failure)
          return { outcome: 'error', error: { code: 'SETUP_FAILED', message: `the setup failed: ${failure}` } }
      }
      if (this.isPaused || tally.verdict) return tally.verdict
      const { isRepeat } = await client.send({ id: PROMPT_ID, as: 'followup', text: task.prompt })
      if (isRepeat && !this.isPaused && !tally.verdict) await client.carryOn()
      if (this.isPaused) this.pause()
      await client.whenIdle()
      return tally.verdict
    } catch (error) {
      // A cancel during `setup` is thrown as its cause.
      if (error instanceof Error) throw error
      return tally.verdict ?? verdictOn({ kind: 'cancelled', cause: error as CancelCause })
    } finally {
      clearTimeout(timer)
    }
  }

  private limitTime(agent: Agent): NodeJS.Timeout | undefined {
    const { maxSeconds: seconds } = this.options.task
    if (seconds === undefined) return undefined
    const stop = (): void => {
      if (this.isPaused) return
      agent.session.append('batch/timed-out', { seconds })
      agent.cancel({ kind: 'hook' }, { keepInbox: true })
    }
    return setTimeout(stop, Math.max(0, seconds * 1000 - this.tally.workedMs))
  }

  /** A turn that ends as `disposed` is one that the next holder goes on with. */
  private pause(): void {
    this.isPaused = true
    this.agent?.cancel({ kind: 'disposed' }, { keepInbox: true })
  }

  private report(): void {
    const { phase, steps, spend } = this.tally
    this.options.onProgress?.({ phase, steps, spend })
  }
}

/**
 * Takes one attempt at a task to its end, as an ordinary session, and writes its patch. Call it again with the same
 * session after a kill or a pause: it goes on from the log, and asks the model nothing if the work was done.
 *
 * It rejects with the signal's reason or with `PAUSED` if it can go on, and with the cause if the session can't be
 * opened or the patch can't be made. All else is a result.
 *
 * @example
 * const checkout = await Checkout.open(await repositories.pin(task), 'work/a')
 * const { outcome } = await runAttempt({ manager, task, checkout, sessionId, patchFile: 'a.diff' })
 * await Checkout.remove(checkout.folder)
 */
export function runAttempt(options: AttemptOptions): Promise<AttemptResult> {
  return new Attempt(options).run()
}
