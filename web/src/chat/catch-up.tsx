import { type ReactNode, useEffect, useState } from 'react'
import type { SessionClient } from '../../../src/protocol/client.ts'
import { printable } from '../../../src/protocol/display.ts'
import { CatchUp } from '../../../src/protocol/transcript/catch-up.ts'
import type { SummaryLine } from '../../../src/protocol/transcript/summary-lines.ts'
import type { Feed } from './feed.ts'

/** It reads the log itself, since the page holds only the last steps. */
async function linesSince(client: SessionClient, seq: number): Promise<SummaryLine[]> {
  const catchUp = new CatchUp(seq)
  const subscription = await client.events(seq, (update) => update.kind === 'log' && catchUp.apply(update.event), {
    skipPastChunks: true,
  })
  subscription.close()
  return catchUp.lines()
}

/** What happened since this browser last showed the session. It stays until it is dismissed or a turn starts. */
export function CatchUpCard({ feed }: { readonly feed: Feed }): ReactNode {
  const [shown, setShown] = useState<{ readonly lines: readonly SummaryLine[]; readonly turn?: number }>()
  const isLoaded = feed.header !== undefined
  useEffect(() => {
    if (!isLoaded) return
    const key = `reins-seen-${feed.id}`
    const leave = (): void => localStorage.setItem(key, String(feed.transcript.nextSeq))
    function comeBack(): void {
      const seen = localStorage.getItem(key)
      if (seen === null) return
      // The page's banner tells of a server that can't be reached.
      Promise.all([linesSince(feed.client, Number(seen)), feed.client.history()]).then(
        // A glance at another tab, during which nothing happened, leaves the card as it is.
        ([lines, { turns }]) => lines.length > 0 && setShown({ lines, turn: turns.at(-1)?.turn }),
        () => {},
      )
    }
    const onChange = (): void => (document.hidden ? leave() : comeBack())
    if (!document.hidden) comeBack()
    document.addEventListener('visibilitychange', onChange)
    return () => {
      document.removeEventListener('visibilitychange', onChange)
      if (!document.hidden) leave()
    }
  }, [feed, isLoaded])
  if (!shown || (feed.latest['turn/start']?.turn ?? 0) > (shown.turn ?? 0)) return null
  return (
    <section className="turn-summary catch-up" aria-label="While you were away">
      <button className="quiet" aria-label="Dismiss" onClick={() => setShown(undefined)}>
        ✕
      </button>
      {shown.lines.map(({ text, isDetail, isWarning }, index) => (
        <p key={index} className={isWarning ? 'bad' : undefined}>
          {isDetail ? <code>{printable(text)}</code> : printable(text)}
        </p>
      ))}
    </section>
  )
}
