import { type ReactNode, useEffect, useRef, useState } from 'react'
import { flushSync } from 'react-dom'
import type { SessionSettings } from '../../../src/protocol/client.ts'
import type { Models, SessionSummary } from '../../../src/protocol/http.ts'
import { api, clientOf } from '../common/api.ts'
import { Composer } from '../chat/composer.tsx'
import { type Draft, draftOf, useDraft } from '../chat/draft.ts'
import { ModelPicker, ModePicker } from '../chat/pickers.tsx'
import { commandOf, send } from '../chat/send.ts'
import { useLoaded } from '../common/loading.ts'
import { goTo } from '../common/route.ts'
import { Setup } from './setup.tsx'
import { workspaceOf } from './sidebar.tsx'

interface Props {
  readonly cwd: string
  readonly sessions: readonly SessionSummary[]
  readonly isOnline: boolean
  readonly menu: ReactNode
  readonly onCreated: () => void
}

export function NewSession({ cwd: usual, sessions, isOnline, menu, onCreated }: Props): ReactNode {
  const [cwd, setCwd] = useState(usual)
  const [model, setModel] = useState<string>()
  const [mode, setMode] = useState<string>()
  const draft = useDraft('new')
  // Asking about a folder loads its plugins, so the page asks only once the name has been typed to its end.
  const [settled, setSettled] = useState(usual)
  const [reloads, setReloads] = useState(0)
  const models = useLoaded<Models>(`/models?cwd=${encodeURIComponent(settled)}`, `${reloads} ${isOnline}`)
  /** The name of the worktree, which may be empty. It is undefined for none. */
  const [worktree, setWorktree] = useState<string>()
  const [isMakingWorktree, setMakingWorktree] = useState(false)
  /** A second try at a refused message uses the same session, so that no empty one is left behind. */
  const created = useRef<{ readonly key: string; readonly id: string }>(undefined)
  const isShown = useRef(true)
  useEffect(() => () => void (isShown.current = false), [])

  async function sessionId(): Promise<string> {
    const request = { cwd: cwd.trim(), model, worktree: worktree === undefined ? undefined : worktree.trim() || true }
    const key = JSON.stringify(request)
    if (created.current?.key === key) return created.current.id
    setMakingWorktree(worktree !== undefined)
    const { id } = await api<{ id: string }>('POST', '/sessions', request).finally(() => setMakingWorktree(false))
    created.current = { key, id }
    return id
  }

  async function start(message: Draft, _as: unknown, settings?: SessionSettings): Promise<void> {
    const client = clientOf(await sessionId())
    if (mode || settings) await client.configure({ mode, ...settings })
    await send(client, message, (await commandOf(client, message)) === undefined ? 'followup' : 'command')
    // What was typed while the message was on its way goes on in the session's editor, which takes over at once.
    const { text, images } = draftOf('new')
    const rest = text.startsWith(message.text) ? text.slice(message.text.length) : text
    const next = draftOf(client.id)
    next.change((now) => ({ text: now.text + rest }))
    void next.attach(images.filter((image) => !message.images.includes(image)).map(({ image }) => image))
    flushSync(() => {
      // A person who has gone to another session meanwhile stays there.
      if (isShown.current) goTo(client.id)
      onCreated()
    })
    draft.change(() => ({ text: '', images: [] }))
  }

  return (
    <main className="page">
      <header className="bar">{menu}</header>
      <div className="welcome">
        <h1>What shall we work on?</h1>
        <label>
          <span className="faint">in</span>
          <input
            aria-label="Workspace"
            list="workspaces"
            spellCheck={false}
            value={cwd}
            onChange={({ target }) => setCwd(target.value)}
            onBlur={() => setSettled(cwd.trim())}
          />
        </label>
        <datalist id="workspaces">
          {[...new Set([usual, ...sessions.flatMap((session) => workspaceOf(session) ?? [])])].map((folder) => (
            <option key={folder} value={folder} />
          ))}
        </datalist>
        <Setup cwd={settled} {...{ model, models }} onReloaded={() => setReloads(reloads + 1)} />
        <Composer
          key={reloads}
          draft={draft}
          commandsPath={`/commands?cwd=${encodeURIComponent(settled)}`}
          onSend={start}
        >
          <ModelPicker
            cwd={settled}
            current={model ?? models.value?.default ?? ''}
            onPick={async (name) => setModel(name)}
          />
          <ModePicker current={mode} onPick={setMode} />
        </Composer>
        <div className="worktree-choice">
          <label>
            <input
              type="checkbox"
              checked={worktree !== undefined}
              onChange={({ target }) => setWorktree(target.checked ? '' : undefined)}
            />{' '}
            Work in a git worktree
          </label>
          {worktree !== undefined && (
            <input
              aria-label="Worktree name"
              placeholder="name (optional)"
              spellCheck={false}
              value={worktree}
              onChange={({ target }) => setWorktree(target.value)}
            />
          )}
          {isMakingWorktree && <span role="status">Making the worktree and running its set-up…</span>}
        </div>
      </div>
    </main>
  )
}
