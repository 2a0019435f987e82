import { readdirSync } from 'node:fs'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { call } from '../support/runtime.ts'
import { eventually, parseLines, serve, workspace } from '../support/system.ts'
import { openTui } from '../support/tui.ts'
import { startWeb } from '../support/web.ts'
import { openApp } from '../web/support.ts'

const bash = (command, more = {}) => ({ calls: [call('bash', { command, ...more })] })
const edit = (file_path, old_string, new_string) => ({
  calls: [call('read', { file_path }), call('edit', { file_path, old_string, new_string })],
})
const CLAIM = { text: 'All is fixed.' }

const FILES = { 'a.txt': 'old\n', 'c.txt': 'one\ntwo\n', 'check.sh': 'grep -q right a.txt' }
const WORK = [
  bash('sh check.sh'),
  bash('echo b > b.txt; rm c.txt'),
  bash('sh check.sh'),
  edit('a.txt', 'old', 'new'),
  CLAIM,
]
const SUMMARY = [
  'Changed 3 files:',
  '  c.txt (deleted, -2)',
  '  a.txt (+1 -1)',
  '  b.txt (created, +1)',
  'Ran 3 commands, 2 failed:',
  '  ✓ echo b > b.txt; rm c.txt',
  '  ✗ sh check.sh (2 runs, 2 failed)',
  'Files changed after the last command.',
]

async function run(script, flags: string[] = [], files: object = FILES) {
  const place = workspace(files)
  const server = await serve(script)
  const running = place.reins([
    'run',
    ...server.flags,
    '--mode',
    'full',
    '--set',
    'follow-through=false',
    ...flags,
    'go',
  ])
  return { ...place, running }
}

async function summaryOf(script, flags: string[] = [], files?) {
  const { running, ...place } = await run(script, ['--json', ...flags], files)
  const { type, summary } = parseLines((await running).stdout).at(-1)
  expect(type).toBe('turn/end')
  return { ...place, summary }
}

test('a run sums up on stderr, and show and export say the same later', async () => {
  const { running, reins, id } = await run(WORK)
  const { stdout, stderr } = await running
  expect(stdout).toBe('All is fixed.\n')
  const later = await Promise.all(['show', 'export'].map((command) => reins(['sessions', command, id()])))
  for (const text of [stderr, ...later.map((one) => one.stdout)]) expect(text).toContain(`\n${SUMMARY.join('\n')}\n`)
})

test.each([
  ['only talks', [], ''],
  ['only reads', [{ calls: [call('read', { file_path: 'a.txt' })] }], 'No files changed.\n'],
  ['edits in vain', [edit('a.txt', 'absent', 'x')], 'No files changed.\n1 call failed or did not run.\n'],
  [
    'runs sed in vain',
    [bash('sed -i s/absent/x/ a.txt')],
    'No files changed.\nRan 1 command:\n  ✓ sed -i s/absent/x/ a.txt\n',
  ],
  [
    'undoes its edit',
    [edit('a.txt', 'old', 'new'), bash('echo old > a.txt')],
    'No files changed.\nRan 1 command:\n  ✓ echo old > a.txt\n',
  ],
  ['runs nothing', [edit('a.txt', 'old', 'new')], 'Changed 1 file:\n  a.txt (+1 -1)\nRan no commands.\n'],
  [
    'starts a job',
    [bash('sleep 60', { run_in_background: true })],
    'It is not known whether files changed.\nRan 1 command:\n  & sleep 60 (in the background)\n',
  ],
])('a turn that %s', async (_name, steps, expected) => {
  const { running, reins, id } = await run([...steps, CLAIM])
  await running
  const { stdout } = await reins(['sessions', 'show', id()])
  expect(/All is fixed\.\n(?: {2}.*\n)?([^]*?)(This turn, |Note: |$)/.exec(stdout)![1]).toBe(expected)
})

