import type { ReactNode } from 'react'
import { describeSpend } from '../../../src/protocol/display.ts'
import type { SubagentRun } from '../../../src/protocol/trajectory.ts'
import type { Source } from './source.ts'

interface Props {
  readonly source: Source
  readonly runs?: readonly SubagentRun[]
  readonly label?: string
}

/** What each subagent spent, with a link to its own trajectory. */
export function Subagents({ source, runs = [], label = 'Subagent' }: Props): ReactNode {
  return runs.map(({ id, title, spend }) => {
    const href = source.linkTo(id)
    return (
      <p key={id} className="tj-note tj-subagent">
        <b>{label}:</b> {href ? <a href={href}>{title || id}</a> : `${title} (not in this file)`}{' '}
        <span className="faint">{describeSpend(spend)}</span>
      </p>
    )
  })
}
