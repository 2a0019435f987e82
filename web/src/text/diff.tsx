import { type ComponentType, Fragment, type ReactNode, useMemo, useState } from 'react'
import { count } from '../../../src/protocol/display.ts'
import { filesOfPatch, type PatchedFile, showPath } from '../../../src/protocol/patch.ts'
import { type FileDiff, titleOfDiff } from '../../../src/protocol/transcript/file-diffs.ts'
import { Highlighted } from './highlighted.tsx'
import { visible } from './visible.ts'

const LINES_AT_FIRST = 400
const FILES_AT_FIRST = 50

export interface DiffLine {
  readonly kind: 'added' | 'removed' | 'same' | 'gap'
  readonly number?: number
  readonly text: string
}

/** Each line with its number: in the new file, or in the old one if it was removed. */
export function linesOf(diff: string): DiffLine[] {
  if (diff === '') return []
  let [before, after] = [1, 1]
  return diff
    .replace(/\n$/, '')
    .split('\n')
    .flatMap((line, index): DiffLine | DiffLine[] => {
      const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line)
      if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])]
      if (line.startsWith('\\') || (hunk && index === 0)) return []
      if (!/^[-+ ]/.test(line)) return { kind: 'gap', text: hunk ? '⋯' : line }
      const text = line.slice(1)
      if (line.startsWith('-')) return { kind: 'removed', number: before++, text }
      if (line.startsWith(' ')) before++
      return { kind: line.startsWith('+') ? 'added' : 'same', number: after++, text }
    })
}

/** Where a line differs from the one that it replaces, or that replaces it, if there is just one. */
function changeIn(lines: readonly DiffLine[], index: number): { from: number; to: number } | undefined {
  const first = lines[index]?.kind === 'added' ? index - 1 : index
  const [above, removed, added, below] = [-1, 0, 1, 2].map((step) => lines[first + step])
  if (removed?.kind !== 'removed' || added?.kind !== 'added' || above?.kind === 'removed' || below?.kind === 'added')
    return undefined
  const wordsOf = ({ text }: DiffLine): string[] => text.match(/\w+|[^]/gu) ?? []
  const [own, other] = index === first ? [wordsOf(removed), wordsOf(added)] : [wordsOf(added), wordsOf(removed)]
  const most = Math.min(own.length, other.length)
  let [head, tail] = [0, 0]
  while (head < most && own[head] === other[head]) head++
  while (head + tail < most && own.at(-1 - tail) === other.at(-1 - tail)) tail++
  const lengthOf = (words: number): number => own.slice(0, words).join('').length
  return head + tail > 0 ? { from: lengthOf(head), to: lengthOf(own.length - tail) } : undefined
}

export function statOf(diff: string): ReactNode {
  const amount = (sign: RegExp): number => diff.match(sign)?.length ?? 0
  return (
    <>
      <span className="good">+{amount(/^\+/gm)}</span> <span className="bad">−{amount(/^-/gm)}</span>
    </>
  )
}

/** What is added to one line of a diff. */
export interface Annotation {
  /** It lies over the line's number. */
  readonly control?: ReactNode
  readonly below?: ReactNode
  readonly isMarked?: boolean
}

export interface DiffProps {
  /** Hunks, with no header. */
  readonly diff: string
  /** Its extension decides the language to highlight. */
  readonly path: string
  readonly title?: string
  /** Controls to show beside the title. */
  readonly actions?: ReactNode
  /** It is given the index of a line among those of `linesOf`. */
  readonly annotate?: (index: number) => Annotation
}

export function Diff({ diff, path, title, actions, annotate }: DiffProps): ReactNode {
  const [isWhole, setWhole] = useState(false)
  const lines = linesOf(visible(diff))
  return (
    <div className="diff">
      {title && (
        <header>
          <code>{visible(title)}</code>{' '}
          <span>
            {statOf(diff)} {actions}
          </span>
        </header>
      )}
      {lines.slice(0, isWhole ? undefined : LINES_AT_FIRST).map(({ kind, number, text }, index) => {
        const { control, below, isMarked } = annotate?.(index) ?? {}
        return (
          <Fragment key={index}>
            <div className={kind} data-number={number} data-marked={isMarked || undefined}>
              {control}
              <Highlighted
                text={text}
                language={kind === 'gap' ? undefined : path.split(/[./]/).at(-1)}
                {...changeIn(lines, index)}
              />
            </div>
            {below}
          </Fragment>
        )
      })}
      {!isWhole && lines.length > LINES_AT_FIRST && (
        <button className="quiet" onClick={() => setWhole(true)}>
          Show {count(lines.length - LINES_AT_FIRST, 'more line')}
        </button>
      )}
    </div>
  )
}

export function Diffs({ files }: { readonly files: readonly FileDiff[] }): ReactNode {
  return files.map((file, index) => <Diff key={index} path={file.path} title={titleOfDiff(file)} diff={file.diff} />)
}

export interface PatchProps {
  readonly patch: string
  /** Controls for the heading of each file. */
  readonly actions?: (file: PatchedFile) => ReactNode
  /** Draws each file. */
  readonly File?: ComponentType<DiffProps>
}

/** What `git diff` prints, file by file. */
export function Patch({ patch, actions, File = Diff }: PatchProps): ReactNode {
  const [limit, setLimit] = useState(FILES_AT_FIRST)
  const files = useMemo(() => filesOfPatch(patch), [patch])
  return (
    <>
      {files.slice(0, limit).map((file, index) => {
        const { path, oldPath, notes, diff } = file
        const title = [path, ...(oldPath === undefined ? [] : [`renamed from ${oldPath}`]), ...notes].map(showPath)
        return <File key={`${index} ${path}`} {...{ path, diff }} title={title.join(' · ')} actions={actions?.(file)} />
      })}
      {files.length > limit && (
        <button className="quiet" onClick={() => setLimit(limit * 4)}>
          Show more of the {files.length} files
        </button>
      )}
    </>
  )
}
