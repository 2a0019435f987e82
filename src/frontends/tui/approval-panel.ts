import { relative } from 'node:path'
import {
  type ApprovalAction,
  approvalFor,
  choicesFor,
  describeRules,
  isAboutHost,
  labelOfPattern,
  offeredRules,
  REGISTRIES,
  SCOPES,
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
type Action = ApprovalAction | 'remark'

const KEYS: Record<ApprovalAction, string> = {
  once: 'y',
  registries: 'r',
  session: 's',
  project: 'a',
  everywhere: 'g',
  edit: 'e',
  no: 'n',
}

export const askerOf = ({ subagent }: OpenAsk): string =>
  subagent === undefined ? '' : `The subagent for "${oneLine(subagent, 40)}" asks. `

/** One approval on the screen. It keeps the person's edit of the offered rules until the holder has accepted it. */
export class ApprovalPanel {
  /** Why the last answer's rules were refused. */
  problem: string | undefined
  private readonly screen: Screen
  private readonly ask: ApprovalAsk
  private rules: readonly string[]
  /** It goes to the model with whichever answer is given. */
  private remark = ''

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
      const { problem, rules, remark } = this
      const lines = [
        rules.length > 0 && `A lasting yes allows ${describeRules(rules)}`,
        remark && `Your remark: ${oneLine(remark, 200)}`,
      ]
      const notes = { text: lines.filter(Boolean).join('\n'), problem }
      const action = await choose(screen, this.title, this.choices, { signal, answeredAt, notes, initial })
      if (action === undefined) return undefined
      if (action === 'edit') {
        // Whoever has edited a rule means to keep it, so one more Enter does that.
        initial = (await this.edit(signal)) ? 'project' : undefined
      } else if (action === 'remark') {
        this.remark =
          (await askLine(screen, 'What should it know, along with your answer?', { signal, initial: remark })) ?? remark
        initial = undefined
      } else if (action === 'no') {
        const reason = await askLine(screen, 'What should it do instead? You can leave this empty.', {
          signal,
          initial: remark,
        })
        if (reason !== undefined) return { approval: approvalFor(this.ask.request, action, { remark: reason }) }
      } else return { approval: approvalFor(this.ask.request, action, { rules, remark }) }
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
    const choices = choicesFor(this.ask.request, this.rules).map(({ action, label }): Choice<Action> => ({
      key: KEYS[action],
      label,
      value: action,
      detail: action === 'registries' ? `${REGISTRIES}, always in this folder` : undefined,
      needsEnter: SCOPES.some((scope) => scope === action),
    }))
    return choices.toSpliced(-1, 0, { key: 'm', label: 'Add a remark to your answer', value: 'remark' })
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
