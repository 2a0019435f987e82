import { existsSync, realpathSync, statSync } from 'node:fs'
import { dirname } from 'node:path'
import { BaseSessionStore } from '../../core/session/base-store.ts'
import type { SessionEvent } from '../../core/session/events.ts'
import { damage, noSuchSession, sessionExists } from '../../core/session/store-errors.ts'
import type {
  EventVisitor,
  FollowOptions,
  OpenedLog,
  ReadFilter,
  ReadOptions,
  Replayer,
  SessionHeader,
  SessionInfo,
  SessionPage,
  SessionWriter,
} from '../../core/session/store.ts'
import { ReinsError } from '../../util/errors.ts'
import { describeLog, listLogs } from './catalog.ts'
import { type Checkpoint, loadCheckpoint } from './checkpoint.ts'
import { publishLog } from './publish.ts'
import { eventLine, headerLine } from './format.ts'
import { readHeader } from './summary.ts'
import { type HeldLog, hold } from './lease.ts'
import { idOf, Layout } from './layout.ts'
import { LogReader, visitLines } from './reader.ts'
import { setTitle } from './title.ts'
import { JsonlWriter } from './writer.ts'

type Batches = AsyncIterable<readonly SessionEvent[]>

const MAX_KNOWN_PATHS = 10_000
/** Finding a log by its id alone means looking in every workspace's folder, so the stores of a home share what they know. */
const knownPathsByHome = new Map<string, Map<string, string>>()

/**
 * Keeps each session as one file of JSON lines, in `sessions/` of `home`. The lease is a lock on that file.
 *
 * @example
 * const store = new JsonlStore(join(homedir(), '.reins'))
 * const [newest] = await store.list()
 */
export class JsonlStore extends BaseSessionStore {
  /** @internal */
  readonly layout: Layout
  private readonly knownPaths: Map<string, string>

  constructor(home: string) {
    super()
    this.layout = new Layout(home)
    this.knownPaths = knownPathsByHome.get(home) ?? new Map<string, string>()
    knownPathsByHome.set(home, this.knownPaths)
  }

  async create(header: SessionHeader): Promise<SessionWriter> {
    return new JsonlWriter(await this.publish(header), header)
  }

  async import(header: SessionHeader, batches: Batches): Promise<void> {
    await (await this.publish(header, batches)).release()
  }

  async open(id: string, replayer: Replayer): Promise<OpenedLog> {
    const path = this.locate(id)
    const log = await hold(path)
    try {
      const checkpoint = loadCheckpoint(log)
      // If anything is amiss after a checkpoint, only a full replay can tell whether and where the log is damaged.
      const fromCheckpoint = checkpoint && (await replay(log, replayer, checkpoint).catch(() => undefined))
      const reader = fromCheckpoint ?? (await replay(log, replayer))
      // The file's name is the id, so a copy under another name is another session.
      const header = { ...(reader.header ?? this.headerForEmptyLog(path, id)), id }
      if (reader.offset < (await log.file.stat()).size) await log.file.truncate(reader.offset)
      if (reader.lacksNewline) await log.file.appendFile('\n')
      if (!reader.header) await log.file.appendFile(headerLine(header))
      return { header, writer: new JsonlWriter(log, header) }
    } catch (error) {
      await log.release()
      throw error
    }
  }

  override async newest(cwd: string): Promise<string | undefined> {
    return this.layout.newest(cwd)
  }

  async list({ cwd }: { readonly cwd?: string } = {}): Promise<SessionInfo[]> {
    const sessions = listLogs(this.layout, cwd)
    // A caller may go on to read each of them, as a search does.
    for (const { id, path } of sessions.slice(0, MAX_KNOWN_PATHS)) this.remember(id, path)
    return sessions
  }

  async info(id: string): Promise<SessionInfo | undefined> {
    const path = this.findIfAny(id)
    const stats = path && statSync(path, { throwIfNoEntry: false })
    const info = stats && describeLog(id, path)
    return info ? { ...info, generation: `${stats.ino}:${stats.birthtimeMs}` } : undefined
  }

