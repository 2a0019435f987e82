import { memo, type ReactNode } from 'react'
import { type ChildRecord, oneLine } from '../../../src/protocol/display.ts'
import { CUT_LABELS } from '../../../src/protocol/transcript/call-state.ts'
import type { CallItem, Item } from '../../../src/protocol/transcript/reducer.ts'
import { Findings } from '../review/findings.tsx'
import { Markdown } from '../text/markdown.tsx'
import { CallCard } from './call.tsx'
import { PromptImages } from './images.tsx'
import { Summary } from './turn-summary.tsx'

function TodoList({ lines }: { readonly lines: readonly string[] }): ReactNode {
  const states: Record<string, string> = { '[x]': 'done', '[>]': 'doing' }
  return (
    <ul className="todo" aria-label="To-do list">
      {lines.map((line, index) => (
        <li key={index} className={states[line.slice(0, 3)]}>
          {line.slice(4)}
        </li>
      ))}
    </ul>
  )
}

function Folded({
  label,
  preview,
  text,
}: {
  readonly label: string
  readonly preview: string
  readonly text: string
}): ReactNode {
  return (
    <details className="folded">
      <summary>
        <span>{label}</span> {oneLine(preview, 160)}
      </summary>
      <p>{text}</p>
    </details>
  )
}

const Block = memo(function Block({ item }: { readonly item: Exclude<Item, CallItem> }): ReactNode {
  switch (item.kind) {
    case 'turn':
      return null
    case 'input':
      if (item.plugin) return <Folded label={`From ${item.plugin}`} preview="" text={item.text} />
      return (
        <div className="prompt">
          {item.images && <PromptImages item={item} />}
          {item.text}
        </div>
      )
    case 'reply': {
      const { reasoning, text, isOpen, cut } = item
      const isThinking = isOpen && text === ''
      return (
        <>
          {reasoning.trim() && (
            <Folded
              label={isThinking ? 'Thinking' : 'Thought'}
              preview={isThinking ? reasoning.slice(-120) : reasoning}
              text={reasoning}
            />
          )}
          {text &&
            (cut === 'discarded' ? (
              <Folded label="Discarded" preview={CUT_LABELS[cut]} text={text} />
            ) : (
              <Markdown text={text} />
            ))}
          {text && cut && cut !== 'discarded' && <p className="notice">{CUT_LABELS[cut]}</p>}
        </>
      )
    }
    case 'todo':
      if (item.lines.length === 0) return null
      return <TodoList lines={item.lines} />
    case 'notice':
      if (item.isResolved) return <p className="notice resolved">{item.text}</p>
      return <p className={item.isProblem ? 'notice bad' : 'notice'}>{item.text}</p>
    case 'summary':
      return <Summary summary={item.summary} />
    case 'remark':
      if (item.review) return <Findings review={item.review} />
      return <pre className="remark">{item.text}</pre>
  }
})

/** A result names its subagent. Until there is one, the start of the task does. */
function childOf({ name, subject, result }: CallItem, subagents: readonly ChildRecord[]): string | undefined {
  if (name !== 'agent') return undefined
  if (result) {
    const named = /^(?:Started |Error: )(sub-\w{12})|\[From (sub-\w{12})[^\n]*$/
      .exec(result.text)
      ?.slice(1)
      .find(Boolean)
    // In a fork, the result still names the original, and the fork has a copy of its own.
    return (named && subagents.find((child) => child.name === named)?.id) ?? named
  }
  return subagents.findLast(({ title, status }) => status === 'running' && title === oneLine(subject, 80))?.id
}

export function Items({
  items,
  subagents,
}: {
  readonly items: readonly Item[]
  readonly subagents: readonly ChildRecord[]
}): ReactNode {
  return items.map((item, index) => {
    if (item.kind !== 'call') return <Block key={index} item={item} />
    if (item.name === 'todo' && !item.result?.isError) return null
    const child = childOf(item, subagents)
    return (
      <CallCard
        key={index}
        call={item}
        child={child}
        isChildRunning={subagents.some(({ id, status }) => id === child && status === 'running')}
      />
    )
  })
}
