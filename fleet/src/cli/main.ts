import { CommanderError } from 'commander'
import { createProgram } from './program.ts'

const USAGE_ERROR = 2
const USAGE_CODES = new Set([
  'USAGE',
  'BAD_SETTINGS',
  'BAD_CONFIG',
  'BAD_OUTPUT_FOLDER',
  'BAD_RULE',
  'SESSION_NOT_FOUND',
  'SESSION_AMBIGUOUS',
])

try {
  await createProgram().parseAsync()
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode && USAGE_ERROR
  } else {
    const { message, code } = error as NodeJS.ErrnoException
    // A command that failed may have left a connection open, which must not keep the process alive.
    process.stderr.write(`reins-fleet: ${message}\n`, () => process.exit(USAGE_CODES.has(code ?? '') ? USAGE_ERROR : 1))
  }
}
