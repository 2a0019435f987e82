import { visibleWidth } from '@earendil-works/pi-tui/dist/utils.js'
import { modelName } from '../../protocol/display.ts'
import { linksOf } from '../../protocol/ports.ts'
import { dollars, figure, oneLine } from '../../util/text.ts'
import { renderTodo } from './items.ts'
import type { SessionMirror } from './session-mirror.ts'
import { bold, cyan, dim, fit, magenta, red, safe, underline } from './style.ts'

const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏'
export const TICK_MS = 100
const LONG_WAIT_SECONDS = 15
const MAX_TODO_SHOWN = 6

const percent = (part: number, whole: number): string => `${Math.round((part / whole) * 100)}%`

export function statusLine({ state, transcript }: SessionMirror, hint: string, width: number): string {
  const { spend, contextTokens, retry } = transcript
  const { model, mode, contextWindow: window, holder } = state
  const parts = [
    retry && red(`retry in ${Math.max(0, Math.ceil((retry.at - Date.now()) / 1000))}s`),
    model && dim(safe([modelName(model), model.reasoningEffort].filter(Boolean).join(' '))),
    { plan: magenta, ask: cyan, workspace: dim, full: red }[mode](mode),
    contextTokens > 0 && dim(window ? `context ${percent(contextTokens, window)}` : `context ${figure(contextTokens)}`),
    spend &&
      dim(
        spend.unpriced === spend.requests ? 'cost unknown' : `${dollars(spend.cost)}${spend.unpriced > 0 ? '+' : ''}`,
      ),
    spend && spend.promptTokens > 0 && dim(`cache ${percent(spend.cacheReadTokens, spend.promptTokens)}`),
    holder === 'elsewhere' && cyan('attached'),
  ]
  const left = `  ${parts.filter(Boolean).join(dim(' · '))}`
  const gap = width - visibleWidth(left) - visibleWidth(hint) - 1
  return gap >= 2 ? left + ' '.repeat(gap) + dim(hint) : fit(left, width)
}

export interface Work {
  /** Undefined if the agent is idle. */
  readonly activity: string | undefined
  readonly since: number
  /** The latest call of each subagent, by the subagent's id. */
  readonly latestCalls: ReadonlyMap<string, string>
}

/** What is going on: the open items of the to-do list, subagents, jobs, and the agent itself. */
export function workLines(
  { state, transcript }: SessionMirror,
  { activity, since, latestCalls }: Work,
  width: number,
): string[] {
  const { todo, children } = transcript
  const { jobs, stallSeconds, holder } = state
  const spinner = cyan(SPINNER[Math.floor(Date.now() / TICK_MS) % SPINNER.length] ?? '')
  const row = (name: string, title: string, rest: string): string =>
    fit(`${spinner} ${bold(safe(name))} ${title}  ${rest}`, width)
  const others = [
    ...children
      .filter(({ status }) => status === 'running' && holder !== 'nobody')
      .map(({ id, kind, title }) =>
        row(kind, fit(safe(oneLine(title, 60)), 60), dim(safe(oneLine(latestCalls.get(id) ?? '', width)))),
      ),
    ...jobs.map((job) => {
      // On a narrow screen the command gives way, since half an address is of no use.
      const links = linksOf(job)
      const room = Math.max(8, Math.min(60, width - links.join('  ').length - 12))
      return row(
        `job ${job.id}`,
        fit(safe(oneLine(job.command, room)), room),
        links.map((url) => cyan(underline(url))).join('  '),
      )
    }),
  ]
  if (activity === undefined) return others

  const seconds = Math.floor((Date.now() - since) / 1000)
  const limit =
    activity === 'waiting' && stallSeconds && seconds >= LONG_WAIT_SECONDS && !transcript.retry
      ? ` of at most ${stallSeconds}s`
      : ''
  const keys = state.status === 'running' ? 'esc stops · enter steers · tab queues' : 'esc stops · enter queues'
  const own = `${spinner} ${activity} ${dim(`${seconds}s${limit} · ${keys}`)}`
  return [
    ...others,
    fit(own, width),
    ...renderTodo(todo.filter((line) => !line.startsWith('[x]')).slice(0, MAX_TODO_SHOWN), width),
  ]
}
