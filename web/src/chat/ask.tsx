import { type ReactNode, useEffect, useRef, useState } from 'react'
import {
  type ApprovalAction,
  approvalFor,
  isAboutHost,
  labelOfPattern,
  offeredRules,
  offersRegistries,
  sentence,
  splitRule,
  withPattern,
} from '../../../src/protocol/approvals.ts'
import type { AskAnswer, OpenAsk, Preview } from '../../../src/protocol/client.ts'
import { Problem } from '../common/dialog.tsx'
import { useAction } from '../common/loading.ts'
import { DOUBLE_CLICK_MS } from '../common/repeats.ts'
import { Code } from '../text/code.tsx'
import { Diff, Diffs } from '../text/diff.tsx'
import { Markdown } from '../text/markdown.tsx'
import { visible } from '../text/visible.ts'
import type { Feed } from './feed.ts'

function Subject({ preview }: { readonly preview: Preview }): ReactNode {
  if (preview.kind === 'plan') return <Markdown text={preview.plan} />
  if (preview.kind === 'change') return <Diff path={preview.path} title={preview.path} diff={preview.diff} />
  if (preview.kind === 'changes') return <Diffs files={preview.changes} />
  return preview.kind === 'command' ? (
    <Code language="bash" text={visible(preview.command)} />
  ) : (
    <Code language="json" text={visible(preview.json)} />
  )
}

/** The rules that a lasting yes grants. The person can edit the pattern of each. */
function Rules({
  rules,
  onChange,
}: {
  readonly rules: readonly string[]
  readonly onChange: (rules: string[]) => void
}): ReactNode {
  return rules.map((rule, index) => {
    const pattern = splitRule(rule)?.pattern
    // A field would show neither a line break nor a character that hides or reorders text.
    return pattern === undefined || visible(pattern) !== pattern ? (
      <p key={index}>
        <span className="faint">Allow</span> <code>{visible(rule)}</code>
      </p>
    ) : (
      <label key={index}>
        <span className="faint">{labelOfPattern(rule)}</span>
        <input
          spellCheck={false}
          autoCapitalize="off"
          value={pattern}
          onChange={({ target }) => onChange(rules.with(index, withPattern(rule, visible(target.value))))}
        />
      </label>
    )
  })
}

interface Props {
  readonly feed: Feed
  readonly ask: OpenAsk
  /** The card is about to go, and the focus with it. */
  readonly onAnswer: () => void
}

/** An approval, a plan or a question. It waits in the session's holder, so a reload doesn't lose it. */
function AskCard({ feed, ask, onAnswer }: Props): ReactNode {
  const { run, isBusy, problem } = useAction(feed.isConnected)
  const [words, setWords] = useState('')
  const [edited, setEdited] = useState<readonly string[]>()
  const lasting = useRef<HTMLDivElement>(null)
  const answer = (given: AskAnswer): void => {
    onAnswer()
    void run(() => feed.client.answer(ask.id, given)).then(
      (isTaken) => isTaken || lasting.current?.querySelector('input')?.focus(),
    )
  }
  const button = (label: string, given: AskAnswer, className?: string): ReactNode => (
    <button key={label} type="button" className={className} disabled={isBusy} onClick={() => answer(given)}>
      {label}
    </button>
  )
  const whose = ask.sessionId !== feed.id && <small className="faint">Subagent: {ask.subagent ?? ask.sessionId}</small>
  const field = (label: string): ReactNode => (
    <input aria-label={label} placeholder={label} value={words} onChange={({ target }) => setWords(target.value)} />
  )

  if (ask.kind === 'question') {
    return (
      <section className="ask" aria-label="Question">
        {whose}
        <div className="question">
          <Markdown text={ask.question.question} />
        </div>
        <form action={() => answer({ text: words })}>
          {ask.question.options?.map((text) => button(text, { text }))}
          {field('Your own answer')}
          <button className="primary" disabled={isBusy}>
            Answer
          </button>
        </form>
        <Problem text={problem} />
      </section>
    )
  }
  const { request, preview } = ask
  const isPlan = request.kind === 'plan'
  const rules = edited ?? offeredRules(request)
  const choose = (action: Exclude<ApprovalAction, 'edit'>): AskAnswer => ({
    approval: approvalFor(request, action, { rules, remark: words }),
  })
  return (
    <section className="ask" aria-label={isPlan ? 'Plan' : 'Approval'}>
      <h2>
        {whose}
        {isAboutHost(request) && <small className="faint">This command waits to connect</small>}
        {isPlan ? 'Carry out this plan?' : sentence(visible(request.reason))}
      </h2>
      <div className="subject" tabIndex={0}>
        <Subject preview={preview} />
      </div>
      <form action={() => answer(choose('no'))}>
        {button(isPlan ? 'Carry it out' : 'Allow once', choose('once'), 'primary')}
        {offersRegistries(request) && button('Allow all registries here', choose('registries'))}
        {field(isPlan ? 'A remark, or what to change' : 'A remark, or why not')}
        <button disabled={isBusy}>{isPlan ? 'Send it back' : 'Refuse'}</button>
      </form>
      <Problem text={problem && visible(problem)} />
      {rules.length > 0 && (
        <div className="lasting" ref={lasting}>
          <div className="rules">
            <Rules rules={rules} onChange={setEdited} />
          </div>
          {button('For this session', choose('session'))}
          {button('Always here', choose('project'))}
          {button('Everywhere', choose('everywhere'))}
        </div>
      )}
    </section>
  )
}

/**
 * The cards that wait for an answer. When one goes, another takes its place under the pointer, so for a moment after
 * each change the buttons take no clicks. That covers a card that another tab has answered, too.
 */
export function AskCards({ feed, onAnswer }: Omit<Props, 'ask'>): ReactNode {
  const ids = feed.asks.map(({ id }) => id).join()
  const [settledIds, setSettledIds] = useState('')
  useEffect(() => {
    const timer = setTimeout(() => setSettledIds(ids), DOUBLE_CLICK_MS)
    return () => clearTimeout(timer)
  }, [ids])
  return (
    <div className={ids === settledIds ? 'asks' : 'asks settling'}>
      {feed.asks.map((ask) => (
        <AskCard key={ask.id} {...{ feed, ask, onAnswer }} />
      ))}
    </div>
  )
}
