import type { ToolCallContent } from '@agentclientprotocol/sdk'
import type { ApprovalRequest } from '../../core/approval/service.ts'
import {
  allowFor,
  type ApprovalAction,
  type ApprovalChoice,
  approvalFor,
  choicesFor,
  isAboutHost,
  isRefusedEdit,
  labelOfPattern,
  offeredRules,
  SCOPES,
  splitRule,
  withPattern,
} from '../../protocol/approvals.ts'
import type { AskAnswer, OpenAsk, Preview } from '../../protocol/client.ts'
import { codeOf, messageOf } from '../../util/errors.ts'
import { fenced } from '../../protocol/transcript/fence.ts'
import { titleOfDiff } from '../../protocol/transcript/file-diffs.ts'
import { subjectOf } from '../../protocol/transcript/subject.ts'
import { cardOf } from './calls.ts'
import type { Field, Option } from './channel.ts'
import { prose } from './prose.ts'
import type { View } from './view.ts'

const SOMETHING_ELSE = 'other'

function contentOf(preview: Preview): ToolCallContent | ToolCallContent[] {
  if (preview.kind === 'changes') {
    return preview.changes.flatMap((change) =>
      [change.note ? prose(fenced(titleOfDiff(change))) : [], contentOf({ kind: 'change', ...change })].flat(),
    )
  }
  if (preview.kind === 'change')
    return { type: 'diff', path: preview.path, oldText: preview.before ?? null, newText: preview.after }
  if (preview.kind === 'plan') return prose(preview.plan)
  return prose(preview.kind === 'command' ? fenced(preview.command, 'sh') : fenced(preview.json, 'json'))
}

/** The ids that editors know. */
const idOf = (action: ApprovalAction): string => (action === 'project' ? 'always' : action)

/** An editor's shortcut takes the first option of a kind, so the narrowest comes first. */
const ORDER: readonly ApprovalAction[] = ['once', ...SCOPES, 'registries', 'edit', 'no']

function optionOf({ action, label }: ApprovalChoice, { kind }: ApprovalRequest): Option {
  const optionId = idOf(action)
  if (action === 'once') return { optionId, kind: 'allow_once', name: label }
  // The protocol's "no" carries no words.
  if (action === 'no')
    return { optionId, kind: 'reject_once', name: kind === 'plan' ? 'No, I will say what to change' : 'No' }
  const suffix = action === 'registries' ? ', always in this folder' : action === 'edit' ? '…' : ''
  return { optionId, kind: 'allow_always', name: label + suffix }
}

/** The rules that a lasting yes would grant, as the person has edited them, and why they were last refused. */
interface Offer {
  rules: readonly string[]
  problem?: string
}

function reasonOf({ kind, reason }: ApprovalRequest, { rules, problem }: Offer): ToolCallContent[] {
  const grant = rules.length > 0 ? `\nA lasting yes allows: ${rules.join(', ')}` : ''
  return kind === 'plan' ? [] : [prose(fenced(reason + grant + (problem ? `\nThat was refused: ${problem}` : '')))]
}

/** What `Asker` needs of the editor's session. */
interface Prompts {
  hasOpenPrompt(): boolean
  /** Stops the turn. */
  cancel(): void
}

type AskOf<Kind> = Extract<OpenAsk, { kind: Kind }>

/** Puts the approvals and questions of a session, and of its subagents, to the person in the editor. */
export class Asker {
  private readonly view: View
  private readonly prompts: Prompts
  /** A question that was shown as a message, and that the next prompt answers. */
  private shownQuestion: { readonly id: string; readonly closed: AbortSignal } | undefined

  constructor(view: View, prompts: Prompts) {
    this.view = view
    this.prompts = prompts
  }

  /** `closed` aborts if another client answers first, and the editor's request is then withdrawn. It never rejects. */
  async put(ask: OpenAsk, closed: AbortSignal): Promise<void> {
    const { view } = this
    const offer: Offer = { rules: ask.kind === 'approval' ? offeredRules(ask.request) : [] }
    for (;;) {
      const asking = ask.kind === 'approval' ? this.approve(ask, offer, closed) : this.answer(ask, closed)
      const answer = await asking.catch((error: unknown): AskAnswer | undefined => {
        view.say(`The editor could not ask you: ${messageOf(error)}`)
        // Another holder has its own people to ask.
        return view.state.holder === 'here' ? { nobody: true } : undefined
      })
      if (!answer || closed.aborted) return
      try {
        return await view.client.answer(ask.id, answer)
      } catch (error) {
        const cause = codeOf(error) === 'NO_SUCH_ASK' ? 'it was answered elsewhere first' : messageOf(error)
        if (!isRefusedEdit(error)) return view.say(`Your answer did not count: ${cause}.`)
        offer.problem = cause
      }
    }
  }

  /** Takes a prompt as the answer to a question that was shown as a message. It returns false if none is open. */
  async answerWith(text: string): Promise<boolean> {
    const question = this.shownQuestion
    this.shownQuestion = undefined
    if (!question || question.closed.aborted) return false
    try {
      await this.view.client.answer(question.id, { text })
      return true
    } catch (error) {
      if (codeOf(error) === 'NO_SUCH_ASK') return false
      throw error
    }
  }