  override async header(id: string): Promise<SessionHeader> {
    return readHeader(this.locate(id))
  }

  override async resolve(prefix: string): Promise<string> {
    return idOf(this.layout.resolve(prefix))
  }

  async *read(id: string, options: ReadOptions & ReadFilter = {}): Batches {
    const { readFiltered, readLog } = await import('./reading.ts')
    const path = this.locate(id)
    yield* options.types || options.prefilter ? readFiltered(path, options) : readLog(path, options, false)
  }

  override async *follow(id: string, options: FollowOptions = {}): Batches {
    yield* (await import('./reading.ts')).readLog(this.locate(id), options, true)
  }

  override async scan(id: string, visit: EventVisitor, options: FollowOptions = {}): Promise<void> {
    await (await import('./reading.ts')).scanLog(this.locate(id), visit, options)
  }

  override async page(id: string, steps: number): Promise<SessionPage> {
    return (await import('./page.ts')).readPage(this.locate(id), steps)
  }

  pathOf({ id, cwd }: Pick<SessionHeader, 'id' | 'cwd'>): string {
    return this.findIfAny(id) ?? this.layout.pathFor(id, cwd)
  }

  /** @internal The file of a session that must exist. */
  locate(id: string): string {
    const path = this.recall(id) ?? this.remember(id, this.layout.find(id))
    if (!path) throw noSuchSession(id)
    return path
  }

  protected async saveTitle(id: string, title: string | undefined): Promise<void> {
    setTitle(this.locate(id), title)
  }

  protected async remove(id: string, onRemoved: (session: Pick<SessionInfo, 'id' | 'cwd'>) => void): Promise<void> {
    await (await import('./remove.ts')).removeLog(this.layout, this.locate(id), onRemoved)
  }

  private findIfAny(id: string): string | undefined {
    return this.recall(id) ?? this.remember(id, this.layout.findIfAny(id))
  }

  private recall(id: string): string | undefined {
    const known = this.knownPaths.get(id)
    return known !== undefined && existsSync(known) ? known : undefined
  }

  private remember(id: string, path: string | undefined): string | undefined {
    if (path === undefined) return undefined
    if (this.knownPaths.size > MAX_KNOWN_PATHS) this.knownPaths.clear()
    this.knownPaths.set(id, path)
    return path
  }

  private async publish(header: SessionHeader, batches?: Batches): Promise<HeldLog> {
    const path = this.layout.pathFor(header.id, header.cwd)
    const log = await publishLog(path, async (write) => {
      if (existsSync(path) || this.layout.findIfAny(header.id)) throw sessionExists(header.id)
      await write(headerLine(header))
      let nextSeq = 0
      for await (const events of batches ?? []) {
        // A log with a gap would count as damaged ever after.
        if (events.some(({ seq }) => seq !== nextSeq++))
          throw new ReinsError('USAGE', `cannot import session ${header.id}: its event ${nextSeq - 1} is missing`)
        await write(events.map(eventLine).join(''))
      }
    })
    this.layout.census.noteCreated(header.id)
    this.remember(header.id, path)
    return log
  }

  /** A log that was cut within its header holds nothing, and its folder's name can only confirm a workspace. */
  private headerForEmptyLog(path: string, id: string): SessionHeader {
    const cwd = realpathSync('.')
    if (this.layout.folderFor(cwd) !== dirname(path)) throw damage(path, 1, 'it ends within its header')
    return { id, createdAt: Date.now(), cwd }
  }
}

async function replay({ file, path }: HeldLog, replayer: Replayer, checkpoint?: Checkpoint): Promise<LogReader> {
  const reader = new LogReader(file, path)
  replayer.start(checkpoint?.state)
  if (checkpoint) {
    reader.skipTo({ offset: checkpoint.offset, nextSeq: checkpoint.state.nextSeq })
    reader.header = checkpoint.header
  }
  await visitLines(reader.read(), path, (event) => void replayer.take(event))
  return reader
}
