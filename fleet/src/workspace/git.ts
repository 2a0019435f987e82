import { execFile } from 'node:child_process'
import { FleetError, messageOf } from '../database/errors.ts'
import { MAX_PACK_BYTES } from './pack.ts'

/** A named pipe in the place of a file that git reads would keep it waiting for good. */
const TIMEOUT_MS = 120_000

export interface GitOptions {
  readonly cwd: string
  readonly env?: Readonly<Record<string, string>>
  /** Text is taken byte for byte, as paths are. */
  readonly input?: string | Buffer
  /** An exit code, beside 0, that is no failure. */
  readonly allowedCode?: number
}

/** Runs git with no configuration but that of its git folder, and with none of this process's secrets. */
export function git(args: readonly string[], { cwd, env, input = '', allowedCode }: GitOptions): Promise<Buffer> {
  const options = {
    cwd,
    env: { PATH: process.env.PATH, LC_ALL: 'C', GIT_CONFIG_NOSYSTEM: '1', GIT_CONFIG_GLOBAL: '/dev/null', ...env },
    encoding: 'buffer',
    maxBuffer: MAX_PACK_BYTES,
    timeout: TIMEOUT_MS,
  } as const
  return new Promise((resolve, reject) => {
    const child = execFile('git', args, options, (error, stdout, stderr) => {
      if (!error || error.code === allowedCode) return resolve(stdout)
      const isTooLarge = error.code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER'
      const why = isTooLarge
        ? `it has over ${MAX_PACK_BYTES / 2 ** 20} MiB`
        : stderr.toString().trim() || messageOf(error)
      reject(new FleetError('GIT_FAILED', `git ${args[0]}: ${why}`, { cause: error }))
    })
    // If git ends before it has read all, its exit code says why.
    child.stdin?.on('error', () => {}).end(typeof input === 'string' ? Buffer.from(input, 'latin1') : input)
  })
}

export const recordsOf = (output: Buffer, end: '\0' | '\n'): string[] =>
  output.toString('latin1').split(end).slice(0, -1)
