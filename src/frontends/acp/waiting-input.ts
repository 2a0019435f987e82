// Input that a failure or a crash left in the inbox. It runs only once the person has said so.
import type { LiveState, SessionClient, WaitingMessage } from '../../protocol/client.ts'
import { fenced } from '../../protocol/transcript/fence.ts'
import { ReinsError } from '../../util/errors.ts'
import { count } from '../../util/text.ts'
import { prose } from './prose.ts'
import type { View } from './view.ts'

const waitingIn = ({ inbox }: LiveState): WaitingMessage[] => inbox.filter(({ isFromPerson }) => isFromPerson)

/** Input that is held for an edit is not parked: it runs by itself afterwards. */
const isParked = (state: LiveState): boolean =>
  !state.isBusy && waitingIn(state).length > 0 && !state.inbox.some(({ isHeld }) => isHeld)

function listOf(messages: readonly WaitingMessage[]): string {
  return messages
    .map(({ text, imageCount }) => fenced(text) + (imageCount > 0 ? `\n\n[${count(imageCount, 'image')}]` : ''))
    .join('\n\n')
}

async function drop(client: SessionClient, messages: readonly WaitingMessage[]): Promise<string> {
  const { dropped } = await client.editInbox({ action: 'drop', ids: messages.map(({ id }) => id) })
  return `Dropped ${count(dropped.length, 'message')}.`
}

export function showWaitingInput(view: View): void {
  const waiting = waitingIn(view.state)
  if (isParked(view.state))
    view.say(`This input has not run. Send \`/pending run\` or \`/pending drop\`.\n\n${listOf(waiting)}`)
}

/** Call this before waking the agent. It returns false if the person neither runs nor drops the input that waits. */
export async function askAboutWaitingInput(view: View, state: LiveState, signal: AbortSignal): Promise<boolean> {
  const waiting = waitingIn(state)
  if (!isParked(state)) return true
  view.flush()
  const picked = await view.channel.chooseOnNewCard(
    { title: 'Earlier input has not run', content: [prose(listOf(waiting))] },
    [
      { optionId: 'run', kind: 'allow_once', name: 'Run it first' },
      { optionId: 'drop', kind: 'reject_once', name: 'Drop it' },
    ],
    signal,
  )
  if (picked === 'drop') await drop(view.client, waiting)
  return picked !== undefined
}

/** `/pending`. It returns what to tell the person, in Markdown. */
export async function pendingCommand(
  client: SessionClient,
  text: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  const state = await client.state()
  signal.throwIfAborted()
  const waiting = waitingIn(state)
  if (text === 'drop') return drop(client, waiting)
  if (text === 'run')
    return state.status === 'running' || (await client.carryOn()).isRunning ? undefined : 'Nothing waits.'
  if (text !== '') throw new ReinsError('USAGE', '/pending takes run, drop or nothing')
  return waiting.length > 0 ? listOf(waiting) : 'Nothing waits.'
}
