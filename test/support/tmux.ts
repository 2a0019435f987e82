import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import { onTestFinished } from 'vitest'
import { CLI, need } from './system.ts'

/** A shell in a real terminal, on a tmux server of its own, where `reins` is the built command. */
export function openTerminal(context, { cwd, home, env }) {
  need(context, 'tmux')
  const options = { cwd, env: { ...env, LANG: 'C.UTF-8', HISTFILE: '/dev/null' }, encoding: 'utf8' } as const
  const tmux = (...args) => execFileSync('tmux', ['-u', '-S', join(home, 'tmux'), '-f', '/dev/null', ...args], options)
  tmux('new-session', '-d', '-x', '120', '-y', '40', 'bash --norc')
  onTestFinished(() => void tmux('kill-server'))
  const type = (line) => tmux('send-keys', '-l', `${line}\n`)
  type(`reins() { '${process.execPath}' '${CLI}' "$@"; }; PS1='[$?] '; clear`)
  return { type, press: (key) => tmux('send-keys', key), screen: () => tmux('capture-pane', '-p', '-J').trimEnd() }
}
