import { existsSync, readFileSync, symlinkSync, utimesSync } from 'node:fs'
import { join } from 'node:path'
import { createSessionManager } from 'reins'
import { expect, onTestFinished, test } from 'vitest'
import { Transcript } from '../../src/protocol/transcript/reducer.ts'
import { finding, report, repositoryIn } from '../support/review.ts'
import { eventually, scratch, serve, workspace } from '../support/system.ts'

const textOf = ({ body }) => body.messages.map(({ content }) => content).join('\n')
const call = (name, args) => ({ calls: [{ name, arguments: args }] })

/** A session in this process, in a new repository. */
async function openSession(script, { files = {}, config = '', choice = {}, folder = '' } = {}) {
  const place = workspace(files)
  if (config) place.configure(config)
  const { baseUrl, requests } = await serve(script)
  const repository = repositoryIn(place.cwd)
  const manager = createSessionManager({ home: place.home })
  onTestFinished(async () => void (await manager.close()))
  const cwd = join(place.cwd, folder)
  const client = await manager.create({ cwd, choice: { model: 'compatible/test', baseUrl, ...choice } })
  const transcript = new Transcript()
  await client.events(0, (update) => update.kind === 'log' && transcript.apply(update.event))
  async function run(line) {
    const { output } = await client.runCommand(line)
    await client.whenIdle()
    return output
  }
  const lastReview = () => transcript.items.findLast((item) => item.kind === 'remark')?.review
  return {
    ...place,
    ...repository,
    client,
    transcript,
    requests,
    run,
    lastReview,
    asked: () => textOf(requests.at(-1)!),
  }
}

test('reins review prints checked findings as JSON, exits by severity, and a later run fixes some', async () => {
  const place = workspace({ 'a.js': 'one\ntwo\n', '.claude/commands/review.md': 'My own review.' })
  repositoryIn(place.cwd)
  const found = [finding('./a.js', 1, 'low'), finding(join(place.cwd, 'a.js'), 2, 'high')]
  const { flags, requests } = await serve([
    report(...found, finding('a.js', 3), finding('gone.js', 1)),
    report(...found),
    { text: 'It is mistaken.' },
    { text: 'Mine.' },
    report(...found),
  ])
  const first = await place.reins(['review', '--json', '--fail-on', 'high', '--focus', 'commit order', ...flags])
  const result = JSON.parse(first.stdout)
  expect([first.code, result.spend.requests]).toEqual([8, 2])
  expect(result.findings).toMatchObject([
    { number: 1, file: 'a.js', line: 2, severity: 'high', code: 'two' },
    { number: 2, file: 'a.js', line: 1, severity: 'low' },
  ])
  expect(textOf(requests[1])).toMatch(/says: commit order[^]* 2 \+two[^]*no line 3.*gone.js is not a file/)
  expect(first.stderr).toContain(`reins run --resume ${result.session} "/reins:review fix"`)

  await place.reins(['run', '--resume', result.session, '/reins:review fix high'])
  expect(textOf(requests[2])).toContain('1. [high] wrong at 2\n   a.js:2')
  expect(textOf(requests[2])).not.toContain('wrong at 1')
  await place.reins(['run', '--resume', result.session, '/review'])
  expect(textOf(requests[3])).toContain('My own review.')

  const [plain, words, option] = await Promise.all([
    place.reins(['review', '--fail-on', 'critical', ...flags]),
    place.reins(['review', 'this', 'code']),
    place.reins(['review', '--base=--output=x', ...flags]),
  ])
  expect(plain).toMatchObject({ code: 0, stdout: expect.stringMatching(/2 findings[^]*\[high\] wrong at 2/) })
  expect(words).toMatchObject({ code: 2, stderr: expect.stringContaining('reins run "review this code"') })
  expect(option).toMatchObject({ code: 2, stderr: expect.stringContaining('names no commit') })
})

