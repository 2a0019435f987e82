// Starts a holder in a process of its own. detached.ts is what runs there.
import { spawn } from 'node:child_process'
import { ReinsError } from '../../util/errors.ts'
import { packagePath } from '../../util/package-path.ts'
import type { Layer } from '../config/layer.ts'
import type { DetachedTask } from './types.ts'

/** What the holder is told. A layer's `locate` can't be sent, so it becomes one `place`. */
export interface Assignment {
  readonly home: string
  readonly layers: readonly (Omit<Layer, 'locate'> & { readonly place: string })[]
  readonly task: DetachedTask
}

/** What the holder says back: any number of warnings and lines of progress, and then the id or an error. */
export type Report =
  | { readonly warning: string }
  | { readonly progress: string }
  | { readonly id: string }
  | { readonly error: { readonly code: string; readonly message: string } }

/** Gives the session's id, or rejects with the error that kept the holder from starting. */
export function startDetached(
  { home, layers, task }: { readonly home: string; readonly layers: readonly Layer[]; readonly task: DetachedTask },
  warn: (text: string) => void,
  onProgress?: (line: string) => void,
): Promise<string> {
  const cli = packagePath('dist', 'cli.js')
  // In a session of its own and with no terminal, so that neither Ctrl-C nor a hang-up reaches it.
  const child = spawn(process.execPath, [cli, 'hold-detached'], {
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    env: { ...process.env, REINS_HOME: home },
  })
  return new Promise<string>((resolve, reject) => {
    child.on('error', reject)
    child.on('close', (code, signal) =>
      reject(
        new ReinsError('NO_ANSWER', `the detached process ended as it started (${signal ?? `exit code ${code}`})`),
      ),
    )
    child.on('message', (report: Report) => {
      if ('warning' in report) warn(report.warning)
      else if ('progress' in report) onProgress?.(report.progress)
      else if ('id' in report) resolve(report.id)
      else reject(new ReinsError(report.error.code, report.error.message))
    })
    const sent = layers.map(({ locate, ...layer }) => ({ ...layer, place: locate([]) }))
    child.once('spawn', () => child.send({ home, layers: sent, task } satisfies Assignment))
  }).finally(() => {
    if (child.connected) child.disconnect()
    child.unref()
  })
}
