import { type ReactNode, useState } from 'react'
import type { Preview } from '../../../src/front/preview.ts'
import type { Answer, Ask } from '../../../src/server/api.ts'
import { api } from '../api.ts'
import { Problem } from '../shell/dialog.tsx'
import { useAction } from '../shell/loading.ts'
import { Code } from '../text/code.tsx'
import { Diff } from '../text/diff.tsx'
import { Markdown } from '../text/markdown.tsx'
import { visible } from '../text/visible.ts'

function Subject({ preview }: { readonly preview: Preview }): ReactNode {
  if (preview.kind === 'plan') return <Markdown text={preview.plan} />
  if (preview.kind === 'change') return <Diff title={preview.path} diff={preview.diff} />
  return preview.kind === 'command' ? (
    <Code language="bash" text={visible(preview.command)} />
  ) : (
    <Code language="json" text={visible(preview.json)} />
  )
}

const sentence = (text: string): string => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`

/** An approval, a plan or a question. The server holds it, so it is still there after a reload. */
export function AskCard({ session, ask }: { readonly session: string; readonly ask: Ask }): ReactNode {
  const { run, isBusy, problem } = useAction()
  const [words, setWords] = useState('')
  const answer = (given: Answer): void => void run(() => api('POST', `/sessions/${session}/asks/${ask.id}`, given))
  const button = (label: string, given: Answer, className?: string, title?: string): ReactNode => (
    <button key={label} type="button" {...{ className, title }} disabled={isBusy} onClick={() => answer(given)}>
      {label}
    </button>
  )
  const whose = ask.sessionId === session ? '' : `Subagent ${ask.sessionId}: `
  const field = (label: string): ReactNode => (
    <input aria-label={label} placeholder={label} value={words} onChange={({ target }) => setWords(target.value)} />
  )

  if (ask.kind === 'question') {
    return (
      <section className="ask" aria-label="Question">
        <h2>
          {whose}
          {ask.question.question}
        </h2>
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
  const rules = request.rules.join(', ')
  return (
    <section className="ask" aria-label={isPlan ? 'Plan' : 'Approval'}>
      <h2>
        {whose}
        {isPlan ? 'Carry out this plan?' : sentence(request.reason)}
      </h2>
      <div className="subject" tabIndex={0}>
        <Subject preview={preview} />
      </div>
      <form action={() => answer({ approval: { kind: 'no', reason: words || undefined } })}>
        {button(isPlan ? 'Carry it out' : 'Allow once', { approval: { kind: 'once' } }, 'primary')}
        {rules && button('For this session', { approval: { kind: 'session' } }, undefined, rules)}
        {rules && button('Always here', { approval: { kind: 'always' } }, undefined, rules)}
        {field(isPlan ? 'What to change' : 'Why not')}
        <button disabled={isBusy}>{isPlan ? 'Send it back' : 'Refuse'}</button>
      </form>
      <Problem text={problem} />
    </section>
  )
}
