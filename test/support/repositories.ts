import { execFileSync } from 'node:child_process'
import { scratch } from './system.ts'

const IDENTITY = ['-c', 'user.name=test', '-c', 'user.email=test@localhost']

/** Runs git with none of this machine's configuration. */
export const git = (cwd, ...args) =>
  execFileSync('git', [...IDENTITY, ...args], {
    cwd,
    encoding: 'utf8',
    stdio: 'pipe',
    env: { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: '1' },
  }).trim()

export const shell = (cwd, script) =>
  execFileSync('bash', ['--norc', '-ec', script], { cwd, encoding: 'utf8', env: { PATH: process.env.PATH } })

export function commitAll(folder) {
  git(folder, 'add', '-A')
  git(folder, 'commit', '-qm', 'change', '--allow-empty')
  return git(folder, 'rev-parse', 'HEAD')
}

export function repository(files: object = { 'a.txt': 'a\n' }, ...initFlags) {
  const folder = scratch(files)
  git(folder, 'init', '-q', '-b', 'main', ...initFlags)
  commitAll(folder)
  return folder
}

/** A new clone of `repo`, with the patch applied. */
export function applied(repo, patchFile) {
  const folder = scratch()
  git(folder, 'clone', '-q', repo, '.')
  git(folder, 'apply', patchFile)
  return folder
}
