import { type KeyboardEvent, type ReactNode, useEffect, useLayoutEffect, useRef, useState } from 'react'
import type { CommandInfo, SessionSettings } from '../../../src/protocol/client.ts'
import { commandIn, firstWordOf } from '../../../src/protocol/commands.ts'
import type { ImageBlock } from '../../../src/protocol/display.ts'
import { api } from '../common/api.ts'
import { Problem } from '../common/dialog.tsx'
import { useAction, useLoaded } from '../common/loading.ts'
import type { Draft, DraftState } from './draft.ts'
import { HelpDialog } from './help.tsx'
import { urlOf } from './images.tsx'
import { actionOf } from './keys.ts'
import { HELP, type PageCommand, withPageCommands } from './page-commands.ts'
import { PromptSearch } from './prompt-picker.tsx'

interface Props {
  readonly draft: DraftState
  /** The route that lists the commands to offer. */
  readonly commandsPath: string
  readonly pageCommands?: readonly PageCommand[]
  /** The earlier prompts that ↑ recalls, oldest first. */
  readonly prompts?: readonly string[]
  /** A failure to send is no longer shown once this changes. */
  readonly isConnected?: boolean
  /** Whether a turn is under way, which Enter then steers. */
  readonly isRunning?: boolean
  /** It applies `settings` first, and returns false to keep the draft. */
  readonly onSend: (draft: Draft, as: 'followup' | 'steer', settings?: SessionSettings) => Promise<unknown>
  /** Given while there is something to stop. */
  readonly onStop?: () => Promise<unknown>
  /** Given while something waits for an answer, which ↑ in an empty editor then leads to. */
  readonly onUp?: () => void
  /** Controls for the row below the text. */
  readonly children: ReactNode
}

function readImage(file: File): Promise<ImageBlock> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader()
    reader.onload = () => {
      const url = reader.result as string
      resolve({ type: 'image', mediaType: file.type, data: url.slice(url.indexOf(',') + 1) })
    }
    reader.onerror = () => reject(new Error(`${file.name} can't be read`))
    reader.readAsDataURL(file)
  })
}

