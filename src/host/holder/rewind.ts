// Takes a session to a state that it had, in the conversation and in the workspace. The log keeps all that happened.
import { workspaceOf } from '../../core/session/move.ts'
import { createHash } from 'node:crypto'
import type { Message, RestorePlan, Session, SessionStore } from '../../core/index.ts'
import type { Splice } from '../../core/session/events.ts'
import { spliceBetween } from '../../core/session/history.ts'
import type { RewoundFile, RewindOptions, RewindPlan, RewindResult } from '../../protocol/client.ts'
import { assertNoEditIsLost, assertSameFiles } from '../../protocol/rewind-plan.ts'
import { replaySession } from '../../storage/replay.ts'
import { messageOf, ReinsError } from '../../util/errors.ts'
import { stated } from '../../util/values.ts'
import { asUnsent } from './input.ts'
import { type Moment, readTurnTree, type RewindSource, type TurnTree, unsupported } from './turn-tree.ts'

/** The way from the end of a log back to a moment in its past. */
interface WayBack {
  readonly splice: Splice
  /** Whether there was unfinished work at that moment. */
  readonly wasUnfinished: boolean
  /** Whether a command has run since. */
  readonly hasRunCommand: boolean
}

interface Rewind {
  readonly plan: RewindPlan
  readonly moment: Moment
  readonly way: WayBack
  readonly prompts: readonly Message[]
  readonly restore?: RestorePlan
}

const DURING_COMMANDS =
  "An edit that was made while a command ran can't be told from the agent's. All that is overwritten is saved first."
const NO_OWN_SNAPSHOT = 'No snapshot was taken at that point, so edits from then until the next snapshot stay.'

const movesConversation = ({ paths, conversation = !paths }: RewindOptions): boolean => conversation
const hash = (value: unknown): string => createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 16)

function assertSensible(options: RewindOptions): void {
  const { turn, restore, files = true, paths, git } = options
  if (turn !== undefined && restore !== undefined)
    throw new ReinsError('USAGE', 'give either a turn to take back or a point to restore')
  if (!files && (paths || git || !movesConversation(options)))
    throw new ReinsError('USAGE', 'without the files, only the conversation can go back')
  if (paths?.length === 0) throw new ReinsError('USAGE', 'give at least one path to restore')
}

async function findWayBack({ id, store }: RewindSource, { seq }: Moment): Promise<WayBack> {
  let then: { readonly history: readonly Message[]; readonly isUnfinished: boolean } | undefined
  let hasRunCommand = false
  const { state } = await replaySession(store, id, (event, { state: { history, marks } }) => {
    if (event.seq === seq) then = { history: history.list(), isUnfinished: marks.isUnfinished }
    if (then && event.type === 'tool/effects') hasRunCommand ||= event.data.command !== undefined
  })
  const now = state.history.list()
  const { history, isUnfinished } = then ?? { history: now, isUnfinished: state.marks.isUnfinished }
  return { splice: spliceBetween(now, history), wasUnfinished: isUnfinished, hasRunCommand }
}

/** Runs `job` with the plan for the files, if any can have changed. Meanwhile no session can take a snapshot. */
async function withFiles<T>(
  { id, store, snapshots }: RewindSource,
  tree: TurnTree,
  { restore, turn, paths, files = true }: RewindOptions,
  job: (restore?: RestorePlan) => Promise<T>,
): Promise<T> {
  const moment = tree.target({ turn, restore })
  const point = tree.filesAt(moment)
  if (!files || point === 'now') return job()
  const cwd = await workspaceOf(store, id)
  const isWhole = restore !== undefined
  const own = tree.snapshots.flatMap((snapshot) => snapshot.id ?? [])
  if (snapshots.planRestore) return snapshots.planRestore(cwd, point, { isWhole, paths, own, since: moment.time }, job)
  if (paths) throw unsupported('restore single files')
  return snapshots.plan(cwd, tree.snapshots.slice(moment.snapshotCount), job)
}

async function withRewind<T>(
  source: RewindSource,
  options: RewindOptions,
  job: (rewind: Rewind) => Promise<T>,
): Promise<T> {
  assertSensible(options)
  const tree = await readTurnTree(source.store, source.id)
  const moment = tree.target(options)
  const way = await findWayBack(source, moment)
  const isMoving = movesConversation(options)
  const prompts = isMoving ? tree.promptsSince(moment) : []
  const lacksSnapshot = typeof options.restore === 'number' && options.restore > 0 && !moment.endsSnapshot
  return withFiles(source, tree, options, (restore) => {
    const files = restore?.files ?? []
    const notes = [
      ...(way.hasRunCommand && files.some(({ isEdited }) => !isEdited) ? [DURING_COMMANDS] : []),
      ...(lacksSnapshot && options.files !== false ? [NO_OWN_SNAPSHOT] : []),
      ...(restore?.notes ?? []),
    ]
    const plan: RewindPlan = {
      removedMessages: isMoving ? (way.splice.removedCount ?? 0) : 0,
      restoredMessages: isMoving ? way.splice.inserted.length : 0,
      prompts: prompts.map((message) => asUnsent(message).text),
      files: files.map((file): RewoundFile =>
        file.isEdited && options.edits === 'keep' ? { ...file, action: 'keep' } : file,
      ),
      token: [
        hash([source.id, tree.lastChange, options.turn, options.restore]),
        hash(files.map(({ path, action, isEdited }) => [path, action, isEdited])),
        hash([restore?.fingerprint]),
        hash([restore?.git]),
      ].join('.'),
      ...stated({
        lost: restore?.lost?.length ? restore.lost : undefined,
        notes: notes.length > 0 ? notes : undefined,
        git: restore?.git,
      }),
    }
    return job({ plan, moment, way, prompts, restore })
  })
}

