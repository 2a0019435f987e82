import { relative } from 'node:path'
import {
  ALLOW_REGISTRIES,
  allowFor,
  describeRules,
  isAboutHost,
  labelOfPattern,
  offeredRules,
  offersRegistries,
  REGISTRIES,
  type Scope,
  sentence,
  splitRule,
  withPattern,
} from '../../protocol/approvals.ts'
import type { AskAnswer, OpenAsk } from '../../protocol/client.ts'
import { withHeader } from '../../protocol/transcript/file-diffs.ts'
import type { Item } from '../../protocol/transcript/reducer.ts'
import { subjectOf } from '../../protocol/transcript/subject.ts'
import { oneLine } from '../../util/text.ts'
import { askLine, type Choice, choose, type PanelOptions } from './panels.ts'
import type { Screen } from './screen.ts'

type ApprovalAsk = Extract<OpenAsk, { kind: 'approval' }>
type Action = 'once' | Scope | 'registries' | 'edit' | 'no'

export const askerOf = ({ subagent }: OpenAsk): string =>
  subagent === undefined ? '' : `The subagent for "${oneLine(subagent, 40)}" asks. `

/** One approval on the screen. It keeps the person's edit of the offered rules until the holder has accepted it. */
export class ApprovalPanel {
  /** Why the last answer's rules were refused. */
  problem: string | undefined
  private readonly screen: Screen
  private readonly ask: ApprovalAsk
  private rules: readonly string[]

  constructor(screen: Screen, ask: ApprovalAsk) {
    this.screen = screen
    this.ask = ask
    this.rules = offeredRules(ask.request)
  }

  /** What is to be approved, in full. */
  preview(cwd: string): Item[] {
    const { preview } = this.ask
    if (preview.kind === 'plan') return [{ kind: 'remark', text: preview.plan, format: 'markdown' }]
    if (preview.kind === 'command') return [{ kind: 'remark', text: preview.command.replaceAll(/^/gm, '$ ') }]
    if (preview.kind === 'arguments') return [{ kind: 'remark', text: preview.json }]
    return (preview.kind === 'change' ? [preview] : preview.changes).map((change) => ({
      kind: 'remark',
      text: withHeader({ ...change, path: relative(cwd, change.path) }),
      format: 'diff',
    }))
  }

  /** It gives undefined on Esc. */
  async open({ signal, answeredAt }: PanelOptions): Promise<AskAnswer | undefined> {
    const { screen } = this
    for (let initial: Action | undefined; ;) {
      const { problem } = this
      const notes = {
        text: this.rules.length > 0 ? `A lasting yes allows ${describeRules(this.rules)}` : undefined,
        problem,
      }
      const action = await choose(screen, this.title, this.choices, { signal, answeredAt, notes, initial })
      if (action === undefined) return undefined
      if (action === 'once') return { approval: { kind: 'once' } }
      if (action === 'registries') return { approval: ALLOW_REGISTRIES }
      if (action === 'edit') {
        // Whoever has edited a rule means to keep it, so one more Enter does that.
        initial = (await this.edit(signal)) ? 'project' : undefined
      } else if (action === 'no') {
        const reason = await askLine(screen, 'What should it do instead? You can leave this empty.', { signal })
        if (reason !== undefined) return { approval: { kind: 'no', reason } }
      } else return { approval: allowFor(action, this.rules === this.ask.request.rules ? undefined : this.rules) }
    }
  }

  private get title(): string {
    const { ask } = this
    const { kind, reason, command } = ask.request
    if (kind === 'plan') return 'Carry out this plan?'
    const subject = oneLine(command ?? subjectOf(ask.tool, ask.arguments), 70)
    const call = isAboutHost(ask.request) ? `${subject}  waits to connect` : `${ask.tool} ${subject}`
    return `${call}\n${askerOf(ask)}${sentence(reason)}`
  }

  private get choices(): Choice<Action>[] {
    const { request } = this.ask
    if (request.kind === 'plan')
      return [
        { key: 'y', label: 'Yes, carry it out', value: 'once' },
        { key: 'n', label: 'No, and say what to change', value: 'no' },
      ]
    const registries: Choice<Action> = {
      key: 'r',
      label: 'Yes, to all package registries',
      value: 'registries',
      detail: `${REGISTRIES}, always in this folder`,
    }
    const lasting: Choice<Action>[] = [
      { key: 's', label: 'Yes, for this session', value: 'session', needsEnter: true },
      { key: 'a', label: 'Yes, always in this folder', value: 'project', needsEnter: true },
      { key: 'g', label: 'Yes, always and everywhere', value: 'everywhere', needsEnter: true },
    ]
    const edit: Choice<Action> = { key: 'e', label: 'Edit what a lasting yes allows', value: 'edit' }
    return [
      { key: 'y', label: 'Yes, once', value: 'once' },
      ...(offersRegistries(request) ? [registries] : []),
      ...(this.rules.length > 0 ? lasting : []),
      ...(this.rules.some(splitRule) ? [edit] : []),
      { key: 'n', label: 'No, and say why', value: 'no' },
    ]
  }

  /** Goes through the rules, one line each. Esc leaves all as they were, and gives false. */
  private async edit(signal: AbortSignal | undefined): Promise<boolean> {
    const edited: string[] = []
    for (const rule of this.rules) {
      const pattern = splitRule(rule)?.pattern
      const initial = pattern ?? ''
      const typed =
        pattern === undefined ? initial : await askLine(this.screen, labelOfPattern(rule), { initial, signal })
      if (typed === undefined) return false
      edited.push(typed === initial ? rule : withPattern(rule, typed))
    }
    this.rules = edited
    this.problem = undefined
    return true
  }
}
