import { setMaxListeners } from 'node:events'
import { setTimeout as delay } from 'node:timers/promises'
import type * as Reins from 'reins'
import { ReinsError } from 'reins'
import { codeOf } from '../database/errors.ts'
import type { OrderMethod } from '../orders/orders.ts'
import type { Queryable } from '../database/orders-schema.ts'
import type { Dispatcher } from './dispatcher.ts'
import { type SessionStatus, statusOf } from './queries.ts'
import type { SessionWatch, Subscriber } from './watch.ts'

type Client = Required<Reins.SessionClient>
type ResultOf<Method extends Exclude<keyof Client, 'id'>> = ReturnType<Client[Method]>
type DiffOptions = Parameters<Client['diff']>[0]

/** What a client needs of its manager. */
export interface ClientOwner {
  readonly db: Queryable
  readonly dispatcher: Dispatcher
  /** Runs `job` with a client that only reads and copies the stored session. */
  withStored<T>(id: string, job: (client: Reins.SessionClient) => Promise<T>): Promise<T>
  /** This machine's configuration, which knows some keys and the stock commands. */
  localWorkspace(): Promise<Reins.WorkspaceInfo>
  storedDiff(id: string, options: DiffOptions): ResultOf<'diff'>
  leave(client: FleetClient): void
}

/** What the clients of one session share in a process. */
export interface SharedSession {
  readonly watch: SessionWatch
  readonly clients: Set<FleetClient>
  /** Settles once the last action has placed its order. */
  placing: Promise<unknown>
  /** Settles once the actions so far have taken effect, apart from those that later ones don't wait for. */
  acting: Promise<unknown>
}

/** Gives an action's result without a worker, or undefined if it needs one. */
type Shortcut<Result> = (status: SessionStatus) => Promise<{ readonly value: Result } | undefined>

const LONG_ACTIONS = new Set<OrderMethod>(['runCommand', 'runShell', 'whenIdle'])
/** An order that waits for a worker must not keep a person from reading the session. */
const READER_PATIENCE_MS = 2000
const IDLE_POLL_MS = 200
const MAX_HOLD_SECONDS = 600

/** Blanks keys in every string but an image's base64. */
function blanked(args: readonly unknown[], redact: (text: string) => string): unknown[] {
  const replacer = (key: string, value: unknown): unknown =>
    typeof value === 'string' && key !== 'data' ? redact(value) : value
  return JSON.parse(JSON.stringify(args, replacer)) as unknown[]
}

/**
 * A `SessionClient` over a fleet. An action is an order, which the holder carries out. This class says only what can
 * be answered from the database in its place, so that no worker checks a repository out for nothing.
 */
export class FleetClient implements Reins.SessionClient {
  readonly id: string
  private readonly shared: SharedSession
  private readonly owner: ClientOwner
  private readonly subscribers = new Set<Subscriber>()
  private readonly closed = new AbortController()

  constructor(shared: SharedSession, owner: ClientOwner) {
    this.id = shared.watch.id
    this.shared = shared
    this.owner = owner
    setMaxListeners(0, this.closed.signal)
  }

  async events(
    from: Reins.StartPoint,
    listener: Reins.UpdateListener,
    options: Reins.EventOptions = {},
  ): Promise<Reins.Subscription> {
    this.closed.signal.throwIfAborted()
    const { subscriber, started } = this.shared.watch.subscribe(from, listener, options, () =>
      this.subscribers.delete(subscriber),
    )
    this.subscribers.add(subscriber)
    await started
    return { close: () => subscriber.close() }
  }

  async state(): Promise<Reins.LiveState> {
    await this.drained()
    return this.shared.watch.state()
  }

  async send(message: Reins.OutgoingMessage): ResultOf<'send'> {
    if (message.text.trim() === '' && !message.images?.length) throw new ReinsError('USAGE', 'the message is empty')
    return this.order('send', [message])
  }

  editInbox(edit: Reins.InboxChange): ResultOf<'editInbox'> {
    return this.order('editInbox', [edit])
  }

  /** With no holder nothing runs, and a renewal reaches the next one. */
  async hold(hold: Reins.MessageHold): Promise<void> {
    if (!(hold.seconds >= 0 && hold.seconds <= MAX_HOLD_SECONDS))
      throw new ReinsError('USAGE', `a hold lasts between 0 and ${MAX_HOLD_SECONDS} seconds`)
    return this.order('hold', [hold], async ({ isHeld }) => {
      if (isHeld) return undefined
      if (hold.seconds > 0 && !(await this.shared.watch.state()).inbox.some(({ id }) => id === hold.id))
        throw new ReinsError('NOT_PENDING', `message ${hold.id} is no longer waiting`)
      return { value: undefined }
    })
  }

  cancel(options: Reins.CancelOptions = {}): ResultOf<'cancel'> {
    return this.order<Reins.CancelResult>('cancel', [options], async ({ isHeld }) => {
      if (isHeld || (await this.owner.dispatcher.isDriveDue(this.id))) return undefined
      const takesBack = !options.keepInbox && !options.shellOnly
      const hasInput = takesBack && (await this.shared.watch.state()).inbox.some(({ isFromPerson }) => isFromPerson)
      return hasInput ? undefined : { value: { wasRunning: false, unsent: [] } }
    })
  }

