import { type ReactNode, useState } from 'react'
import { count } from '../../../src/kernel/text.ts'
import { visible } from './visible.ts'

const LINES_AT_FIRST = 400

interface Line {
  readonly kind: 'added' | 'removed' | 'same' | 'gap'
  readonly number?: number
  readonly text: string
}

/** Each line with its number: in the new file, or in the old one if it was removed. */
function linesOf(diff: string): Line[] {
  let [before, after] = [1, 1]
  return diff
    .replace(/\n$/, '')
    .split('\n')
    .flatMap((line, index): Line | Line[] => {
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

export function statOf(diff: string): ReactNode {
  const amount = (sign: RegExp): number => diff.match(sign)?.length ?? 0
  return (
    <>
      <span className="good">+{amount(/^\+/gm)}</span> <span className="bad">−{amount(/^-/gm)}</span>
    </>
  )
}

/** `diff` is hunks, with no header. */
export function Diff({ diff, title }: { readonly diff: string; readonly title?: string }): ReactNode {
  const [isWhole, setWhole] = useState(false)
  const lines = linesOf(visible(diff))
  return (
    <div className="diff">
      {title && (
        <header>
          <code>{visible(title)}</code> <span>{statOf(diff)}</span>
        </header>
      )}
      {lines.slice(0, isWhole ? undefined : LINES_AT_FIRST).map(({ kind, number, text }, index) => (
        <div key={index} className={kind} data-number={number}>
          <code>{text}</code>
        </div>
      ))}
      {!isWhole && lines.length > LINES_AT_FIRST && (
        <button className="quiet" onClick={() => setWhole(true)}>
          Show {count(lines.length - LINES_AT_FIRST, 'more line')}
        </button>
      )}
    </div>
  )
}

/** What `git diff` prints, file by file. */
export function Patch({ patch }: { readonly patch: string }): ReactNode {
  return patch
    .split(/^diff --git /m)
    .slice(1)
    .map((part) => {
      const start = part.search(/^@@ /m)
      const [heading = '', ...details] = part.slice(0, start < 0 ? undefined : start).split('\n')
      const path = / "?b\/(.*?)"?$/.exec(heading)?.[1] ?? heading
      const note = details
        .filter((line) => /^(new file|deleted file|rename from|Binary|new mode)/.test(line))
        .map((line) => line.replace(/^(\w+ file) mode.*/, '$1'))
      return <Diff key={heading} title={[path, ...note].join(' · ')} diff={start < 0 ? '' : part.slice(start)} />
    })
}
