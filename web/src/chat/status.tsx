import { type ReactNode, useEffect, useState } from 'react'
import { describeCost, figure, oneLine } from '../../../src/protocol/display.ts'
import { linksOf } from '../../../src/protocol/ports.ts'
import { Problem } from '../common/dialog.tsx'
import { useAction } from '../common/loading.ts'
import { visible } from '../text/visible.ts'
import type { Feed } from './feed.ts'

const percent = (part: number, whole: number): string => `${Math.round((part / whole) * 100)}%`

export function Usage({ feed: { transcript, state } }: { readonly feed: Feed }): ReactNode {
  const { spend, contextTokens } = transcript
  const window = state?.contextWindow
  const parts = [
    contextTokens > 0 && `context ${window ? percent(contextTokens, window) : figure(contextTokens)}`,
    spend && spend.promptTokens > 0 && `cache ${percent(spend.cacheReadTokens, spend.promptTokens)}`,
    spend && describeCost(spend),
  ]
  return <span className="meter faint">{parts.filter(Boolean).join(' · ')}</span>
}

/** The jobs whose ports can be opened from this machine. */
export function JobLinks({ feed: { state } }: { readonly feed: Feed }): ReactNode {
  return state?.jobs
    .filter((job) => linksOf(job).length > 0)
    .map((job) => (
      <p key={job.id} className="activity job">
        Job {job.id} <code>{visible(oneLine(job.command, 200))}</code>
        {linksOf(job).map((url) => (
          <a key={url} href={url} target="_blank" rel="noreferrer">
            {url}
          </a>
        ))}
      </p>
    ))
}

function Countdown({ until }: { readonly until: number }): ReactNode {
  const [now, setNow] = useState(Date.now)
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 250)
    return () => clearInterval(timer)
  }, [])
  return `trying again in ${Math.max(0, Math.ceil((until - now) / 1000))} s`
}

function Doing({ feed: { transcript, isRunning, isAwaitingApproval } }: { readonly feed: Feed }): ReactNode {
  const { retry, activity } = transcript
  if (isRunning && isAwaitingApproval) return 'waiting for an approval'
  if (retry) return <Countdown until={retry.at} />
  if (isRunning) return activity ?? 'starting'
  return activity === 'compacting' ? activity : 'running a command'
}

/** What the agent is doing, or why it has stopped short. */
export function Activity({ feed }: { readonly feed: Feed }): ReactNode {
  const { state, isBusy, isTurnOpen, isConnected, hasHolderDied } = feed
  const { run, problem } = useAction(isBusy, isConnected)
  if (!state || !isConnected || state.asks.length > 0) return null
  if (isBusy) {
    return (
      <p className="activity running" role="status">
        <span className="mark" />
        <Doing feed={feed} />
        {state.holder === 'elsewhere' && ', in another process'}
      </p>
    )
  }
  // Only its parent can make a subagent go on.
  if (state.isLimited || feed.header?.spawnedBy) return null
  if (feed.isHeld)
    return (
      <p className="activity" role="status">
        The next turn waits while a message is edited.
      </p>
    )
  const isUnheld = state.holder === 'nobody'
  const leftOver =
    (isUnheld && isTurnOpen && 'Its process ended in the middle of this turn. Your next message takes it over.') ||
    (feed.waiting.length > 0 && 'These messages have not run.') ||
    (state.isUnfinished && 'The last turn did not finish.')
  if (leftOver) {
    return (
      <div className="activity" role="status">
        {leftOver} <button onClick={() => void run(() => feed.client.carryOn())}>Carry on</button>
        <Problem text={problem} />
      </div>
    )
  }
  return isUnheld && hasHolderDied ? (
    <p className="activity" role="status">
      The process that held this session died. Your next message takes it over.
    </p>
  ) : null
}