  private async approve(ask: AskOf<'approval'>, offer: Offer, closed: AbortSignal): Promise<AskAnswer | undefined> {
    const { request, preview } = ask
    const hasForms = Boolean(this.view.channel.capabilities.elicitation?.form)
    const options = choicesFor(request, offer.rules)
      .filter(({ action }) => action !== 'edit' || hasForms)
      .toSorted((a, b) => ORDER.indexOf(a.action) - ORDER.indexOf(b.action))
      .map((choice) => optionOf(choice, request))
    const picked = await this.choose(ask, [contentOf(preview), ...reasonOf(request, offer)].flat(), options, closed)
    const action = ORDER.find((known) => idOf(known) === picked)
    // A job's question may have no turn to stop, and would stay open.
    if (action === undefined) return isAboutHost(request) ? { approval: { kind: 'no' } } : undefined
    if (action === 'edit') return (await this.edit(offer, closed)) ?? this.approve(ask, offer, closed)
    // The protocol's "no" carries no words, so what to change has to come in the next prompt.
    if (action === 'no' && request.kind === 'plan')
      return { approval: { kind: 'no', reason: 'their next message says what to change.' }, endsTurn: true }
    return { approval: approvalFor(request, action, offer) }
  }

  /** One form takes the patterns and the scope. It gives undefined if the person closes the form. */
  private async edit(offer: Offer, closed: AbortSignal): Promise<AskAnswer | undefined> {
    const patterns = offer.rules.flatMap((rule, index): [string, Field][] => {
      const pattern = splitRule(rule)?.pattern
      return pattern === undefined ? [] : [[`rule${index + 1}`, { title: labelOfPattern(rule), default: pattern }]]
    })
    const fields = { ...Object.fromEntries(patterns), scope: { title: 'For', enum: [...SCOPES], default: 'project' } }
    const given = await this.view.channel.askForm('What should a lasting yes allow?', fields, closed)
    const scope = SCOPES.find((known) => known === given?.scope)
    if (!given || !scope) return undefined
    offer.rules = offer.rules.map((rule, index) => {
      const pattern = given[`rule${index + 1}`]
      return typeof pattern === 'string' ? withPattern(rule, pattern.trim()) : rule
    })
    return { approval: allowFor(scope, offer.rules) }
  }

  private async answer(ask: AskOf<'question'>, closed: AbortSignal): Promise<AskAnswer | undefined> {
    const { view } = this
    const { question, options = [] } = ask.question
    if (options.length > 0) {
      const choices: Option[] = [
        ...options.map((name, index): Option => ({ optionId: String(index), kind: 'allow_once', name })),
        { optionId: SOMETHING_ELSE, kind: 'reject_once', name: 'Something else' },
      ]
      const picked = await this.choose(ask, [prose(question)], choices, closed)
      if (picked === undefined) return undefined
      if (picked !== SOMETHING_ELSE) return { text: options[Number(picked)] ?? '' }
    }
    view.flush()
    if (view.channel.capabilities.elicitation?.form) return { text: await view.channel.askText(question, closed) }
    if (!this.prompts.hasOpenPrompt()) {
      // The turn was started elsewhere, so the question stays open for every client.
      view.say(question)
      this.shownQuestion = { id: ask.id, closed }
      return undefined
    }
    // An editor may send no prompt until its last one is answered, so the turn must end. A subagent can't wait for that.
    if (ask.sessionId !== view.client.id) return { nobody: true }
    view.say(question)
    return { text: '[The user will answer in their next message.]', endsTurn: true }
  }

  /** If the person dismisses the request, the turn is stopped. */
  private async choose<Id extends string>(
    ask: OpenAsk,
    content: ToolCallContent[],
    options: readonly Option<Id>[],
    closed: AbortSignal,
  ): Promise<Id | undefined> {
    const { channel, feed, client, state } = this.view
    const { sessionId, callId, tool: name, arguments: raw } = ask
    this.view.flush()
    const known = sessionId === client.id ? feed.cardFor(callId) : undefined
    let picked: Id | undefined
    if (known) {
      picked = await channel.choose({ ...known, content }, options, closed)
      const isAllowed = options.some(({ optionId, kind }) => optionId === picked && kind !== 'reject_once')
      // After an answer from elsewhere the card must stop waiting too, unless the call has its result already.
      if (isAllowed || (closed.aborted && feed.cardFor(callId)))
        channel.send({ sessionUpdate: 'tool_call_update', toolCallId: known.toolCallId, status: 'in_progress' })
    } else {
      // A subagent's calls are not in the transcript, and the call that started a job has ended.
      const card = cardOf({ kind: 'call', callId, name, subject: subjectOf(name, raw), arguments: raw }, state.cwd)
      picked = await channel.chooseOnNewCard(
        { ...card, title: sessionId === client.id ? card.title : `${sessionId}: ${card.title}`, content },
        options,
        closed,
      )
    }
    if (picked === undefined && !closed.aborted) this.prompts.cancel()
    return picked
  }
}
