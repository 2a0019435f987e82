import { type ReactNode, useRef, useState } from 'react'
import { EFFORTS, MODES } from '../../../src/protocol/display.ts'
import type { Models } from '../../../src/protocol/http.ts'
import { Dialog, Problem } from '../common/dialog.tsx'
import { useAction, useLoaded } from '../common/loading.ts'
import { KEYS } from './keys.ts'
import { usePageKey } from './page-keys.ts'

interface ModelProps {
  readonly cwd: string
  readonly current: string
  readonly disabled?: boolean
  readonly onPick: (name: string) => Promise<unknown>
}

/** Those with something to pick come first, and those that can't be used last. */
const rankOf = ({ models, problem }: Models['providers'][number]): number => (problem ? 2 : models.length > 0 ? 0 : 1)

function ModelDialog({ cwd, current, onPick, onClose }: ModelProps & { readonly onClose: () => void }): ReactNode {
  const { value, error } = useLoaded<Models>(`/models?cwd=${encodeURIComponent(cwd)}`)
  const [name, setName] = useState(current)
  const field = useRef<HTMLInputElement>(null)
  const { run, problem } = useAction()
  const pick = (picked: string): void => void run(() => onPick(picked.trim()).then(onClose))
  return (
    <Dialog title="Choose a model" onClose={onClose}>
      <form action={() => pick(name)} className="inline">
        <input
          ref={field}
          aria-label="Model"
          required
          pattern="[^\/]+\/.+"
          placeholder="provider/id"
          spellCheck={false}
          value={name}
          onChange={({ target }) => setName(target.value)}
        />
        <button className="primary">Use</button>
      </form>
      <Problem text={problem ?? error?.message} />
      <dl className="providers">
        {value?.providers
          .toSorted((a, b) => rankOf(a) - rankOf(b))
          .map(({ name: provider, models, problem: lack }) => (
            <div key={provider}>
              <dt>{provider}</dt>
              <dd>
                {lack ? (
                  <span className="faint">{lack}</span>
                ) : (
                  models.map((model) => (
                    <button key={model} onClick={() => pick(`${provider}/${model}`)}>
                      {model}
                    </button>
                  ))
                )}
                {!lack && (
                  <button className="quiet" onClick={() => (setName(`${provider}/`), field.current?.focus())}>
                    another…
                  </button>
                )}
              </dd>
            </div>
          ))}
      </dl>
    </Dialog>
  )
}

export function ModelPicker(props: ModelProps): ReactNode {
  const [isOpen, setOpen] = useState(false)
  usePageKey('model', props.disabled ? undefined : () => setOpen(true))
  return (
    <>
      <button
        className="quiet model"
        aria-label={`Model: ${props.current}`}
        title={KEYS.model.keys}
        disabled={props.disabled}
        onClick={() => setOpen(true)}
      >
        {props.current}
      </button>
      {isOpen && <ModelDialog {...props} onClose={() => setOpen(false)} />}
    </>
  )
}

interface SelectProps {
  /** Undefined while the default applies. */
  readonly current: string | undefined
  readonly disabled?: boolean
  readonly onPick: (value: string) => void
}

function Select({
  label,
  options,
  current,
  disabled,
  onPick,
}: SelectProps & { readonly label: string; readonly options: readonly string[] }): ReactNode {
  return (
    <select
      aria-label={label}
      className={current}
      disabled={disabled}
      value={current ?? ''}
      onChange={({ target }) => onPick(target.value)}
    >
      {current === undefined && <option value="">{label.toLowerCase()}</option>}
      {options.map((option) => (
        <option key={option} value={option}>
          {option === 'default' ? `default ${label.toLowerCase()}` : option}
        </option>
      ))}
    </select>
  )
}

/** One arrow key changes a list's value, so the mode without a sandbox is confirmed. */
export function ModePicker({ onPick, ...props }: SelectProps): ReactNode {
  const [isAsking, setAsking] = useState(false)
  const close = (): void => setAsking(false)
  return (
    <>
      <Select
        label="Mode"
        options={MODES}
        {...props}
        onPick={(mode) => (mode === 'full' ? setAsking(true) : onPick(mode))}
      />
      {isAsking && (
        <Dialog title="Switch to full mode?" onClose={close}>
          <p>The agent will run commands without the sandbox, and can change any file that you can.</p>
          <footer>
            <button onClick={close}>Cancel</button>
            <button className="primary" onClick={() => (close(), onPick('full'))}>
              Switch to full
            </button>
          </footer>
        </Dialog>
      )}
    </>
  )
}

const EFFORT_CHOICES: readonly string[] = ['default', ...EFFORTS]

export function EffortPicker({ current = 'default', ...props }: SelectProps): ReactNode {
  const next = EFFORT_CHOICES[EFFORT_CHOICES.indexOf(current) + 1] ?? 'default'
  usePageKey('effort', props.disabled ? undefined : () => props.onPick(next))
  return <Select label="Effort" options={EFFORT_CHOICES} current={current} {...props} />
}
