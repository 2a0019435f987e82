import type { Agent } from '../../core/agent/agent.ts'
import { type Message, userMessage } from '../../core/llm/message.ts'

const PLUGIN = 'carry-on'
const NOTE = 'Your last turn was stopped before its end. Check how far it got, then carry on with the task.'

const isNote = ({ source }: Message): boolean => source.kind === 'plugin' && source.plugin === PLUGIN

/** Resumes unfinished work, and then whatever input is parked. It returns false if there is neither. */
export function carryOn(agent: Agent): boolean {
  const { session, inbox } = agent
  if (session.isUnfinished && !inbox.nextTurn.some(isNote)) {
    inbox.prepend('next-turn', userMessage(NOTE, { kind: 'plugin', plugin: PLUGIN }))
  }
  const hasWork = inbox.hasPending
  agent.wake()
  return hasWork || inbox.awaitsRelease
}
