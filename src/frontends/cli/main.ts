import { CommanderError } from 'commander'
import { codeOf, messageOf } from '../../util/errors.ts'
import { EXIT, fail } from './output/exit.ts'
import { createProgram } from './program.ts'
import { isPrompt } from './prompt-words.ts'
import { flushOutput } from './output/streams.ts'

const LINGER_MS = 500

export async function main(): Promise<void> {
  // A reader that goes away, as `head` does, is no reason for a stack trace.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {})

  try {
    const args = process.argv.slice(2)
    await createProgram().parseAsync(isPrompt(args) ? ['chat', ...args] : args, { from: 'user' })
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.usage
    else process.exitCode = fail({ code: codeOf(error), message: messageOf(error) })
  }

  if (!(await flushOutput())) process.exit()
  // A plugin's leftover timer or socket must not keep a command that has finished from ending.
  setTimeout(() => process.exit(), LINGER_MS).unref()
}
