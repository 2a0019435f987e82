// A session's unsent comments on diffs. They are in local storage, so they outlive the page and all tabs share them.
import { useSyncExternalStore } from 'react'
import { count } from '../../../src/protocol/display.ts'
import { showPath } from '../../../src/protocol/patch.ts'
import { fenced } from '../../../src/protocol/transcript/fence.ts'
import type { DiffLine } from '../text/diff.tsx'

export interface LineComment {
  readonly id: string
  readonly path: string
  /** Ends "in the diff …", as "of turn 2" does. */
  readonly source: string
  /** The lines that it is about, as they were then. */
  readonly lines: readonly DiffLine[]
  readonly text: string
}

export interface Comments {
  /** The id of the message that they become. It changes with them, so two clicks or two tabs send it once. */
  readonly messageId: string
  readonly list: readonly LineComment[]
}

const PREFIX = 'reins-comments-'
const NONE: Comments = { messageId: '', list: [] }
const SIGNS = { added: '+', removed: '-', same: ' ', gap: '' }

const parsed = new Map<string, { readonly json: string | null; readonly comments: Comments }>()
const listeners = new Set<() => void>()

function subscribe(listener: () => void): () => void {
  listeners.add(listener)
  addEventListener('storage', listener)
  return () => {
    listeners.delete(listener)
    removeEventListener('storage', listener)
  }
}

export function commentsOf(sessionId: string): Comments {
  const json = localStorage.getItem(PREFIX + sessionId)
  const known = parsed.get(sessionId)
  if (known?.json === json) return known.comments
  const comments = json ? (JSON.parse(json) as Comments) : NONE
  parsed.set(sessionId, { json, comments })
  return comments
}

/** The component is drawn again only when what `select` returns is no longer the same. */
export function useComments<Value>(sessionId: string, select: (comments: Comments) => Value): Value {
  return useSyncExternalStore(subscribe, () => select(commentsOf(sessionId)))
}

export function changeComments(sessionId: string, change: (list: Comments['list']) => Comments['list']): void {
  const list = change(commentsOf(sessionId).list)
  if (list.length === 0) localStorage.removeItem(PREFIX + sessionId)
  else localStorage.setItem(PREFIX + sessionId, JSON.stringify({ messageId: crypto.randomUUID(), list }))
  for (const listener of listeners) listener()
}

export function removeComment(sessionId: string, id: string): void {
  changeComments(sessionId, (list) => list.filter((comment) => comment.id !== id))
}

export const isWritten = ({ text }: LineComment): boolean => text.trim() !== ''

/** By the numbers in the new file, or in the old one if all the lines were removed. */
export function describeLines(lines: readonly DiffLine[]): string {
  const kept = lines.filter(({ kind }) => kind === 'added' || kind === 'same')
  const numbers = (kept.length > 0 ? kept : lines).flatMap(({ number }) => number ?? [])
  const range = numbers.length > 1 ? `lines ${numbers[0]}-${numbers.at(-1)}` : `line ${numbers[0]}`
  return kept.length > 0 ? range : `removed ${range}`
}

export function messageOf(list: readonly LineComment[]): string {
  const inOrder = list.toSorted(
    (a, b) => a.path.localeCompare(b.path) || (a.lines[0]?.number ?? 0) - (b.lines[0]?.number ?? 0),
  )
  const parts = inOrder.map(({ path, source, lines, text }) => {
    const quote = lines.map((line) => SIGNS[line.kind] + line.text).join('\n')
    return `${showPath(path)}, ${describeLines(lines)}, in the diff ${source}:\n${fenced(quote, 'diff')}\n${text.trim()}`
  })
  return [`Please address my ${count(list.length, 'comment')} on the changes.`, ...parts].join('\n\n')
}
