import { type KeyboardEvent, type ReactNode, useState } from 'react'
import type { SessionSummary } from '../../../src/protocol/http.ts'
import { excerptOf, searchPrompts } from '../../../src/protocol/prompt-search.ts'
import { api, clientOf } from '../common/api.ts'
import { Dialog, Problem } from '../common/dialog.tsx'
import { useResult } from '../common/loading.ts'
import type { Feed } from './feed.ts'

const SEARCHED_SESSIONS = 20
const SHOWN_PROMPTS = 50

interface Prompt {
  readonly prompt: string
}

interface Props<Choice> {
  readonly title: string
  /** Oldest first. It is undefined while they load. */
  readonly choices: readonly Choice[] | undefined
  readonly problem: string | undefined
  readonly onPick: (choice: Choice) => void
  readonly onClose: () => void
}

function PromptPicker<Choice extends Prompt>({ title, choices, problem, onPick, onClose }: Props<Choice>): ReactNode {
  const [query, setQuery] = useState('')
  const [index, setIndex] = useState(0)
  const matches = (choices ?? [])
    .flatMap((choice) => searchPrompts([choice.prompt], query).map((match) => ({ choice, match })))
    .slice(-SHOWN_PROMPTS)
    .reverse()

  function onKeyDown(event: KeyboardEvent): void {
    const selected = matches[index]
    if (event.key === 'ArrowDown' || (event.ctrlKey && event.key === 'r'))
      setIndex(Math.max(0, Math.min(index + 1, matches.length - 1)))
    else if (event.key === 'ArrowUp') setIndex(Math.max(0, index - 1))
    else if (event.key === 'Enter' && selected) onPick(selected.choice)
    else return
    event.preventDefault()
  }

  return (
    <Dialog title={title} onClose={onClose}>
      <div className="prompt-picker">
        <input
          aria-label="Words in the prompt"
          aria-activedescendant={matches[index] && `prompt-${index}`}
          placeholder="Type to search"
          value={query}
          onChange={({ target }) => (setQuery(target.value), setIndex(0))}
          onKeyDown={onKeyDown}
        />
        <ul className="offers" role="listbox" aria-label="Prompts">
          {matches.map(({ choice, match }, at) => {
            const [before, found, after] = excerptOf(match, 16)
            return (
              <li
                key={at}
                id={`prompt-${at}`}
                role="option"
                aria-selected={at === index}
                onClick={() => onPick(choice)}
                ref={(node) => void (at === index && node?.scrollIntoView({ block: 'nearest' }))}
              >
                {before}
                <mark>{found}</mark>
                {after.slice(0, 200)}
              </li>
            )
          })}
        </ul>
        {choices && matches.length === 0 && <p className="faint">No prompt was found.</p>}
        <Problem text={problem} />
      </div>
    </Dialog>
  )
}

/** The prompts that began the turns of the latest sessions, oldest first. A damaged session is left out. */
async function storedPrompts(): Promise<string[]> {
  const { sessions } = await api<{ sessions: SessionSummary[] }>('GET', '/sessions')
  const histories = await Promise.allSettled(
    sessions.slice(0, SEARCHED_SESSIONS).map(({ id }) => clientOf(id).history()),
  )
  return histories
    .flatMap((history) => (history.status === 'fulfilled' ? history.value.turns : []))
    .sort((a, b) => a.time - b.time)
    .flatMap(({ prompt }) => prompt || [])
}

interface SearchProps {
  /** The prompts on the page, oldest first. They rank ahead of the stored ones. */
  readonly shown: readonly string[]
  readonly onPick: (prompt: string) => void
  readonly onClose: () => void
}

export function PromptSearch({ shown, onPick, onClose }: SearchProps): ReactNode {
  const { value, error } = useResult(storedPrompts, [])
  const choices = searchPrompts([...(value ?? []), ...shown], '').reverse()
  return (
    <PromptPicker
      title="Search earlier prompts"
      choices={value || choices.length > 0 ? choices : undefined}
      problem={error?.message}
      onPick={({ prompt }) => onPick(prompt)}
      onClose={onClose}
    />
  )
}

interface TurnProps {
  readonly feed: Feed
  readonly onPick: (turn: number) => void
  readonly onClose: () => void
}

export function TurnPicker({ feed, onPick, onClose }: TurnProps): ReactNode {
  const { value, error } = useResult(() => feed.client.history(), [feed.lastChangeSeq])
  return (
    <PromptPicker
      title="Edit an earlier prompt"
      choices={value?.turns.filter(({ isLive, prompt }) => isLive && prompt !== '')}
      problem={error?.message}
      onPick={({ turn }) => onPick(turn)}
      onClose={onClose}
    />
  )
}
