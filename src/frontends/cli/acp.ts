import { setImmediate as nextTick } from 'node:timers/promises'
import { createSessionManager } from '../../host/sessions/manager.ts'
import type { ModelChoice } from '../../protocol/client.ts'
import { modelName } from '../../protocol/display.ts'
import { messageOf, ReinsError } from '../../util/errors.ts'
import { editorAgent } from '../acp/agent.ts'
import { Sessions } from '../acp/sessions.ts'
import { claimStdio } from '../acp/stdio.ts'
import { complain, EXIT } from './output/exit.ts'
import { choiceOf, layersOf, type RowFlags } from './flags.ts'
import { say } from './output/print.ts'
import { Interruption } from './signals.ts'
import { flushOutput, limitOutputWait, stdout } from './output/streams.ts'

/** `reins acp --sign-in`. The editor takes the exit code 0 to mean that the person is signed in. */
async function signInForEditor(flags: RowFlags): Promise<number> {
  if (!process.stdin.isTTY || !process.stdout.isTTY) throw new ReinsError('USAGE', '--sign-in needs a terminal')
  const manager = createSessionManager({ layers: layersOf(flags) })
  const leaving = new AbortController()
  const [{ signIn }, workspace] = await Promise.all([import('../tui/sign-in.ts'), manager.workspace(process.cwd())])
  const interruption = new Interruption(() => leaving.abort())
  const picked = await signIn(workspace, manager.home, leaving.signal).finally(() => manager.close())
  say(picked ? `Saved. New sessions use ${modelName(picked)}.` : 'Nothing was saved.')
  await flushOutput()
  return process.exit(interruption.exitCode ?? (picked ? EXIT.done : EXIT.failed))
}

/** `reins acp`. It ends the process, since a plugin's leftover timer must not outlive the editor. */
export async function acp(flags: ModelChoice & RowFlags & { readonly signIn?: boolean }): Promise<number> {
  if (flags.signIn) return signInForEditor(flags)
  const manager = createSessionManager({ layers: layersOf(flags), waitsForSubagents: true, discardsEmpty: true })
  const sessions = new Sessions(manager, choiceOf(flags))
  if (process.stdin.isTTY) say('This is for an editor to start: it speaks JSON-RPC on stdin. Ctrl-D ends it.')
  const connection = editorAgent(sessions).connect(claimStdio(stdout))
  let interruption: Interruption | undefined
  await new Promise<void>((resolve) => {
    interruption = new Interruption(resolve)
    void connection.closed.then(resolve)
  })
  const isBroken = connection.signal.aborted && !process.stdin.readableEnded
  const failures = [...(isBroken ? [connection.signal.reason as unknown] : []), ...(await sessions.closeAll())]
  for (const failure of failures) complain(messageOf(failure))
  // Prompts that were still open are answered in this tick.
  await nextTick()
  limitOutputWait()
  await flushOutput()
  return process.exit(interruption?.exitCode ?? (failures.length > 0 ? EXIT.failed : EXIT.done))
}
