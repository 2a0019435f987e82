import type { ReactNode } from 'react'
import { settled } from '../../../src/protocol/transcript/reducer.ts'
import { linkTo } from '../common/route.ts'
import { useFeed } from './follow.ts'
import { Items } from './items.tsx'

/** A child's conversation, inside the card of the call that started it. */
export function Subagent({ id, isRunning }: { readonly id: string; readonly isRunning: boolean }): ReactNode {
  const { transcript, problem } = useFeed(id, isRunning)
  return (
    <div className="subagent" role="group" aria-label={`Subagent ${id}`}>
      <Items
        items={isRunning ? transcript.items : transcript.items.map(settled)}
        subagents={transcript.children.filter(({ status }) => isRunning || status !== 'running')}
      />
      <p className="faint">{problem ?? <a href={linkTo(id)}>Open {id}</a>}</p>
    </div>
  )
}
