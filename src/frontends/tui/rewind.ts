// The commands that show a session's past, and go back to it.
import type { HistoryPoint } from '../../protocol/client.ts'
import {
  CUT_DIFF,
  describeDisk,
  describePoint,
  type DiffPoint,
  drawRow,
  type HistoryRow,
  parseDiffPoint,
  rowsOf,
} from '../../protocol/history.ts'
import { filesOfPatch, pathsOf, showPath } from '../../protocol/patch.ts'
import {
  askAndRewind,
  choicesFor,
  describePreview,
  describeTarget,
  parseRestore,
  type RewindPreview,
  type RewindTarget,
} from '../../protocol/rewind-flow.ts'
import { formatTime, oneLine } from '../../util/text.ts'
import type { Chat } from './chat.ts'
import { assertIdle, parseTurn } from './command-checks.ts'
import type { CommandAction } from './commands.ts'
import { type Choice, choose } from './panels.ts'

type Outcome = ReturnType<CommandAction>

const isOnlyConversation = ({ plan, filesProblem }: RewindPreview): boolean =>
  !filesProblem && !plan.git && [plan.files, plan.lost, plan.notes].every((list = []) => list.length === 0)

/** Shows the plan, asks, and goes back. To edit a prompt, it asks only if there are files to decide about. */
async function goBack(chat: Chat, target: RewindTarget, { isEdit = false } = {}): Outcome {
  assertIdle(chat)
  const { screen, session } = chat
  const question = target.restore === undefined ? 'Rewind?' : `${describeTarget(target)}?`
  const result = await askAndRewind(session.client, target, async (preview, refusal) => {
    // Another client's rewind replaces the transcript, and would take the preview with it.
    await session.caughtUp
    if (refusal) chat.showError(refusal)
    else if (isEdit && isOnlyConversation(preview)) return { edits: 'keep' }
    chat.show({ kind: 'remark', text: describePreview(preview, target) })
    if (target.paths && preview.plan.files.length === 0) return undefined
    const choices = choicesFor(preview, target).map(({ key, label, options }) => ({ key, label, value: options }))
    // A key that was pressed twice must not answer a plan that the person has not seen.
    return choose(screen, isEdit ? 'Take the files back too?' : question, choices, {
      answeredAt: refusal ? Date.now() : undefined,
    })
  })
  if (!result) return undefined
  await session.caughtUp
  for (const failure of result.failures) chat.showError(`could not restore ${failure}`)
  const [prompt] = result.unsent
  if (target.turn && prompt) chat.offerPrompt(target.turn, prompt)
  return result.isChanged ? undefined : 'There was nothing to take back.'
}

async function pickTurn(chat: Chat, title: string, options?: { readonly isEdit: boolean }): Outcome {
  assertIdle(chat)
  const choices = (await chat.app.manager.turns(chat.session.client.id)).map(({ turn, time, prompt }) => ({
    value: turn,
    label: prompt,
    detail: `turn ${turn}, ${formatTime(time)}`,
  }))
  if (choices.length === 0) return 'There is no turn to take back.'
  const turn = await choose(chat.screen, title, choices, { cutsLabels: true })
  return turn === undefined ? undefined : goBack(chat, { turn }, options)
}

export const rewind: CommandAction = async (chat, text) =>
  text
    ? goBack(chat, text === 'undo' ? {} : { turn: parseTurn(text) })
    : pickTurn(chat, 'Take back which turn, with all after it?')

export const editPrompt: CommandAction = (chat) =>
  pickTurn(chat, 'Edit which prompt? Its turn and all after it are taken back, until /rewind undo.', { isEdit: true })

async function showDiff(chat: Chat, from: DiffPoint, to: DiffPoint, path?: string): Outcome {
  const { patch, isCut } = await chat.session.client.diff({ from, to, path })
  if (!patch) return `No file differs between ${describePoint(from)} and ${describePoint(to)}.`
  chat.show({ kind: 'remark', text: `From ${describePoint(from)} to ${describePoint(to)}:` })
  chat.show({ kind: 'remark', text: patch, format: 'diff' })
  return isCut ? `${CUT_DIFF} /diff ${from} ${to} PATH shows one file.` : undefined
}

export const diff: CommandAction = async (chat, text) => {
  const [, from, to, path] = /^(\S+)\s+(\S+)\s*([^]*)$/.exec(text) ?? []
  if (from && to) return showDiff(chat, parseDiffPoint(from), parseDiffPoint(to), path || undefined)
  const patch = await chat.app.manager.changes(chat.session.client.id, parseTurn(text))
  return patch ? chat.show({ kind: 'remark', text: patch, format: 'diff' }) : 'No file has changed.'
}

async function restoreOneFile(chat: Chat, point: HistoryPoint): Outcome {
  const { patch, isCut } = await chat.session.client.diff({ from: 'now', to: point })
  const choices = filesOfPatch(patch).map((file) => ({
    value: pathsOf(file),
    label: showPath(file.path),
    detail: file.notes.includes('deleted file') ? 'did not exist then' : undefined,
  }))
  if (choices.length === 0) return `The files are as they were at ${describePoint(point)}.`
  const notes = { text: isCut ? `Not every file is listed. /restore ${point} PATH takes any.` : undefined }
  const paths = await choose(chat.screen, `Restore which file to ${describePoint(point)}?`, choices, { notes })
  return paths && goBack(chat, { restore: point, paths })
}

function pickRow(
  { screen }: Chat,
  title: string,
  rows: readonly HistoryRow[],
  { initial, note }: { readonly initial?: HistoryRow; readonly note?: string },
): Promise<HistoryRow | undefined> {
  const labelWidth = Math.max(12, Math.min(60, screen.terminal.columns / 2 - 10))
  const choices = rows.map((row) => ({
    value: row,
    label: `${drawRow(row)} ${oneLine(row.label, labelWidth)}`,
    detail: row.time === undefined ? undefined : formatTime(row.time),
  }))
  return choose(screen, title, choices, { initial, notes: { text: note } })
}

function actionsFor(chat: Chat, rows: readonly HistoryRow[], row: HistoryRow): Choice<() => Outcome>[] {
  const { point, parent } = row
  const compare = async (): Outcome => {
    const other = await pickRow(chat, `Compare ${describePoint(point)} with which?`, rows, { initial: rows.at(-1) })
    return other && showDiff(chat, point, other.point)
  }
  const actions = [{ key: 'c', label: 'Compare it with another point', value: compare }]
  if (parent !== undefined) {
    const label = `Show what changed since ${describePoint(parent)}`
    actions.unshift({ key: 'd', label, value: () => showDiff(chat, parent, point) })
  }
  if (point === 'now') return actions
  return [
    ...actions,
    { key: 'r', label: 'Restore the conversation and the files', value: () => goBack(chat, { restore: point }) },
    { key: 'o', label: 'Restore one file', value: () => restoreOneFile(chat, point) },
  ]
}

export const history: CommandAction = async (chat) => {
  const tree = await chat.session.client.history()
  if (tree.turns.length === 0) return 'This session has had no turn yet.'
  const rows = rowsOf(tree)
  const initial = rows.find(({ point }) => point === tree.current)
  const title = 'Every turn so far: ● is in the conversation, ○ was taken back'
  const row = await pickRow(chat, title, rows, { initial, note: describeDisk(tree) })
  if (!row) return undefined
  const action = await choose(chat.screen, `${row.point}: ${oneLine(row.label, 100)}`, actionsFor(chat, rows, row))
  return action?.()
}

export const restore: CommandAction = (chat, text) => (text ? goBack(chat, parseRestore(text)) : history(chat, text))