export function Composer(props: Props): ReactNode {
  const { draft, commandsPath, pageCommands = [], prompts = [], isRunning, onSend, onStop, onUp, children } = props
  const { text, images, change } = draft
  const { run, problem } = useAction(draft.id, props.isConnected, commandsPath)
  const attaching = useAction(draft.id)
  const [help, setHelp] = useState<readonly CommandInfo[]>()
  const [isSearching, setSearching] = useState(false)
  const [recalled, setRecalled] = useState(-1)
  const withOwn = (commands: readonly CommandInfo[]): PageCommand[] =>
    withPageCommands(commands, [HELP, ...pageCommands])
  const box = useRef<HTMLTextAreaElement>(null)
  const lastWay = useRef<'followup' | 'steer'>('followup')
  const [highlighted, setHighlighted] = useState(0)
  const [dismissed, setDismissed] = useState<string>()
  const typedName = draft.id === dismissed ? undefined : /^\/([\w:-]*)$/.exec(text)?.[1]
  const { value } = useLoaded<{ commands: CommandInfo[] }>(typedName === undefined ? undefined : commandsPath)
  const offers =
    typedName === undefined || !value ? [] : withOwn(value.commands).filter(({ name }) => name.startsWith(typedName))
  const offered = offers[highlighted % offers.length]
  const isEmpty = text.trim() === '' && images.length === 0
  useLayoutEffect(() => {
    box.current?.focus()
    box.current?.setSelectionRange(text.length, text.length)
  }, [])
  useEffect(() => {
    // To measure the text, the box must first be no taller than it.
    box.current?.style.setProperty('height', 'auto')
    box.current?.style.setProperty('height', `${box.current.scrollHeight}px`)
  }, [text])

  /** A mistyped command is refused here, before anything is made for it. It returns false to keep the draft. */
  async function dispatch(as: 'followup' | 'steer', settings?: SessionSettings): Promise<unknown> {
    if (!text.startsWith('/')) return onSend(draft, as, settings)
    const line = text.trim()
    const commands = withOwn((await api<{ commands: CommandInfo[] }>('GET', commandsPath)).commands)
    const name = commandIn(commands, line)
    const command = commands.find((known) => known.name === name)
    if (command !== HELP && !command?.run) return onSend(draft, as, settings)
    if (command === HELP) setHelp(commands)
    await command?.run?.(line.slice(firstWordOf(line).length).trim())
    // Such a command has no use for images, so they stay.
    change((now) => ({ text: now.text.startsWith(text) ? now.text.slice(text.length) : now.text }))
    return false
  }

  /** Steps through the earlier prompts, unless the editor holds the person's own words. It says whether it did. */
  function recall(step: -1 | 1): boolean {
    const from = text === '' ? prompts.length : recalled
    if (text !== '' && prompts[from] !== text) return false
    const { selectionStart = 0 } = box.current ?? {}
    const passed = step < 0 ? text.slice(0, selectionStart) : text.slice(selectionStart)
    if (passed.includes('\n') || from + step < 0 || from + step > prompts.length) return false
    setRecalled(from + step)
    change(() => ({ text: prompts[from + step] ?? '' }))
    return true
  }

  function submit(as: 'followup' | 'steer', settings?: SessionSettings): void {
    if (isEmpty || attaching.isBusy) return
    lastWay.current = as
    // Whatever was typed while it was on its way stays.
    const clear = (): void =>
      change((now) => ({
        text: now.text.startsWith(text) ? now.text.slice(text.length) : now.text,
        images: now.images.filter((image) => !images.includes(image)),
      }))
    void run(async () => (await dispatch(as, settings)) !== false && clear())
    box.current?.focus()
  }

  function attach(files: FileList | null): void {
    const picked = Array.from(files ?? []).filter(({ type }) => type.startsWith('image/'))
    if (picked.length === 0) return
    // A second paste is no repeat, so it is attached even while the first is being read.
    const attached = Promise.all(picked.map(readImage)).then(draft.attach)
    void attaching.run(() => attached)
  }

  const complete = ({ name }: CommandInfo): void => {
    change(() => ({ text: `/${name} ` }))
    box.current?.focus()
  }

  function onKeyDown(event: KeyboardEvent): void {
    const action = actionOf(event)
    if (offered && (action === 'down' || action === 'up'))
      setHighlighted((highlighted + (action === 'down' ? 1 : offers.length - 1)) % offers.length)
    else if (offered && (action === 'complete' || action === 'send') && offered.name !== typedName) complete(offered)
    else if (action === 'send' || action === 'queue') submit(isRunning && action === 'send' ? 'steer' : 'followup')
    else if (action === 'up' && text === '' && onUp) onUp()
    else if (action === 'stop' && offered) setDismissed(draft.id)
    else if (action === 'search') setSearching(true)
    else if (!((action === 'up' && recall(-1)) || (action === 'down' && recall(1)))) return
    event.preventDefault()
  }

  return (
    <div
      className="composer"
      onDragOver={(event) => event.preventDefault()}
      onDrop={(event) => (event.preventDefault(), attach(event.dataTransfer.files))}
    >
      {offers.length > 0 && (
        <ul className="offers" id="offers" role="listbox" aria-label="Commands">
          {offers.map((command) => (
            <li
              key={command.name}
              id={`offer-${command.name}`}
              role="option"
              aria-selected={command === offered}
              onClick={() => complete(command)}
              ref={(node) => (command === offered ? node?.scrollIntoView({ block: 'nearest' }) : undefined)}
            >
              <code>/{command.name}</code>{' '}
              <span className="faint">
                {command.hint} {command.description}
              </span>
            </li>
          ))}
        </ul>
      )}
      <Problem text={problem ?? attaching.problem} />
      {problem?.includes('takes no images') && (
        <button type="button" onClick={() => submit(lastWay.current, { images: true })}>
          It does take images: send them
        </button>
      )}
      {help && <HelpDialog commands={help} onClose={() => setHelp(undefined)} />}
      {isSearching && (
        <PromptSearch
          shown={prompts}
          onPick={(prompt) => (setSearching(false), void draft.takeBack([{ text: prompt, images: [] }]))}
          onClose={() => setSearching(false)}
        />
      )}
      {images.length > 0 && (
        <div className="attached">
          {images.map(({ key, image }, index) => (
            <button
              key={key}
              aria-label={`Remove image ${index + 1}`}
              title="Remove"
              onClick={() => change((now) => ({ images: now.images.toSpliced(index, 1) }))}
            >
              <img src={urlOf(image)} alt="" />
            </button>
          ))}
        </div>
      )}
      <textarea
        ref={box}
        rows={2}
        aria-label="Message"
        aria-activedescendant={offered && `offer-${offered.name}`}
        placeholder={
          onUp
            ? 'Press ↑ to answer, or type to steer'
            : isRunning
              ? 'Enter steers the next step, Alt+Enter queues a turn'
              : onStop
                ? 'Enter queues a turn'
                : 'Describe a task, or / for commands'
        }
        value={text}
        onChange={({ target }) => (setHighlighted(0), change(() => ({ text: target.value })))}
        onKeyDown={onKeyDown}
        onPaste={({ clipboardData }) => attach(clipboardData.files)}
      />
      <div className="controls">
        {children}
        <span className="buttons">
          {onStop && <button onClick={() => void onStop()}>Stop</button>}
          {isRunning && (
            <button disabled={isEmpty} onClick={() => submit('followup')}>
              Queue
            </button>
          )}
          <button className="primary" disabled={isEmpty} onClick={() => submit(isRunning ? 'steer' : 'followup')}>
            {isRunning ? 'Steer' : onStop ? 'Queue' : 'Send'}
          </button>
        </span>
      </div>
    </div>
  )
}
