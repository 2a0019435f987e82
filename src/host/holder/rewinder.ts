import { setTimeout as delay } from 'node:timers/promises'
import type { Agent, SessionStore, SnapshotService } from '../../core/index.ts'
import type { DiffOptions, DiffResult, RewindOptions, RewindResult } from '../../protocol/client.ts'
import { ReinsError } from '../../util/errors.ts'
import type { RewindSource } from './turn-tree.ts'

/** How long a rewind waits for cancelled work to stop. */
const STOP_PATIENCE_MS = 10_000

/** Rewinds a session that stays open, so that its background jobs and its servers live on. */
export class Rewinder {
  /** Resolves once the work that was last cancelled has stopped. */
  stopping: Promise<void> = Promise.resolve()
  private readonly agent: Agent
  private readonly store: SessionStore
  private readonly home: string
  private readonly isAtWork: () => boolean

  constructor(agent: Agent, store: SessionStore, home: string, isAtWork: () => boolean) {
    this.agent = agent
    this.store = store
    this.home = home
    this.isAtWork = isAtWork
  }

  async rewind(options: RewindOptions): Promise<RewindResult> {
    const { agent } = this
    const [{ applyRewind, planRewind }, source] = await Promise.all([import('./rewind.ts'), this.source()])
    if (options.dryRun) return planRewind(source, options)
    await Promise.race([this.stopping, delay(STOP_PATIENCE_MS, undefined, { ref: false })])
    if (this.isAtWork()) throw new ReinsError('AGENT_BUSY', 'the agent is at work; stop it first')
    // As maintenance, so that nothing that wakes the agent meanwhile starts a turn on files that are half restored.
    return agent.runMaintenance(() => agent.session.flush().then(() => applyRewind(source, agent.session, options)))
  }

  async diff(options: DiffOptions): Promise<DiffResult> {
    const [{ diffBetween }, source] = await Promise.all([import('./turn-tree.ts'), this.source()])
    return diffBetween(source, options)
  }

  /** Completes a rewind that the last holder was killed in. */
  async finish(): Promise<void> {
    const { agent } = this
    if (agent.session.latest('rewind/progress')?.isDone !== false) return
    await agent.whenIdle()
    await agent.runMaintenance(async () => {
      const [{ finishRewind }, source] = await Promise.all([import('./rewind.ts'), this.source()])
      await finishRewind(source, agent.session)
    })
  }

  /** Earlier snapshots can still be restored while the row `snapshots` is off. */
  async snapshots(): Promise<SnapshotService> {
    return (
      this.agent.ctx.get('snapshots') ??
      (await import('../../plugins/snapshots/service.ts')).snapshotService({ home: this.home })
    )
  }

  /** The session's past, with every event so far in the store. */
  private async source(): Promise<RewindSource> {
    const [snapshots] = await Promise.all([this.snapshots(), this.agent.session.flush()])
    return { id: this.agent.id, store: this.store, snapshots }
  }
}
