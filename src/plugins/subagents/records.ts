import { type ChildRecord, defineState, type Session } from '../../core/index.ts'

export const PLUGIN = 'subagents'

/** The id that the model knows a child by. In a fork it is not the id of the child's session. */
export const nameOf = ({ id, name = id }: ChildRecord): string => name

export const childrenOf = (session: Session): readonly ChildRecord[] => session.latest('subagent/list')?.children ?? []

/** The names of the children that were set to work in turns that no rewind has taken back. */
export const startedChildren = defineState({
  name: 'started subagents',
  events: ['subagent/list'],
  initial: [] as readonly string[],
  followsRewind: true,
  reduce(names, { data: { children } }) {
    const changed = children.at(-1)
    if (changed?.status !== 'running' || changed.plugin || names.includes(nameOf(changed))) return names
    const listed = new Set(children.map(nameOf))
    return [...names.filter((name) => listed.has(name)), nameOf(changed)]
  },
})

/** The children that the conversation knows of. The log lists the others too, since an undo brings them back. */
export function knownChildrenOf(session: Session): ChildRecord[] {
  const names = new Set(session.state(startedChildren))
  return childrenOf(session).filter((child) => names.has(nameOf(child)))
}

export function describeChildren(session: Session): string {
  return (
    knownChildrenOf(session)
      .map((child) => `${nameOf(child)} (${child.kind}) is ${child.status}: ${child.title}`)
      .join('\n') || 'There are no subagents.'
  )
}
