import { isatty } from 'node:tty'
import type { Command } from 'commander'
import { codeOf, messageOf, ReinsError } from '../../util/errors.ts'
import { defaultHome } from '../../util/home.ts'
import { nearest } from '../../util/nearest.ts'
import { createSessionManager } from '../../host/sessions/manager.ts'
import { runTerminal } from '../tui/index.ts'
import { fail } from './output/exit.ts'
import { layersOf, separateWorktree } from './flags.ts'
import { say } from './output/print.ts'
import type { RunFlags } from './run.ts'

/** `reins`, with no command. */
export async function chat(givenWords: readonly string[], givenFlags: RunFlags, command: Command): Promise<number> {
  const [words, flags] = separateWorktree(givenWords, givenFlags)
  const [first = ''] = words
  const commands = command.parent?.commands.map((known) => known.name()) ?? []
  const meant = words.length === 1 || !isatty(0) ? nearest(first, commands) : undefined
  if (first && meant) throw new ReinsError('USAGE', `unknown command '${first}'. Did you mean "${meant}"?`)
  assertTerminal('use "reins run"')

  const home = defaultHome()
  const session =
    flags.resume === undefined
      ? { cwd: process.cwd(), newest: flags.continue, worktree: flags.worktree }
      : { id: await createSessionManager({ home }).resolve(flags.resume) }
  return show({ home, session, layers: layersOf(flags), choice: flags, prompt: words.join(' ').trim() })
}

/** `reins attach`. */
export async function attach(prefix: string): Promise<number> {
  const home = defaultHome()
  const id = await createSessionManager({ home }).resolve(prefix)
  assertTerminal(`use "reins sessions show ${id} --follow"`)
  return show({ home, session: { id }, layers: [], choice: {}, prompt: '' })
}

function assertTerminal(alternative: string): void {
  if (isatty(0) && isatty(1) && process.env.TERM !== 'dumb') return
  throw new ReinsError('USAGE', `this needs a terminal. Without one, ${alternative}; see "reins --help"`)
}

/** Runs the terminal UI. It then ends the process, since a plugin's leftover timer must not keep the terminal. */
async function show(options: Parameters<typeof runTerminal>[0]): Promise<number> {
  const { exitCode, failure, note, resume } = await runTerminal(options)
  const code = failure ? fail({ code: codeOf(failure.error), message: messageOf(failure.error) }) : exitCode
  const lines = [note, resume && `To go on with this session: ${resume}`].filter(Boolean)
  if (lines.length > 0) say(`\n${lines.join('\n')}`)
  return process.exit(code)
}
