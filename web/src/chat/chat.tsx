import { type ReactNode, useEffect, useRef, useState } from 'react'
import type { SessionSettings } from '../../../src/protocol/client.ts'
import { isQuiet } from '../../../src/protocol/commands.ts'
import { count } from '../../../src/protocol/display.ts'
import { Dialog, Problem } from '../common/dialog.tsx'
import { useAction } from '../common/loading.ts'
import { absorbSecondClick } from '../common/repeats.ts'
import { AskCards } from './ask.tsx'
import { CatchUpCard } from './catch-up.tsx'
import { Composer } from './composer.tsx'
import { type Draft, useDraft } from './draft.ts'
import type { Feed } from './feed.ts'
import { Inbox } from './inbox.tsx'
import { commandsFor } from './page-commands.ts'
import { usePageKey } from './page-keys.ts'
import { PermissionsDialog } from './permissions.tsx'
import { EffortPicker, ModelPicker, ModePicker } from './pickers.tsx'
import { TurnPicker } from './prompt-picker.tsx'
import { commandOf, send } from './send.ts'
import { Activity, JobLinks, Usage } from './status.tsx'
import { Thread, type ThreadHandle } from './thread.tsx'

/** What to do with messages that were left waiting. Undefined sends nothing. */
type ParkedChoice = 'run' | 'drop' | undefined

const DOUBLE_ESCAPE_MS = 800

export function Chat({ feed }: { readonly feed: Feed }): ReactNode {
  const { id, client, header, state, asks, isRunning, isBusy } = feed
  const draft = useDraft(id)
  const thread = useRef<ThreadHandle>(null)
  const dock = useRef<HTMLDivElement>(null)
  const focusOn = (selector: string): void => dock.current?.querySelector<HTMLElement>(selector)?.focus()
  const [parkedQuestion, setParkedQuestion] = useState<{ readonly answer: (choice: ParkedChoice) => void }>()
  const [showsPermissions, setShowsPermissions] = useState(false)
  useEffect(() => draft.withdrawPrompts((turn) => feed.transcript.hasTurn(turn)), [feed.latest['session/rewound']])
  const isLocked = !state || state.isLimited
  const [isPickingTurn, setPickingTurn] = useState(false)
  const lastEscape = useRef(-Infinity)
  const focusEditor = (): void => focusOn('.composer > textarea')
  const stopping = useAction(isBusy, feed.isConnected)
  const [settingProblem, setSettingProblem] = useState<string>()
  useEffect(() => setSettingProblem(undefined), [feed.isConnected, isBusy])
  const configure = (settings: SessionSettings): void =>
    void client.configure(settings).then(
      () => setSettingProblem(undefined),
      ({ message }: Error) => setSettingProblem(message),
    )
  const stop = (): Promise<boolean> => stopping.run(async () => draft.takeBack((await client.cancel()).unsent))
  usePageKey('stop', ({ timeStamp }) => {
    const isSecond = timeStamp - lastEscape.current < DOUBLE_ESCAPE_MS
    lastEscape.current = isBusy || isSecond ? -Infinity : timeStamp
    if (isBusy) void stop()
    else if (isSecond && !isLocked) setPickingTurn(true)
  })

  /** New input would wake the agent, and parked messages would run too, so the person is asked about those first. */
  async function settleParked(): Promise<boolean> {
    if (isBusy || feed.isHeld || feed.waiting.length === 0) return true
    const choice = await new Promise<ParkedChoice>((answer) => setParkedQuestion({ answer }))
    absorbSecondClick()
    setParkedQuestion(undefined)
    if (choice === 'drop') await client.editInbox({ action: 'drop', ids: feed.waiting.map((message) => message.id) })
    return choice !== undefined
  }

  async function submit(message: Draft, as: 'followup' | 'steer', settings?: SessionSettings): Promise<boolean> {
    const command = await commandOf(client, message)
    if (command === 'permissions' && message.text.trim() === '/permissions' && message.images.length === 0) {
      setShowsPermissions(true)
      return true
    }
    if (!isQuiet(command) && !(await settleParked())) return false
    if (settings) await client.configure(settings)
    await send(client, message, command === undefined ? as : 'command')
    thread.current?.showEnd()
    return true
  }

  return (
    <>
      <Thread ref={thread} feed={feed} onRewound={focusEditor} />
      <div className="dock" ref={dock}>
        <CatchUpCard feed={feed} />
        <AskCards feed={feed} onAnswer={focusEditor} />
        <JobLinks feed={feed} />
        <Activity feed={feed} />
        <Inbox feed={feed} onLeave={focusEditor} />
        <Problem text={stopping.problem ?? settingProblem} />
        <Composer
          {...{ draft, isRunning }}
          commandsPath={`/sessions/${id}/commands`}
          pageCommands={commandsFor(feed)}
          prompts={feed.prompts}
          isConnected={feed.isConnected}
          onSend={submit}
          onStop={isBusy ? stop : undefined}
          onUp={asks.length > 0 ? () => focusOn('.ask form > *') : undefined}
        >
          {header && state?.model && (
            <ModelPicker
              cwd={header.cwd}
              current={`${state.model.provider}/${state.model.model}`}
              disabled={isLocked}
              onPick={(model) => client.configure({ model })}
            />
          )}
          <EffortPicker
            current={state?.model?.reasoningEffort}
            disabled={isLocked}
            onPick={(effort) => configure({ effort })}
          />
          <ModePicker current={state?.mode} disabled={isLocked} onPick={(mode) => configure({ mode })} />
          <Usage feed={feed} />
        </Composer>
      </div>
      {isPickingTurn && (
        <TurnPicker
          feed={feed}
          onPick={(turn) => (setPickingTurn(false), thread.current?.editPrompt(turn))}
          onClose={() => setPickingTurn(false)}
        />
      )}
      {showsPermissions && <PermissionsDialog client={client} onClose={() => setShowsPermissions(false)} />}
      {parkedQuestion && (
        <Dialog
          title={`${count(feed.waiting.length, 'earlier message')} did not run`}
          onClose={() => parkedQuestion.answer(undefined)}
        >
          <footer>
            <button onClick={() => parkedQuestion.answer('drop')}>Drop them</button>
            <button className="primary" onClick={() => parkedQuestion.answer('run')}>
              Run them first
            </button>
          </footer>
        </Dialog>
      )}
    </>
  )
}
