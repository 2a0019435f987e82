// Git's folders are written here without git: a process would cost more than all these files.
import { randomBytes } from 'node:crypto'
import { mkdirSync, writeFileSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { join } from 'node:path'
import { codeOf } from '../../util/errors.ts'
import { runProgram } from '../../util/run-program.ts'

/** With no configuration but the folder's own, no filter or hook that a repository names can run. */
export const NO_CONFIG = { GIT_CONFIG_NOSYSTEM: '1', GIT_CONFIG_GLOBAL: '/dev/null', GIT_ATTR_NOSYSTEM: '1' }

export const usesSha256 = (commit: string): boolean => commit.length === 64

export const uniqueName = (prefix: string): string => `${prefix}-${process.pid}-${randomBytes(4).toString('hex')}`

export function gitConfig(isSha256: boolean, more = ''): string {
  const format = isSha256 ? '[extensions]\n\tobjectFormat = sha256\n' : ''
  return `${format}[core]\n\trepositoryFormatVersion = ${Number(isSha256)}\n${more}`
}

/** Makes a git folder with no objects. `files` must have `HEAD` and `config`. */
export function writeGitFolder(folder: string, files: Readonly<Record<string, string>>): void {
  for (const inner of ['objects/info', 'refs/heads']) mkdirSync(join(folder, inner), { recursive: true })
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text)
}

/** Removes a folder, even if a command has left parts of it read-only, as Go does with its modules. */
export async function removeFolder(folder: string): Promise<void> {
  const remove = (): Promise<void> => rm(folder, { recursive: true, force: true, maxRetries: 5 })
  await remove().catch(async (error: unknown) => {
    if (codeOf(error) !== 'EACCES') throw error
    const { signal } = new AbortController()
    const argv = ['chmod', '-R', 'u+rwX', folder]
    await runProgram({ argv, cwd: '/', env: { PATH: process.env.PATH }, stdin: '', timeoutSeconds: 600, signal })
    await remove()
  })
}
