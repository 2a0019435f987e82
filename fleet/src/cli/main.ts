import { CommanderError } from 'commander'
import { createProgram } from './program.ts'

const USAGE_ERROR = 2

try {
  await createProgram().parseAsync()
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode && USAGE_ERROR
  } else {
    const { message, code } = error as NodeJS.ErrnoException
    // A command that failed may have left a connection open, which must not keep the process alive.
    process.stderr.write(`reins-fleet: ${message}\n`, () => process.exit(code === 'BAD_SETTINGS' ? USAGE_ERROR : 1))
  }
}