test('the targets are the uncommitted changes, a root or merge commit, and a branch since its base', async () => {
  const { git, write, commit, run, asked, requests, lastReview } = await openSession(() => report(), {
    files: { 'sub/root.txt': 'root\n' },
    folder: 'sub',
  })
  const filesAsked = async (line) => (await run(line), Array.from(asked().matchAll(/^=== (.*)/gm), ([, name]) => name))
  await expect(run('/review commit')).rejects.toThrow('no commit yet')
  git('add', '.')
  write({ '新 file.txt': 'new\n' })
  expect(await filesAsked('/review')).toEqual(['root.txt (new file)', '../新 file.txt (new file)'])
  commit('First')
  expect(await run('/review')).toMatch(/nothing to review.*\/review commit/)
  write({ 'sub/.env': 'KEY=1\n' })
  await run('/review')
  expect(lastReview()).toMatchObject({ fileCount: 1, skipped: [{ file: '.env' }] })
  git('clean', '-fq')
  expect(requests).toHaveLength(1)
  expect(await filesAsked('/review commit')).toHaveLength(2)

  git('checkout', '-qb', 'topic')
  git('mv', 'sub/root.txt', 'sub/moved.txt')
  commit('Move it')
  git('checkout', '-q', 'main')
  commit('Go on', { 'sub/later.txt': 'later\n' })
  git('checkout', '-q', 'topic')
  expect(await filesAsked('/review branch')).toEqual(['moved.txt (renamed from root.txt)'])
  expect(lastReview()?.target).toBe('topic against main')
  git('merge', '-q', '--no-edit', 'main')
  expect(await filesAsked('/review commit HEAD look at the locks')).toEqual(['later.txt (new file)'])
  expect(asked()).toMatch(/first parent[^]*says: look at the locks/)
  for (const ref of ['--output=x', 'main..topic', '^main', 'HEAD:sub', 'nothing'])
    await expect(run(`/review commit ${ref}`)).rejects.toThrow('names no commit')
})

test("a review can't write in any mode, runs nothing from git's config, and shows no denied file", async () => {
  const attempts = [
    { name: 'write', arguments: { file_path: 'ran', content: '' } },
    { name: 'bash', arguments: { command: 'touch ran' } },
    { name: 'agent', arguments: { prompt: 'touch ran' } },
    { name: 'read_change', arguments: { path: 'private/old', view: 'before' } },
    { name: 'read_change', arguments: { path: 'private/old' } },
  ]
  const session = await openSession([{ text: 'Hello.' }, { calls: attempts }, report(finding('gone', 2))], {
    files: { a: 'one\n', gone: '1\n2\n', 'private/old': 'HIDDEN\n', '.gitattributes': '* filter=x.y diff=x\n' },
    config: 'permissions: { mode: full, allow: [bash, write], deny: ["read(private/**)"] }',
  })
  const { git, write, cwd, client, requests, asked } = session
  session.commit('First')
  await client.send({ as: 'followup', text: 'EARLIER TALK' })
  await client.whenIdle()
  git('rm', '-q', 'gone')
  write({ a: 'two\n', 'private/old': 'HIDDEN too\n', 'private/new': 'HIDDEN\n', binary: '\0' })
  symlinkSync(join(scratch({ outside: 'HIDDEN\n' }), 'outside'), join(cwd, 'link'))
  utimesSync(join(cwd, '.gitattributes'), 1, 1)
  for (const key of ['filter.x.y.clean', 'filter.x.y.process', 'diff.x.textconv', 'diff.external', 'core.fsmonitor'])
    git('config', key, `touch ${cwd}/ran #`)
  git('config', 'filter.x.y.required', 'true')
  const index = readFileSync(join(cwd, '.git/index'))

  await session.run('/review')
  expect(existsSync(join(cwd, 'ran'))).toBe(false)
  expect(readFileSync(join(cwd, '.git/index'))).toEqual(index)
  expect(requests[1].body.tools.map((tool) => tool.function.name).join()).toBe(
    'glob,grep,read,read_change,report_findings',
  )
  expect(asked()).toContain('1 +two')
  expect(asked()).not.toMatch(/HIDDEN|EARLIER TALK/)
  expect(session.lastReview()).toMatchObject({
    findings: [{ file: 'gone', code: '2' }],
    skipped: [{ file: 'private/old' }, { file: 'binary' }, { file: 'private/new' }],
  })
})

