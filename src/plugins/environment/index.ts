import type { Context } from '@deepseek-ai/cordis'
import type { Agent } from '../../agent/agent.ts'
import { rootOf } from '../../agent/family.ts'
import { formatDay } from '../../kernel/text.ts'
import { describeHead, headFileOf } from './git.ts'
import { describePane } from './tmux.ts'

const PLUGIN = 'environment'
const WEEKDAYS = ['Sun', 'Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat']

/** Local, and without `Intl`, which takes milliseconds to start. */
function describeDate(now: Date): string {
  return `Date: ${WEEKDAYS[now.getDay()]} ${formatDay(now)}`
}

function oncePerTurn<Value>(find: (cwd: string, last?: Value) => Value): (agent: Agent) => Value {
  const known = new WeakMap<Agent, { readonly turn: number; readonly value: Value }>()
  return (agent) => {
    const { cwd, lastTurn: turn } = agent.session
    const last = known.get(agent)
    if (last?.turn === turn) return last.value
    const value = find(cwd, last?.value)
    known.set(agent, { turn, value })
    return value
  }
}

/** The date, the git branch and the tmux pane, as runtime context. A step costs one look at git's `HEAD`. */
export const environment = {
  name: PLUGIN,
  inject: ['systemPrompt'],
  apply(ctx: Context): void {
    const headFile = oncePerTurn(headFileOf)
    const pane = oncePerTurn(describePane)
    ctx.systemPrompt.context({
      name: PLUGIN,
      order: -50,
      text: (agent) =>
        [describeDate(new Date()), describeHead(headFile(agent)), pane(rootOf(agent))].filter(Boolean).join('\n'),
    })
  },
}