  answer(askId: string, answer: Reins.AskAnswer): Promise<void> {
    return this.order('answer', [askId, answer], async ({ isHeld }) => {
      if (!isHeld) throw new ReinsError('NO_SUCH_ASK', 'that no longer waits for an answer')
      return undefined
    })
  }

  /** Only a worker knows the commands that the repository and its own plugins add. */
  async commands(): ResultOf<'commands'> {
    try {
      return await this.order('commands', [])
    } catch (error) {
      if (codeOf(error) !== 'NO_WORKER' && codeOf(error) !== 'SUBAGENT') throw error
      return (await this.owner.localWorkspace()).commands()
    }
  }

  runCommand(line: string, options: Parameters<Client['runCommand']>[1] = {}): ResultOf<'runCommand'> {
    return this.order('runCommand', [line, options])
  }

  runShell(script: string): ResultOf<'runShell'> {
    return this.order('runShell', [script])
  }

  configure(settings: Reins.SessionSettings): Promise<void> {
    return this.order('configure', [settings])
  }

  carryOn(): ResultOf<'carryOn'> {
    return this.order('carryOn', [])
  }

  /** Work that is on its way from one worker to the next counts as under way. */
  async whenIdle(): Promise<void> {
    const { dispatcher } = this.owner
    const checkWorker = dispatcher.workerCheck(this.id)
    const withoutHolder: Shortcut<boolean> = async ({ isHeld, rootId, published }) => {
      if (rootId !== this.id) return { value: (await this.shared.watch.state()).status === 'idle' }
      return isHeld && published ? undefined : { value: !(await dispatcher.isDriveDue(this.id)) }
    }
    try {
      while ((await this.order('whenIdle', [], withoutHolder)) === false) {
        const absence = await checkWorker()
        if (absence !== undefined) throw new ReinsError('NO_WORKER', absence)
        await delay(IDLE_POLL_MS)
      }
    } catch (error) {
      if (!this.closed.signal.aborted) throw error
    }
  }

  rewind(request: Reins.RewindOptions): ResultOf<'rewind'> {
    return this.order('rewind', [request])
  }

  async history(): ResultOf<'history'> {
    await this.drained()
    // The size of this machine's snapshots says nothing of the fleet's.
    const { snapshotBytes: _bytes, ...history } = await this.owner.withStored(this.id, (client) => client.history())
    return history
  }

  async diff(request: DiffOptions): ResultOf<'diff'> {
    const stored = (): ResultOf<'diff'> => this.owner.storedDiff(this.id, request)
    await this.drained()
    const { isHeld, rootId } = await statusOf(this.owner.db, this.id)
    if (!isHeld || rootId !== this.id) return stored()
    try {
      return await this.order('diff', [request])
    } catch (error) {
      // The snapshots of an earlier drive may be on another worker.
      if (codeOf(error) !== 'NO_SNAPSHOT') throw error
      return stored()
    }
  }

  async fork(turn?: number, key?: string): Promise<{ readonly id: string }> {
    await this.drained()
    return this.owner.withStored(this.id, (client) => client.fork(turn, key))
  }

  rename(title: string): ResultOf<'rename'> {
    return this.order('rename', [title], async ({ isHeld, rootId }) => {
      if (isHeld && rootId === this.id) return undefined
      const clean = (await this.owner.localWorkspace()).redact(title)
      return { value: await this.owner.withStored(this.id, (client) => client.rename(clean)) }
    })
  }

  /** The session goes on, and so do the orders that were given. Only the waiting for their results ends. */
  async close(): Promise<void> {
    if (this.closed.signal.aborted) return
    this.closed.abort(new ReinsError('CLIENT_CLOSED', `this client of session ${this.id} is closed`))
    for (const subscriber of this.subscribers)
      subscriber.push({ kind: 'end', cause: 'closed', message: 'the client was closed' })
    await this.shared.placing
    this.owner.leave(this)
  }

  private async drained(): Promise<void> {
    this.closed.signal.throwIfAborted()
    await Promise.race([this.shared.acting, delay(READER_PATIENCE_MS, undefined, { ref: false })])
  }

  /** Orders are placed one at a time, since their ids decide the order in which the holder begins them. */
  private async order<Result>(
    method: OrderMethod,
    args: readonly unknown[],
    shortcut?: Shortcut<Result>,
  ): Promise<Result> {
    const { shared, owner, closed } = this
    closed.signal.throwIfAborted()
    const place = async (): Promise<() => Promise<Result>> => {
      const status = await statusOf(owner.db, this.id)
      const known = await shortcut?.(status)
      if (known) return async () => known.value
      if (status.rootId !== this.id && method !== 'answer')
        throw new ReinsError('SUBAGENT', `on a fleet a subagent is steered through its parent, ${status.rootId}`)
      const workspace = await owner.localWorkspace()
      const order = { method, args: blanked(args, (text) => workspace.redact(text)) }
      const placed = await owner.dispatcher.place(status.rootId, order)
      return () => owner.dispatcher.result<Result>(placed, closed.signal)
    }
    const placing = shared.placing.then(place)
    const result = placing.then((wait) => wait()).finally(() => shared.watch.refresh())
    shared.placing = placing.catch(() => {})
    if (!LONG_ACTIONS.has(method)) shared.acting = Promise.allSettled([shared.acting, result]).then(() => {})
    return result
  }
}
