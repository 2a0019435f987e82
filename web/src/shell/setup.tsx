import type { ReactNode } from 'react'
import type { Models } from '../../../src/protocol/http.ts'
import { api } from '../common/api.ts'
import { Problem } from '../common/dialog.tsx'
import { type Loaded, useAction } from '../common/loading.ts'

interface Props {
  readonly cwd: string
  /** The model that the person has picked, if any. */
  readonly model: string | undefined
  readonly models: Loaded<Models>
  readonly onReloaded: () => void
}

/** What stands in the way of a session in this folder, and what to do about it. Neither keys nor trust pass through the page. */
export function Setup({ cwd, model, models: { value, error }, onReloaded }: Props): ReactNode {
  const { run, isBusy, problem } = useAction()
  const wanted = model ?? value?.default
  const obstacle = error ? undefined : value?.providers.find(({ name }) => wanted?.startsWith(`${name}/`))?.problem
  const warnings = error ? [] : (value?.warnings ?? [])
  if (!error && !obstacle && warnings.length === 0) return null
  return (
    <section className="setup" aria-label="Set-up">
      {error && <p>{error.message}</p>}
      {obstacle && (
        <>
          <p>
            <strong>
              {wanted} can’t be used yet: {obstacle}.
            </strong>{' '}
            Do one of these, and then check again:
          </p>
          <ul>
            <li>
              Run <code>reins</code> in a terminal. It asks for a provider and its key, and saves them.
            </li>
            <li>
              Add the line <code>{/\b[A-Z]\w*_\w+/.exec(obstacle)?.[0] ?? 'NAME'}=your key</code> to the file{' '}
              <code>credentials</code> in <code>~/.reins</code> (or <code>REINS_HOME</code>), with the mode 600.
            </li>
            <li>Pick another model below.</li>
          </ul>
        </>
      )}
      {warnings.map((warning) => (
        <p key={warning}>{warning}</p>
      ))}
      <Problem text={problem === error?.message ? undefined : problem} />
      <button disabled={isBusy} onClick={() => void run(() => api('POST', '/reload', { cwd }).finally(onReloaded))}>
        Check again
      </button>
    </section>
  )
}
