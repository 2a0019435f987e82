import { type ReactNode, useState } from 'react'
import { count } from '../../../src/protocol/display.ts'
import { caveatsOf, fixCommand, headingOf, placeOf, type Review } from '../../../src/protocol/transcript/review.ts'
import { clientOf } from '../common/api.ts'
import { Problem } from '../common/dialog.tsx'
import { useAction } from '../common/loading.ts'
import { linkTo, useRoute } from '../common/route.ts'
import { Highlighted } from '../text/highlighted.tsx'
import { Markdown } from '../text/markdown.tsx'
import { visible } from '../text/visible.ts'
import { assertNothingParked } from './parked.ts'

/** A review in the chat, with the means to hand some or all of its findings to the agent. */
export function Findings({ review }: { readonly review: Review }): ReactNode {
  const { id = '' } = useRoute()
  const { findings, summary } = review
  const [chosen, setChosen] = useState<readonly number[]>(() => findings.map(({ number }) => number))
  const { run, isBusy, problem } = useAction()
  const toggle = (number: number): void =>
    setChosen(chosen.includes(number) ? chosen.filter((other) => other !== number) : [...chosen, number])

  async function fix(): Promise<void> {
    const client = clientOf(id)
    await assertNothingParked(client)
    await client.runCommand(fixCommand(review, chosen))
    setChosen([])
  }

  return (
    <section className="findings" aria-label="Review">
      <h3>{visible(headingOf(review))}</h3>
      {summary && <Markdown text={summary} />}
      <ol>
        {findings.map((finding) => (
          <li key={finding.number}>
            <label>
              <input
                type="checkbox"
                checked={chosen.includes(finding.number)}
                onChange={() => toggle(finding.number)}
              />
              <span>
                {finding.number}. <span className={`severity ${finding.severity}`}>{finding.severity}</span>{' '}
                <b>{visible(finding.title)}</b>
              </span>
            </label>
            <code className="faint">{visible(placeOf(finding))}</code>
            {finding.code && (
              <pre>
                <Highlighted text={visible(finding.code)} language={finding.file.split(/[./]/).at(-1)} />
              </pre>
            )}
            <Markdown text={finding.explanation} />
          </li>
        ))}
      </ol>
      {caveatsOf(review).map((text) => (
        <p key={text} className="caveat">
          {visible(text)}
        </p>
      ))}
      <footer>
        {review.id && <a href={linkTo(review.id)}>See what the reviewer read</a>}
        {findings.length > 0 && (
          <button className="primary" disabled={isBusy || chosen.length === 0} onClick={() => void run(fix)}>
            Fix {chosen.length > 0 ? count(chosen.length, 'finding') : 'findings'}
          </button>
        )}
      </footer>
      <Problem text={problem} />
    </section>
  )
}
