import { type ReactNode, useState } from 'react'
import { count } from '../../../src/kernel/text.ts'
import type { Cancelled } from '../../../src/server/api.ts'
import type { Item } from '../../../src/transcript/reducer.ts'
import { api } from '../api.ts'
import { Dialog } from '../shell/dialog.tsx'
import { AskCard } from './ask.tsx'
import { Composer } from './composer.tsx'
import { type Draft, useDraft } from './draft.ts'
import type { Feed } from './feed.ts'
import { Inbox, pendingIn } from './inbox.tsx'
import { Items } from './items.tsx'
import { EffortPicker, ModelPicker, ModePicker } from './pickers.tsx'
import { send } from './send.ts'
import { Activity, Meter } from './status.tsx'
import { RewindDialog, TurnActions } from './turn-actions.tsx'

interface Turn {
  /** 0 for what comes before any turn. */
  readonly turn: number
  readonly items: Item[]
}

function turnsOf(items: readonly Item[]): Turn[] {
  const turns: Turn[] = [{ turn: 0, items: [] }]
  for (const item of items) {
    if (item.kind === 'turn') turns.push({ turn: item.turn, items: [] })
    else turns.at(-1)?.items.push(item)
  }
  return turns.filter((turn) => turn.items.length > 0)
}

function Thread({ feed, onRewound }: { readonly feed: Feed; readonly onRewound: (prompt: string) => void }): ReactNode {
  const { id, transcript, isRunning, isWhole, latest } = feed
  const [isUndoing, setUndoing] = useState(false)
  const lastTurn = latest['turn/start']?.turn
  const turns = turnsOf(transcript.items)
  const canUndo = latest['session/rewound']?.turn !== undefined && turns.at(-1)?.turn !== lastTurn && !isRunning
  return (
    <div className="scroller" tabIndex={-1}>
      <div className="thread" aria-label="Conversation" role="log">
        {!isWhole && (
          <button className="earlier" onClick={() => feed.showEarlier()}>
            Show earlier steps
          </button>
        )}
        {turns.map(({ turn, items }) => (
          <article key={turn}>
            <Items items={items} family={transcript.children} />
            {turn > 0 && !(isRunning && turn === lastTurn) && (
              <TurnActions session={id} {...{ turn, onRewound }} isIdle={!isRunning} />
            )}
          </article>
        ))}
        {canUndo && (
          <button className="earlier" onClick={() => setUndoing(true)}>
            Undo the rewind
          </button>
        )}
        {isUndoing && <RewindDialog session={id} onRewound={onRewound} onClose={() => setUndoing(false)} />}
        {feed.live.warnings.map((text) => (
          <p key={text} className="notice">
            {text}
          </p>
        ))}
      </div>
    </div>
  )
}

type Order = 'run' | 'drop' | undefined

export function Chat({ feed }: { readonly feed: Feed }): ReactNode {
  const { id, header, latest, live, isRunning } = feed
  const draft = useDraft(id)
  const [parkedQuestion, setParkedQuestion] = useState<{ readonly answer: (order: Order) => void }>()
  const model = latest['model/selected']?.selection ?? latest['request/context']
  const isElsewhere = live.holder === 'elsewhere'
  const command = (line: string): Promise<unknown> => api('POST', `/sessions/${id}/commands`, { line })
  const complain = ({ message }: Error): void => feed.show({ kind: 'notice', text: message, isProblem: true })
  const stop = (): Promise<void> =>
    api<Cancelled>('POST', `/sessions/${id}/cancel`).then(({ unsent }) => draft.handBack(...unsent), complain)

  /** A new prompt would wake the agent, and whatever is parked would run too. */
  async function settleParked(): Promise<boolean> {
    const parked = isRunning ? [] : pendingIn(feed)
    const order = parked.length > 0 ? await new Promise<Order>((answer) => setParkedQuestion({ answer })) : 'run'
    setParkedQuestion(undefined)
    if (order === 'drop') for (const { message } of parked) await api('DELETE', `/sessions/${id}/inbox/${message.id}`)
    return order !== undefined
  }

  async function submit(message: Draft, as: 'followup' | 'steer'): Promise<boolean> {
    if (!message.text.startsWith('/') && !(await settleParked())) return false
    const output = await send(id, message, as)
    if (output) feed.show({ kind: 'remark', text: output })
    return true
  }

  return (
    <>
      <Thread feed={feed} onRewound={draft.handBack} />
      <div className="dock">
        {live.asks.map((ask) => (
          <AskCard key={ask.id} session={id} ask={ask} />
        ))}
        <Activity feed={feed} />
        <Inbox feed={feed} />
        <Composer {...{ draft, isRunning }} session={id} onSend={submit} onStop={stop}>
          {header && model && (
            <ModelPicker
              cwd={header.cwd}
              current={`${model.provider}/${model.model}`}
              disabled={isElsewhere}
              onPick={(name) => command(`/model ${name}`)}
            />
          )}
          <EffortPicker
            current={latest['model/selected']?.selection.reasoningEffort}
            disabled={isElsewhere}
            onPick={(effort) => void command(`/model ${effort}`).catch(complain)}
          />
          <ModePicker
            current={latest['permissions/state']?.mode ?? 'workspace'}
            disabled={isElsewhere}
            onPick={(mode) => void command(`/mode ${mode}`).catch(complain)}
          />
          <Meter feed={feed} />
        </Composer>
      </div>
      {parkedQuestion && (
        <Dialog
          title={`${count(pendingIn(feed).length, 'earlier message')} did not run`}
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