test('a diff that does not fit is read in pages, and what stays unread is named', async () => {
  const long = 'some text that fills a line\n'.repeat(1500)
  const { run, requests, lastReview } = await openSession(
    (request, index) => {
      const offset = /offset (\d+)\.\]$/.exec(request.messages.at(-1).content)?.[1]
      return index === 1 || offset ? call('read_change', { path: 'long', offset: Number(offset ?? 1) }) : report()
    },
    { files: { small: 'tiny\n', long, other: long }, choice: { contextWindow: 50_000 } },
  )
  await run('/review')
  expect(textOf(requests[0])).toMatch(/\+tiny[^]*did not fit[^]*- long[^]*- other/)
  expect(textOf(requests[1])).toContain('first read these diffs')
  expect(textOf(requests.at(-1)!)).toContain('1500 +some text')
  expect(lastReview()?.skipped).toEqual([{ file: 'other', reason: expect.stringContaining('did not read') }])
})

test('a review stops with Stop, fails without a report, and is told to the next turn alone', async () => {
  const words = { text: 'Looks fine.' }
  const script = [{ text: 'Hm', finish: 'never' }, words, words, words, report(finding('a', 1)), words, words]
  const { run, client, requests, transcript, asked } = await openSession(script, { files: { a: 'one\n' } })
  await expect(run('/review fix')).rejects.toThrow('no review to fix')
  const stopped = run('/review').catch(({ code }) => code)
  await eventually(() => expect(requests).toHaveLength(1))
  await expect(client.runCommand('/review')).rejects.toMatchObject({ code: 'AGENT_BUSY' })
  await client.cancel()
  expect(await stopped).toBe('CANCELLED')
  await client.whenIdle()
  await expect(run('/review')).rejects.toMatchObject({ code: 'NO_FITTING_ANSWER' })
  await run('/review')
  expect(transcript.children.map(({ status }) => status)).toEqual(['stopped', 'stopped', 'done'])
  expect(transcript.spend?.requests).toBeGreaterThanOrEqual(4)
  expect(await client.state()).toMatchObject({ isEmpty: false, title: 'Review of the uncommitted changes' })
  await expect(run('/review fix 2')).rejects.toThrow('no finding 2')
  await expect(run('/review fix 1 of sub-earlier')).rejects.toThrow('a later review')
  for (const text of ['Is the first one real?', 'Thanks.']) {
    await client.send({ as: 'followup', text })
    await client.whenIdle()
    expect(asked().match(/wrong at 1/g)).toHaveLength(1)
  }
})

test('/init drafts an AGENTS.md with an eye on other instructions, and then only edits it', async () => {
  const done = { text: 'Done.' }
  const write = (content) => call('write', { file_path: 'AGENTS.md', content })
  const edit = call('edit', { file_path: 'AGENTS.md', old_string: 'Draft', new_string: 'Better draft' })
  const { run, read, asked } = await openSession([write('Draft\n'), done, write('Lost\n'), edit, done], {
    files: { 'CLAUDE.md': 'Use tabs.', '.cursorrules': 'Be brief.' },
  })
  await run('/init mention the release steps')
  expect(asked()).toMatch(/Write an AGENTS.md[^]*CLAUDE.md, .cursorrules[^]*mention the release steps/)
  await run('/init')
  expect(asked()).toMatch(/Improve this project's AGENTS.md[^]*Edit it in place/)
  expect(read('AGENTS.md')).toBe('Better draft\n')
})

test('a finding may name a file as the diff shows it, however odd the name', async () => {
  const names = ['~', 'line\nbreak.txt']
  const { run, lastReview } = await openSession([report(finding('~', 1), finding(JSON.stringify(names[1]), 1))], {
    files: Object.fromEntries(names.map((name) => [name, 'text\n'])),
  })
  await run('/review')
  expect(lastReview()?.findings.map(({ file }) => file)).toEqual(names)
})

test('a review without a report tells what it cost, and where to read what the model wrote', async () => {
  const place = workspace({ 'a.js': 'one\n' })
  repositoryIn(place.cwd)
  const { flags } = await serve(() => ({ text: 'Line 1 is wrong.' }))
  const { code, stderr } = await place.reins(['review', ...flags])
  expect([code, stderr]).toEqual([6, expect.stringContaining('tokens in')])
  const [, ...advised] = /reins sessions show \S+/.exec(stderr)![0].split(' ')
  expect((await place.reins(advised)).stdout).toContain('Line 1 is wrong.')
})
