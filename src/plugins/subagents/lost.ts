// Children that were stopped before they could report.
import { type Agent, type Message, userMessage } from '../../core/index.ts'
import { childrenOf, knownChildrenOf, nameOf, PLUGIN } from './records.ts'

/** Children don't outlive the process, so one that is still listed as running was lost in a crash. */
export function markLost({ session }: Agent): void {
  const children = childrenOf(session)
  if (!children.some(({ status }) => status === 'running')) return
  session.append('subagent/list', {
    children: children.map((child) =>
      child.status === 'running' ? { ...child, status: 'stopped', ...(!child.plugin && { isLost: true }) } : child,
    ),
  })
}

/** The model must not go on waiting for a report that will never come. */
export function reportLost({ session }: Agent): Message[] {
  const children = childrenOf(session)
  if (!children.some(({ isLost }) => isLost)) return []
  const lost = knownChildrenOf(session)
    .filter(({ isLost }) => isLost)
    .map(nameOf)
  session.append('subagent/list', { children: children.map(({ isLost: _isLost, ...child }) => child) })
  if (lost.length === 0) return []
  return [
    userMessage(`These subagents were stopped before they reported: ${lost.join(', ')}. A message makes one go on.`, {
      kind: 'plugin',
      plugin: PLUGIN,
    }),
  ]
}