/** A token has a part for each thing that can go stale, because the person chooses what goes back after the preview. */
function assertFresh(plan: RewindPlan, { shown, token, files = true, edits, git }: RewindOptions): void {
  const [before, now] = [token?.split('.'), plan.token?.split('.')]
  const parts = [
    { what: 'the conversation', matters: true },
    { what: 'the files', matters: files },
    { what: 'the files', matters: files && edits !== 'keep' },
    { what: 'the repository', matters: git },
  ]
  const stale = before && parts.find(({ matters }, index) => matters && before[index] !== now?.[index])
  if (stale)
    throw new ReinsError('PLAN_CHANGED', `nothing was changed, because ${stale.what} changed while you were asked`)
  if (shown && files) assertSameFiles(shown, plan)
}

/** It changes neither the log nor the workspace, so it needs no lease. */
export function planRewind(source: RewindSource, options: RewindOptions): Promise<RewindResult> {
  return withRewind(source, options, async ({ plan }) => ({ plan, isChanged: false, unsent: [], failures: [] }))
}

/** Rewinds an open session whose agent is kept from working. All of its log must be in the store. */
export function applyRewind(source: RewindSource, session: Session, options: RewindOptions): Promise<RewindResult> {
  return withRewind(source, options, async ({ plan, moment, way, prompts, restore }) => {
    assertFresh(plan, options)
    assertNoEditIsLost(plan, options)
    const isMoving = movesConversation(options)
    const log = (snapshot?: string): Promise<void> => {
      session.append('rewind/progress', { isDone: false })
      session.append('session/rewound', {
        turn: options.turn,
        snapshot,
        ...((isMoving ? way.wasUnfinished : session.isUnfinished) && { unfinished: true }),
        ...(options.restore !== undefined && { restored: options.restore, at: moment.seq }),
        ...(!isMoving && { filesOnly: true }),
      })
      if (isMoving) session.append('history/spliced', { ...way.splice, plugin: 'rewind' })
      return session.flush()
    }
    const due =
      restore?.files.filter((_file, index) => !['keep', 'skip'].includes(plan.files[index]?.action ?? '')) ?? []
    const applyWithGit = options.git && restore?.git ? restore.applyWithGit : undefined
    const isChanged = due.length + plan.removedMessages + plan.restoredMessages > 0 || applyWithGit !== undefined
    let failures: string[] = []
    if (applyWithGit) failures = await applyWithGit(due, log)
    else if (restore && due.length > 0) failures = await restore.apply(due, log)
    else if (isChanged) await log()
    if (isChanged) await markDone(session)
    return { plan, isChanged, unsent: prompts.map(asUnsent), failures }
  })
}

function markDone(session: Session): Promise<void> {
  session.append('rewind/progress', { isDone: true })
  return session.flush()
}

export async function hasUnfinishedRewind(store: SessionStore, id: string): Promise<boolean> {
  let isUnfinished = false
  for await (const events of store.read(id, { types: ['rewind/progress'] }))
    for (const event of events) if (event.type === 'rewind/progress') isUnfinished = !event.data.isDone
  return isUnfinished
}

/** Finishes a rewind that was killed. One that had not logged `session/rewound` has changed nothing, and is dropped. */
export async function finishRewind(source: RewindSource, session: Session): Promise<void> {
  const { id, store, snapshots } = source
  let [isLogged, isSpliced] = [false, false]
  const types = ['rewind/progress', 'session/rewound', 'history/spliced', 'turn/start'] as const
  for await (const events of store.read(id, { types })) {
    for (const { type } of events) {
      if (type === 'history/spliced') isSpliced = true
      // A turn shows that the work went on from the files as they were.
      else [isLogged, isSpliced] = [type === 'session/rewound', false]
    }
  }
  const tree = await readTurnTree(store, id)
  const rewind = isLogged ? tree.rewinds.at(-1)?.data : undefined
  if (!rewind) return markDone(session)
  if (!isSpliced && !rewind.filesOnly) {
    const isUndo = !rewind.turn && rewind.restored === undefined
    const moment = tree.target({ turn: rewind.turn, restore: isUndo ? `r${tree.rewinds.length - 1}` : rewind.restored })
    session.append('history/spliced', { ...(await findWayBack(source, moment)).splice, plugin: 'rewind' })
  }
  const tell = (text: string): void => session.append('plugin/notice', { plugin: 'rewind', text })
  try {
    if (rewind.snapshot && !snapshots.finish) throw unsupported('finish it. Undo it instead')
    const failures = (rewind.snapshot && (await snapshots.finish?.(session.cwd, rewind.snapshot))) || []
    const lines = failures.map((failure) => `could not restore ${failure}`)
    tell(['a rewind was interrupted, and has now been finished', ...lines].join('\n'))
  } catch (error) {
    // The session must open all the same. The next holder tries again.
    return tell(`a rewind was interrupted, and its files are only partly restored: ${messageOf(error)}`)
  }
  await markDone(session)
}