test("--json has it on turn/end, with a subagent's work and without a command that was refused", async () => {
  const delegate = { calls: [call('agent', { prompt: 'fix a.txt' })] }
  const script = [delegate, edit('a.txt', 'old', 'right'), bash('sh check.sh'), CLAIM, bash('rm c.txt'), CLAIM]
  expect((await summaryOf(script, ['--deny', 'bash(rm *)'])).summary).toEqual({
    files: [{ path: 'a.txt', kind: 'changed', added: 1, removed: 1 }],
    commands: [{ command: 'sh check.sh', runs: 1, failures: 0, outcome: 'succeeded' }],
    failedCalls: 1,
    lastChange: 'before',
    isIncomplete: false,
    skipsIgnored: false,
  })
})

test('a turn whose process died in a command does not claim that nothing changed', async () => {
  const { running, reins, read, id } = await run([bash('echo new > a.txt; sleep 60'), CLAIM])
  await eventually(() => expect(read('a.txt')).toBe('new\n'))
  running.child.kill('SIGKILL')
  await running
  await reins(['run', '--continue'])
  expect((await reins(['sessions', 'show', id()])).stdout).toMatch(
    /It is not known whether files changed\.\n.*process died/,
  )
})

test('after any commands, the files listed are those that differ', async () => {
  const name = fc.constantFrom('a', 'b', 'c', 'd')
  const command = fc.oneof(
    fc.tuple(fc.constantFrom('x', 'y'), fc.constantFrom('>', '>>'), name).map((words) => `echo ${words.join(' ')}`),
    fc.tuple(fc.constantFrom('mv', 'cp', 'rm -f', 'sed -i s/x/y/'), name, name).map((words) => words.join(' ')),
  )
  const before = { a: 'x\n', b: 'y\n' }
  const check = async (commands: string[]) => {
    const { summary, cwd, read } = await summaryOf([...commands.map((one) => bash(one)), CLAIM], [], before)
    const after = Object.fromEntries(readdirSync(cwd).map((path) => [path, read(path)]))
    const size = (text = '') => text.split('\n').length
    const expected = Object.keys({ ...before, ...after })
      .filter((path) => before[path] !== after[path])
      .map((path) => {
        const kind = !before[path] ? 'created' : after[path] ? 'changed' : 'deleted'
        return `${path} ${kind} ${size(after[path]) - size(before[path])}`
      })
    const listed = summary.files.map(({ path, kind, added, removed }) => `${path} ${kind} ${added - removed}`)
    expect(listed.toSorted()).toEqual(expected.toSorted())
  }
  await fc.assert(fc.asyncProperty(fc.array(command, { minLength: 6, maxLength: 12 }), check), { seed: 1, numRuns: 5 })
})

test('a page of the log that starts in mid-turn has all that the summary needs', async () => {
  const { running, ...place } = await run(WORK)
  await running
  const { context, events } = await (await startWeb(place)).api('GET', `/api/sessions/${place.id()}/log?steps=2`)
  const effects = [...context, ...events].filter(({ type }) => type === 'tool/effects')
  expect(effects.map(({ data }) => data.name)).toEqual(['bash', 'bash', 'bash', 'edit'])
})

test('the terminal shows it, and again after a resume', async (context) => {
  const tui = await openTui(context, WORK, { files: FILES, args: '--mode full' })
  const drawn = SUMMARY.map((line) => `│ ${line}`).join('\n')
  await tui.say('go')
  await eventually(() => expect(tui.screen()).toContain(drawn))
  tui.press('C-d')
  await tui.shows(/--resume/)
  await tui.start('--continue')
  await eventually(() => expect(tui.screen()).toContain(drawn))
})

test('the web app shows it, and again after a reload', async (context) => {
  const app = await openApp(context, WORK, { files: FILES })
  const { page } = app
  const shown = () => page.getByLabel('What this turn changed and ran').locator('p').allInnerTexts()
  await page.getByLabel('Mode', { exact: true }).selectOption('full')
  await page.getByRole('button', { name: 'Switch to full' }).click()
  await app.say('go')
  await eventually(async () => expect(await shown()).toEqual(SUMMARY.map((line) => line.trim())))
  await page.reload()
  await eventually(async () => expect(await shown()).toEqual(SUMMARY.map((line) => line.trim())))
})
