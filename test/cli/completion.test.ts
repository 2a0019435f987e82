import { chmodSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { CLI, eventually, need, scratch, serve, sessionId, startProcess, workspace } from '../support/system.ts'

const STARTS = {
  bash: ['bash --norc', 'eval "$(reins completion bash)"'],
  zsh: ['zsh -f', 'autoload compinit; compinit -uD; source <(reins completion zsh)'],
  fish: ['fish --no-config', 'set fish_autosuggestion_enabled 0; reins completion fish | source'],
}
const CASES = [
  ['sessions rew', 'sessions rewind'],
  ['run --mode=pl', 'run --mode=plan'],
  ['-m mine/q', '-m mine/qwen:8b'],
  ['run --output-schema sch', 'run --output-schema schema.json'],
]

test.for(Object.keys(STARTS))('Tab completes commands, values and files in %s', async (shell, context) => {
  need(context, shell)
  need(context, 'tmux')
  const place = workspace({ 'schema.json': '{}' })
  place.configure('models:\n  default: mine/qwen:8b\n')
  const bin = scratch({ reins: `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n` })
  chmodSync(join(bin, 'reins'), 0o755)
  const env = { ...place.env, PATH: `${bin}:${place.env.PATH}` }
  const tmux = (...args) => startProcess('tmux', ['-S', join(bin, 'socket'), ...args], { cwd: place.cwd, env })
  const shows = (text) => eventually(async () => expect((await tmux('capture-pane', '-p')).stdout).toContain(text))
  const [command, load] = STARTS[shell]
  await tmux('-f', '/dev/null', 'new-session', '-d', '-x', '200', ...command.split(' '))
  try {
    await tmux('send-keys', `${load}; echo load''ed`, 'Enter')
    await shows('loaded')
    for (const [typed, completed] of CASES) {
      await tmux('send-keys', 'C-u', `reins ${typed}`, 'Tab')
      await shows(`reins ${completed}`)
    }
  } finally {
    await tmux('kill-server')
  }
})

test('sessions are offered with their titles, and hidden commands are not', async () => {
  const { reins } = workspace()
  const { flags } = await serve([{ text: 'done' }])
  const id = sessionId(await reins(['run', ...flags, 'a title']))
  const asked = [['attach', ''], ['--resume', id.slice(0, 2)], ['h'], ['run', '--effort', 'm'], ['run', '--work']]
  const answers = await Promise.all(asked.map((words) => reins(['complete-words', '--', ...words])))
  expect(answers.map(({ stdout }) => stdout)).toEqual([
    `${id}\ta title\n`,
    `${id}\ta title\n`,
    expect.stringMatching(/^help\t.*\n$/),
    'minimal\t\nmedium\t\nmax\t\n',
    expect.stringMatching(/^--worktree\t/),
  ])
})
