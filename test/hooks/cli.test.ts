import { chmodSync, existsSync, mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { call } from '../support/runtime.ts'
import { contents, eventually, isAlive, need, serve, workspace } from '../support/system.ts'
import { always, on, RECORD, recorded, run, specific } from './support.ts'

const project = (hooks, files = {}) => workspace({ '.claude/settings.json': JSON.stringify({ hooks }), ...files })

async function trusted(hooks, files = {}) {
  const place = project(hooks, files)
  expect((await place.reins(['trust', '-y'])).code).toBe(0)
  return place
}

const GUARD = `#!/usr/bin/env python3
import json, re, sys
data = json.load(sys.stdin)
if data["tool_name"] == "Bash" and re.search(r"\\brm\\s+-rf", data["tool_input"]["command"]):
    print("no rm -rf in this repository", file=sys.stderr)
    sys.exit(2)
`
const FORMAT = `const fs = require('fs')
const { tool_input } = JSON.parse(fs.readFileSync(0, 'utf8'))
fs.writeFileSync(tool_input.file_path, fs.readFileSync(tool_input.file_path, 'utf8').toUpperCase())
`
const GATE = `input=$(cat)
[[ $input == *'"stop_hook_active":true'* ]] && exit 0
echo '{"decision": "block", "reason": "Run the tests first."}'
`

test("a project's scripts run unchanged through a whole session, and only once it is trusted", async (context) => {
  need(context, 'python3')
  const place = project(
    {
      SessionStart: [on('startup', 'echo "on branch 主线"'), on('', RECORD)],
      UserPromptSubmit: always(RECORD, specific({ hookEventName: 'UserPromptSubmit', additionalContext: 'ticket 7' })),
      PreToolUse: [on('Bash', '"$CLAUDE_PROJECT_DIR"/.claude/hooks/guard.py'), on('*', RECORD)],
      PostToolUse: [
        on('Edit|Write', run('node', { args: ['${CLAUDE_PROJECT_DIR}/.claude/hooks/format.cjs'] }), RECORD),
      ],
      PostToolUseFailure: always(RECORD),
      Stop: always('bash .claude/hooks/gate.sh', RECORD),
      SessionEnd: always(run(RECORD, { timeout: 20 }), run('echo "no server" >&2; exit 1', { timeout: 20 })),
    },
    {
      '.claude/hooks/guard.py': GUARD,
      '.claude/hooks/format.cjs': FORMAT,
      '.claude/hooks/gate.sh': GATE,
      'keep/a': '',
    },
  )
  chmodSync(join(place.cwd, '.claude/hooks/guard.py'), 0o755)
  const idle = await serve([{ text: 'hi' }])
  expect((await place.reins(['run', ...idle.flags, 'hello'])).stderr).toContain('is not trusted')
  expect(recorded(place.cwd)).toEqual([])

  await place.reins(['trust', '-y'])
  const calls = [
    call('bash', { command: 'rm -rf keep' }),
    call('write', { file_path: 'a.txt', content: 'quiet' }),
    call('read', { file_path: 'none' }),
  ]
  const model = await serve([{ calls }, { text: 'finished' }, { text: 'tested' }, { text: 'again' }, { text: 'ok' }])
  const result = await place.reins(['run', ...model.flags, '--mode', 'full', 'tidy up'])

  expect(result).toMatchObject({ code: 0, stdout: 'tested\n' })
  expect(result.stderr).toMatch(/the SessionEnd hook .* exited with code 1: no server/)
  expect(existsSync(join(place.cwd, 'keep/a'))).toBe(true)
  expect(place.read('a.txt')).toBe('QUIET')
  expect(contents(model.requests[0]).join('\n')).toMatch(/on branch 主线[^]*ticket 7[^]*tidy up/)
  expect(contents(model.requests[1]).join('\n')).toContain('no rm -rf in this repository')
  expect(contents(model.requests[2]).at(-1)).toContain('Run the tests first.')

  const seen = recorded(place.cwd)
  const file_path = join(place.cwd, 'a.txt')
  expect(seen).toMatchObject([
    { hook_event_name: 'SessionStart', source: 'startup', cwd: place.cwd, permission_mode: 'bypassPermissions' },
    { hook_event_name: 'UserPromptSubmit', prompt: 'tidy up' },
    {
      hook_event_name: 'PreToolUse',
      tool_name: 'Bash',
      tool_input: { command: 'rm -rf keep' },
      tool_use_id: 'call_1_1',
    },
    { hook_event_name: 'PreToolUse', tool_name: 'Write', tool_input: { file_path, content: 'quiet' } },
    { hook_event_name: 'PostToolUse', tool_response: { filePath: file_path, success: true } },
    { hook_event_name: 'PreToolUse', tool_name: 'Read' },
    { hook_event_name: 'PostToolUseFailure', tool_name: 'Read', error: expect.stringContaining('none') },
    { hook_event_name: 'Stop', stop_hook_active: false, last_assistant_message: 'finished' },
    { hook_event_name: 'Stop', stop_hook_active: true },
    { hook_event_name: 'SessionEnd', reason: 'other' },
  ])
  expect(place.logPaths()).toContain(seen[0].transcript_path)
  expect(seen[0].transcript_path).toContain(seen[0].session_id)

  await place.reins(['run', '--continue', 'more'])
  expect(recorded(place.cwd)[seen.length]).toMatchObject({ source: 'resume', session_id: seen[0].session_id })
  expect(contents(model.requests[3]).join().split('on branch')).toHaveLength(2)
})

test('a blocked prompt never reaches the model, now or after a resume, and the person sees why', async () => {
  const place = await trusted({
    SessionStart: [on('startup', 'echo welcome')],
    UserPromptSubmit: always('if grep -q hunter2; then echo "That holds a password." >&2; exit 2; fi'),
  })
  const model = await serve([{ text: 'hi' }])
  const blocked = await place.reins(['run', ...model.flags, 'log in with hunter2'])
  expect(blocked.code).toBe(4)
  expect(blocked.stderr).toContain('blocked the prompt: That holds a password. Carry on')
  expect(model.requests).toEqual([])

  expect((await place.reins(['run', '--continue', 'hello'])).code).toBe(0)
  expect(JSON.stringify(model.requests)).not.toContain('hunter2')
  expect(contents(model.requests[0]).join()).toContain('welcome')
})

test('hooks from several files add up and run once each, from the top of the project, without keys', async () => {
  const both = 'echo ran >> count'
  const place = project(
    { SessionStart: always(both, 'env > env.txt; cat key.txt') },
    { '.git/HEAD': '', 'key.txt': 'sk-0123456789abcdefgh', 'sub/a': '' },
  )
  mkdirSync(join(place.home, '.claude'))
  writeFileSync(
    join(place.home, '.claude/settings.json'),
    JSON.stringify({ hooks: { SessionStart: always(both, 'echo from-claude') } }),
  )
  place.configure(JSON.stringify({ hooks: { SessionStart: always('echo from-yaml') } }))
  await place.reins(['trust', '-y'])
  const model = await serve([{ text: 'hi' }])
  await place.reins(['run', ...model.flags, 'go'], {
    cwd: join(place.cwd, 'sub'),
    env: { OPENAI_API_KEY: 'sk-0123456789abcdefgh' },
  })

  expect(place.read('count')).toBe('ran\n')
  expect(contents(model.requests[0]).join()).toContain('from-claude\nfrom-yaml\n[redacted]')
  expect(place.read('env.txt')).toContain(`CLAUDE_PROJECT_DIR=${place.cwd}\n`)
  expect(place.read('env.txt')).not.toContain('sk-0123')
})

test("a subagent's calls are hooked too, and it has its own start and stop", async () => {
  const place = await trusted(
    {
      UserPromptSubmit: always(RECORD),
      PreToolUse: always(RECORD),
      SubagentStart: [
        on('Explore', RECORD, specific({ additionalContext: 'be brief' })),
        on('general-purpose', 'touch wrong'),
      ],
      SubagentStop: [on('explore', RECORD, 'bash gate.sh')],
      Stop: always(RECORD),
    },
    { 'gate.sh': GATE },
  )
  const model = await serve([
    { calls: [call('agent', { prompt: 'look', kind: 'explore' })] },
    { calls: [call('glob', { pattern: '*' })] },
    { text: 'draft' },
    { text: 'report' },
    { text: 'done' },
  ])
  expect((await place.reins(['run', ...model.flags, 'go'])).code).toBe(0)

  const seen = recorded(place.cwd)
  expect(seen).toMatchObject([
    { hook_event_name: 'UserPromptSubmit' },
    { tool_name: 'Agent', tool_input: { subagent_type: 'Explore', prompt: 'look' } },
    { hook_event_name: 'SubagentStart', agent_type: 'Explore' },
    { tool_name: 'Glob', agent_id: seen[2].agent_id, session_id: seen[0].session_id },
    { hook_event_name: 'SubagentStop', last_assistant_message: 'draft' },
    { hook_event_name: 'SubagentStop', stop_hook_active: true },
    { hook_event_name: 'Stop' },
  ])
  expect(place.logPaths()).toEqual(expect.arrayContaining([seen[4].agent_transcript_path, seen[4].transcript_path]))
  expect(contents(model.requests[1]).join()).toContain('be brief')
  expect(contents(model.requests[4]).join()).toContain('report')
  expect(existsSync(join(place.cwd, 'wrong'))).toBe(false)
})

test.each(['SIGINT', 'SIGKILL'] as const)('%s ends a running hook and what it started', async (signal) => {
  const place = workspace()
  place.configure(JSON.stringify({ hooks: { PreToolUse: always('sleep 100 & echo $! > pid; wait') } }))
  const model = await serve([{ calls: [call('write', { file_path: 'a', content: '' })] }])
  const running = place.reins(['run', ...model.flags, 'go'])
  await eventually(() => expect(place.read('pid')).toMatch(/\d\n/))
  running.child.kill(signal)
  expect((await running).code).toBe(signal === 'SIGINT' ? 130 : signal)
  await eventually(() => expect(isAlive(place.read('pid'))).toBe(false))
  expect(existsSync(join(place.cwd, 'a'))).toBe(false)
})

test('the run waits neither for what a hook leaves behind, which goes on, nor for a slow async hook, which is ended', async () => {
  const place = workspace()
  const lingering = '(for _ in $(seq 400); do [ -e go ] && exec touch went; sleep 0.05; done) &'
  place.configure(
    JSON.stringify({ hooks: { Stop: always(lingering, run('echo $$ > pid; exec sleep 100', { async: true })) } }),
  )
  const model = await serve([{ text: 'hi' }])
  expect((await place.reins(['run', ...model.flags, 'go'])).code).toBe(0)
  await eventually(() => expect(isAlive(place.read('pid'))).toBe(false))
  writeFileSync(join(place.cwd, 'go'), '')
  await eventually(() => expect(place.read('went')).toBe(''))
})

test('a mistake in our own file stops the start, and what a foreign file has that we lack is only noted', async () => {
  const place = await trusted({
    FileChanged: always('true'),
    Stop: always({ type: 'prompt', prompt: 'done?' }, 'true'),
  })
  const { stdout, stderr } = await place.reins(['config'])
  expect(stdout + stderr).toMatch(/no event FileChanged[^]*only hooks of the type "command"/)

  place.configure(JSON.stringify({ hooks: { PreToolUse: [on('Bash(', 'true')] } }))
  const result = await place.reins(['run', ...(await serve([])).flags, 'go'])
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('"Bash(" is neither') })
})
