import { statSync } from 'node:fs'
import { join } from 'node:path'
import { parseEnv } from 'node:util'
import { ReinsError } from '../kernel/errors.ts'
import { readTextFile } from '../kernel/text-file.ts'

export type Credentials = Readonly<Record<string, string | undefined>>

const GROUP_AND_OTHERS = 0o077

/** The `NAME=key` lines of the file `credentials`. */
export async function readCredentials(home: string): Promise<Credentials> {
  const path = join(home, 'credentials')
  const text = await readTextFile(path)
  if (text === undefined) return {}
  if (statSync(path).mode & GROUP_AND_OTHERS) {
    throw new ReinsError('BAD_CONFIG', `${path} holds keys, and others can open it. Run: chmod 600 ${path}`)
  }
  const lines = text.split('\n').map((line) => line.trim())
  // The line itself is never shown: it may be a key.
  const wrong = lines.findIndex((line) => !/^($|#|(export\s+)?\w+\s*=)/.test(line))
  if (wrong >= 0) throw new ReinsError('BAD_CONFIG', `${path}:${wrong + 1}: this line is not of the form NAME=key`)
  return Object.assign({}, ...lines.map((line) => parseEnv(line.replace(/\s*=\s*/, '=')))) as Credentials
}
