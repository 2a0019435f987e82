import { realpathSync } from 'node:fs'
import { join } from 'node:path'
import { type Agent, type Context, rootOf, type ToolExecution } from 'reins'
import { messageOf } from '../database/errors.ts'
import type { DriveStore } from '../store/drive-store.ts'
import { encodePack } from './pack.ts'
import { type Packed, Packer } from './packer.ts'
import { displayPath } from './paths.ts'
import { type Privacy, Repository } from './repository.ts'
import { restorePacks } from './restore.ts'

const MAX_PROBLEMS_SHOWN = 5
/** A shorter key is a placeholder, such as "none", which ordinary files contain. */
const MIN_KEY_LENGTH = 8

export interface WorkspaceOptions {
  /** A fresh checkout of `baseCommit`. */
  readonly folder: string
  /** A folder that the agent can't write to. The caller deletes it. */
  readonly scratch: string
  readonly baseCommit: string
}

/**
 * Keeps a drive's checkout in the database, as a pack after each call that changed it.
 *
 * @example
 * const workspace = await Workspace.open(store, { folder, scratch, baseCommit })
 * const manager = createSessionManager({ store, plugins: [workspace.plugin] })
 */
export class Workspace {
  readonly plugin = {
    name: 'fleet-packs',
    inject: ['tools', 'llm', 'sessions'],
    apply: (ctx: Context): void => this.attach(ctx),
  }

  private readonly store: DriveStore
  private readonly folder: string
  private readonly packer: Packer
  /** Until an agent's permissions have said what is denied, nothing is packed. */
  private privacy: Privacy | undefined
  private readonly reported = new Set<string>()
  private last: Promise<unknown> = Promise.resolve()

  private constructor(store: DriveStore, folder: string, packer: Packer) {
    this.store = store
    this.folder = folder
    this.packer = packer
  }

  /** Brings the checkout to the state that the log's last result saw. */
  static async open(store: DriveStore, { folder: given, scratch, baseCommit }: WorkspaceOptions): Promise<Workspace> {
    const folder = realpathSync(given)
    store.baseCommit ??= baseCommit
    const repository = await Repository.open(folder, join(scratch, 'packs.git'), baseCommit)
    const packer = await Packer.open(folder, repository)
    if (await restorePacks(store.database, { sessionId: store.sessionId }, folder, repository)) await packer.adopt()
    return new Workspace(store, folder, packer)
  }

  /** Learns from a live agent what must stay out of the packs. Its first call with side effects does that too. */
  async startPacking(agent: Agent): Promise<void> {
    const { tools, llm } = agent.ctx
    const isUnreadable = await tools.unreadableBy(agent)
    const isDenied = (path: string): boolean => isUnreadable(join(this.folder, displayPath(path)))
    this.privacy = { isDenied, secrets: llm.secrets().filter(({ length }) => length >= MIN_KEY_LENGTH) }
  }

  /** Stores what has changed outside any call, as by a hook or a background job, and all that a full pack left over. */
  async save(): Promise<void> {
    let packed: Packed | undefined
    do {
      packed = await this.pack()
      await this.store.flush()
    } while (packed?.isFull)
  }

  private attach(ctx: Context): void {
    // First in line, so that it comes after every other listener, such as a hook that formats the file.
    ctx.on(
      'tools/post-execute',
      async (exec, _result, next) => {
        try {
          return await next()
        } finally {
          if (!exec.isReadOnly) await this.afterCall(exec)
        }
      },
      { prepend: true },
    )
    // A rewind changes files with no call, and then flushes.
    let rewound: Agent | undefined
    ctx.sessions.observe(['rewind/progress'], (session, { data }) => {
      if (data.isDone) rewound = ctx.get('agents')?.get(session.id)
    })
    ctx.on('session/flush', async () => {
      const agent = rewound
      rewound = undefined
      if (agent) await this.startPacking(agent).then(() => this.save())
    })
  }

  /** The call has run, so trouble here must not take the place of its result. */
  private async afterCall({ agent, callId }: ToolExecution): Promise<void> {
    const problems = await this.startPacking(rootOf(agent))
      .then(() => this.pack({ sessionId: agent.session.id, callId }))
      .then((packed) => packed?.problems ?? [])
      .catch((error: unknown) => [`this call's changes (${messageOf(error)})`])
    const fresh = problems.filter((problem) => !this.reported.has(problem))
    if (fresh.length === 0) return
    for (const problem of fresh) this.reported.add(problem)
    const more = fresh.length > MAX_PROBLEMS_SHOWN ? `, and ${fresh.length - MAX_PROBLEMS_SHOWN} more` : ''
    const text = `Only on this worker, and lost if another takes over: ${fresh.slice(0, MAX_PROBLEMS_SHOWN).join(', ')}${more}.`
    agent.session.append('plugin/notice', { plugin: this.plugin.name, text })
  }

  private pack(call?: { readonly sessionId: string; readonly callId: string }): Promise<Packed | undefined> {
    return this.inTurn(async () => {
      if (!this.privacy || this.store.signal.aborted) return undefined
      const packed = await this.packer.pack(this.privacy)
      if (packed.pack) this.store.stagePack(await encodePack(packed.pack), call)
      return packed
    })
  }

  private inTurn<T>(job: () => Promise<T>): Promise<T> {
    const result = this.last.then(job)
    this.last = result.catch(() => {})
    return result
  }
}
