import { execFileSync } from 'node:child_process'
import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'

/** Makes a repository of a folder, and gives the means to change it. */
export function repositoryIn(cwd: string) {
  const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: '1' }
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.com']
  const git = (...args: string[]) => execFileSync('git', [...identity, ...args], { cwd, env, encoding: 'utf8' }).trim()
  function write(files: Record<string, string>) {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(cwd, name)), { recursive: true })
      writeFileSync(join(cwd, name), text)
    }
  }
  function commit(message: string, files = {}) {
    write(files)
    git('add', '-A')
    git('commit', '-qm', message)
  }
  git('init', '-qb', 'main')
  return { git, write, commit }
}

export const finding = (file, line, severity = 'high', title = `wrong at ${line}`) => ({
  file,
  line,
  severity,
  title,
  explanation: 'It fails for an empty list.',
})

export const report = (...findings) => ({
  calls: [{ name: 'report_findings', arguments: { summary: 'Looked at it.', findings } }],
})
