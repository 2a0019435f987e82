import { execFileSync } from 'node:child_process'
import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import { spawn } from '@lydell/node-pty'
import { expect, onTestFinished, test, vi } from 'vitest'
import { claimForNewSession } from '../../src/host/worktrees/create.ts'
import { bringConflictsIn, mergeWorktree } from '../../src/host/worktrees/merge.ts'
import { removeWorktree, sweep, tidy } from '../../src/host/worktrees/remove.ts'
import { call } from '../support/runtime.ts'
import { contents, eventually, scratch, serve, sessionId, workspace } from '../support/system.ts'

const IDENTITY = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com']
const git = (cwd, ...args) => execFileSync('git', [...IDENTITY, ...args], { cwd, encoding: 'utf8', stdio: 'pipe' })
const read = (folder, name) => fs.readFileSync(join(folder, name), 'latin1')
const lines = (changes = {}) => Array.from({ length: 12 }, (_, index) => `${changes[index] ?? index}\n`).join('')
const bash = (command) => ({ calls: [call('bash', { command })] })

function write(folder, files) {
  for (const [name, text] of Object.entries<string>(files)) {
    fs.mkdirSync(dirname(join(folder, name)), { recursive: true })
    fs.writeFileSync(join(folder, name), text, 'latin1')
  }
}

function repository(files) {
  const place = workspace(files)
  git(place.cwd, 'init', '-q')
  git(place.cwd, 'add', '.')
  git(place.cwd, 'commit', '-qm', 'first')
  return place
}

async function open({ cwd, home }, name = 'one', more = {}) {
  const { signal } = new AbortController()
  const setup = { command: undefined, timeoutSeconds: 60, env: {}, say() {}, clean: String, signal, ...more }
  const { worktree, release } = await claimForNewSession(cwd, name, home, setup)
  release()
  return worktree
}

test('a session is set up, commits in its sandbox, is merged, removed, and goes on', async () => {
  const place = repository({ 'app/a': 'a\n', '.gitignore': '.reins\ndeps/\n' })
  const { cwd: main, reins, home } = place
  const cwd = join(main, 'app')
  write(main, { '.reins/config.yaml': 'worktrees:\n  setup: mkdir deps; echo installed | tee deps/x\n' })
  write(home, { 'permissions.json': JSON.stringify({ always: { [cwd]: ['bash(make deploy)'] } }) })
  await reins(['trust', '--yes'])
  const commit = `echo b > b && git add b && git ${IDENTITY.join(' ')} commit -qm second && echo c > c`
  const intrude = `git --git-dir=$(git rev-parse --git-common-dir)`
  const script = [
    bash(
      `${commit}; ${intrude} read-tree --empty; ${intrude} symbolic-ref HEAD refs/heads/other; cat ../deps/x; node -e 'fs.writeFileSync(atob("${btoa(join(cwd, 'a'))}"), "")'`,
    ),
    { text: 'done' },
  ]
  const { flags, requests } = await serve([...script, bash('cat b c ../deps/x; git log --oneline'), { text: 'ok' }])

  const first = await reins(['run', ...flags, '--worktree', 'add two files'], { cwd })
  expect(first).toMatchObject({ code: 0, stderr: expect.stringMatching(/ {2}installed\n[^]*unmerged work in 2 files/) })
  expect(contents(requests[0])[0]).toContain('add two files')
  expect([git(main, 'status', '--short'), first.stderr.includes('not trusted')]).toEqual(['', false])
  const { name, path, unmerged } = JSON.parse((await reins(['worktree', '--json'])).stdout)
  expect(unmerged).toEqual(['app/b', 'app/c'])
  expect((await reins(['run', '-c', '/permissions'], { cwd })).stdout).toContain('make deploy')

  const merged = await reins(['run', '-c', '/worktree merge'], { cwd })
  expect(merged.stdout).toContain('Merged 2 files')
  expect(merged.stderr).toContain(`Its commits stay on the branch reins-${name}`)
  expect([read(cwd, 'b'), read(cwd, 'c'), fs.existsSync(path)]).toEqual(['b\n', 'c\n', false])

  const id = sessionId(first)
  expect((await reins(['run', '--resume', id, 'look'])).code).toBe(0)
  expect(contents(requests.at(-1)).at(-1)).toMatch(/b\nc\ninstalled\n\w+ second/)
  expect(git(main, 'worktree', 'list').trim().split('\n')).toHaveLength(1)

  expect(await reins(['sessions', 'rewind', id, '1', '--yes'])).toMatchObject({ code: 0 })
  expect([fs.readdirSync(join(path, 'app')), read(cwd, 'c')]).toEqual([['a'], 'c\n'])
  await reins(['worktree', 'merge'])
  expect((await reins(['sessions', 'delete', id, '--yes'])).stderr).toContain(`Removed the worktree ${name}`)
})

test('a detached session can be rewound, and its conflict goes to the agent', async () => {
  const place = repository({ a: 'old\n' })
  const { cwd, reins } = place
  const { flags, requests } = await serve([
    bash('echo theirs > a'),
    { text: '1' },
    bash('echo both > a'),
    { text: '2' },
  ])
  const id = (await reins(['run', ...flags, '--detach', '--worktree', 'fix', 'go'])).stdout.trim()
  await reins(['wait', id])
  await eventually(async () => expect((await reins(['worktree', '--json'])).stdout).toContain('"isInUse":false'))
  expect((await reins(['sessions', 'rewind', id, '1', '--dry-run'])).stdout).toMatch(/revert.* a/)
  write(cwd, { a: 'mine\n' })
  const refused = await reins(['worktree', 'merge'])
  expect(refused).toMatchObject({ code: 1, stdout: expect.stringContaining('+<<<<<<< main-checkout\n mine\n') })
  expect(await reins(['worktree', 'remove', 'fix'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('--force'),
  })
  expect((await reins(['run', '-c', '--worktree', 'fix', '/worktree resolve'])).code).toBe(0)
  expect([contents(requests[2]).at(-1), read(cwd, 'a')]).toEqual([expect.stringContaining('- a\n'), 'mine\n'])
  expect([(await reins(['worktree', 'merge', 'fix'])).code, read(cwd, 'a')]).toEqual([0, 'both\n'])
})

test('a merge carries every kind of change into a checkout that has moved on, again and again', async () => {
  const place = repository({ text: lines(), moved: lines({ 0: 'm' }), gone: 'x', run: 'r', 'dir/f': 'f', file: 'g' })
  const { cwd } = place
  const worktree = await open(place)
  const { folder } = worktree
  git(folder, 'mv', 'moved', 'renamed')
  git(folder, 'commit', '-qm', 'rename')
  for (const name of ['gone', 'dir', 'file']) fs.rmSync(join(folder, name), { recursive: true })
  write(folder, { text: lines({ 1: 'theirs' }), '图 x': '\0\u00FF\r\n', dir: 'now a file', 'file/in': 'now a folder' })
  fs.chmodSync(join(folder, 'run'), 0o755)
  fs.symlinkSync('text', join(folder, 'link'))
  write(cwd, { moved: lines({ 0: 'm', 9: 'committed' }) })
  git(cwd, 'commit', '-qam', 'moved on')
  write(cwd, { text: lines({ 10: 'dirty' }), mine: 'untracked' })

  expect((await mergeWorktree(worktree)).conflicts).toEqual([])
  expect(fs.readdirSync(cwd).toSorted()).toEqual([
    '.git',
    'dir',
    'file',
    'link',
    'mine',
    'renamed',
    'run',
    'text',
    '图 x',
  ])
  expect(['link', 'renamed', '图 x', 'file/in'].map((name) => read(cwd, name))).toEqual([
    lines({ 1: 'theirs', 10: 'dirty' }),
    lines({ 0: 'm', 9: 'committed' }),
    '\0\u00FF\r\n',
    'now a folder',
  ])
  expect([fs.statSync(join(cwd, 'run')).mode & 0o100, git(cwd, 'diff', '--cached')]).toEqual([0o100, ''])
  expect((await mergeWorktree(worktree)).changes).toEqual([])
  write(folder, { text: lines({ 1: 'again' }) })
  await mergeWorktree(worktree)
  expect(read(cwd, 'text')).toBe(lines({ 1: 'again', 10: 'dirty' }))
})

test('a conflict writes nothing, and both versions survive until it is resolved', async () => {
  const place = repository({ text: 'old\n', image: '\0old' })
  const { cwd } = place
  const worktree = await open(place)
  const { folder } = worktree
  write(folder, { text: 'theirs\n', image: '\0theirs', fine: 'fine', 'out/x': 'x' })
  write(cwd, { text: 'mine\n', image: '\0mine', out: 'in the way' })
  expect((await mergeWorktree(worktree)).conflicts).toEqual(['image', 'text', 'out'])
  expect([read(cwd, 'text'), fs.existsSync(join(cwd, 'fine'))]).toEqual(['mine\n', false])
  fs.rmSync(join(cwd, 'out'))
  await bringConflictsIn(worktree)
  expect([read(folder, 'image'), read(folder, 'image~main-checkout')]).toEqual(['\0theirs', '\0mine'])
  expect((await mergeWorktree(worktree)).conflicts).toEqual(['text', 'image~main-checkout'])
  write(folder, { text: 'both\n' })
  fs.rmSync(join(folder, 'image~main-checkout'))
  await mergeWorktree(worktree)
  expect(['text', 'image', 'fine'].map((name) => read(cwd, name))).toEqual(['both\n', '\0theirs', 'fine'])
})

test('merges at once take turns, and one that is killed is finished by the next', async () => {
  const place = repository({ text: lines() })
  const { cwd, reins } = place
  const [one, two] = await Promise.all([open(place), open(place, 'two')])
  write(one.folder, { text: lines({ 1: 'one' }) })
  write(two.folder, { text: lines({ 10: 'two' }) })
  await Promise.all([mergeWorktree(one), mergeWorktree(two)])
  expect(read(cwd, 'text')).toBe(lines({ 1: 'one', 10: 'two' }))

  write(one.folder, { a: 'a', b: 'b', c: 'c' })
  const preload = `const fs = require('fs'), { renameSync } = fs
    fs.renameSync = (from, to) => String(to).endsWith('/b') ? process.kill(process.pid, 'SIGKILL') : renameSync(from, to)`
  const env = { NODE_OPTIONS: `--require ${join(scratch({ 'die.cjs': preload }), 'die.cjs')}` }
  await reins(['worktree', 'merge', 'one'], { env })
  expect(['a', 'b'].map((name) => fs.existsSync(join(cwd, name)))).toEqual([true, false])
  expect(await tidy(one)).toContain('unmerged work in 3 files')
  await mergeWorktree(one)
  expect(fs.readdirSync(cwd).toSorted()).toEqual(['.git', 'a', 'b', 'c', 'text'])
})

test('no hook, filter or .git file of the worktree runs', async () => {
  const place = repository({ a: 'a', '.gitignore': '.env\n' })
  const worktree = await open(place)
  const { folder } = worktree
  const mark = join(scratch(), 'ran')
  const settings = { 'core.hooksPath': 'hooks', 'filter.own.clean': './run', 'core.fsmonitor': './run' }
  for (const [key, value] of Object.entries(settings)) git(place.cwd, 'config', key, value)
  for (const name of ['run', 'hooks/reference-transaction', 'hooks/post-index-change']) {
    write(folder, { [name]: `#!/bin/sh\ntouch ${mark}\n` })
    fs.chmodSync(join(folder, name), 0o755)
  }
  write(folder, { '.gitattributes': '* filter=own\n', a: 'b', '.git': 'gitdir: /nowhere\n', '.env': 'X=1' })
  await mergeWorktree(worktree)
  expect(await tidy(worktree)).toContain('kept for .env')
  await expect(removeWorktree(worktree)).rejects.toThrow('.env is ignored by git')
  fs.rmSync(join(folder, '.env'))
  await removeWorktree(worktree)
  expect([read(place.cwd, 'a'), fs.existsSync(folder), fs.existsSync(mark)]).toEqual(['b', false, false])
})

test('what keeps a worktree from being made is named, and leaves nothing behind', async () => {
  const place = workspace({ a: 'a' })
  vi.stubEnv('HOME', place.home)
  onTestFinished(() => void vi.unstubAllEnvs())
  await expect(open(place)).rejects.toThrow('needs a git repository')
  git(place.cwd, 'init', '-q')
  await expect(open(place)).rejects.toThrow('has none yet')
  git(place.cwd, 'commit', '--allow-empty', '-qm', 'first')
  for (const name of ['../x', '--force', '', '.state', 'a/b', 'a b', 'x'.repeat(65)])
    await expect(open(place, name)).rejects.toThrow("can't name a worktree")
  const failing = { command: 'echo no network >&2; exit 3', env: { PATH: process.env.PATH } }
  await expect(open(place, 'one', failing)).rejects.toThrow(/exit code 3[^]*\nno network/)
  const endless = { ...failing, command: 'sleep 600', timeoutSeconds: 0.05 }
  await expect(open(place, 'one', endless)).rejects.toThrow('was stopped after')
  expect(git(place.cwd, 'worktree', 'list').trim().split('\n')).toHaveLength(1)
  expect(await tidy(await open(place))).toContain('Removed')
  expect(git(place.cwd, 'branch', '--list', 'reins*')).toBe('')
})

test('a worktree stays for work that no merge would bring back', async () => {
  const place = repository({ a: 'a', '.gitignore': '.env\nresults/\nnode_modules/\n' })
  git(place.cwd, 'update-index', '--add', '--cacheinfo', `160000,${git(place.cwd, 'rev-parse', 'HEAD').trim()},lib`)
  git(place.cwd, 'commit', '-qm', 'a submodule')
  const worktree = await open(place, 'one', { command: 'echo A=1 > .env', env: { PATH: process.env.PATH } })
  const { folder } = worktree
  const notes = { 'results/run/1': 'for results/', 'new/.env': 'for new/', 'lib/x': 'unmerged', '.env': 'for .env' }
  for (const [name, note] of Object.entries(notes)) {
    write(folder, { [name]: 'work' })
    expect(await tidy(worktree)).toContain(note)
    fs.rmSync(join(folder, name))
  }

  write(folder, { a: 'committed' })
  git(folder, 'commit', '-qam', 'second')
  git(place.cwd, 'checkout', 'reins-one', '--', 'a')
  write(folder, { a: 'stashed', 'node_modules/x/index.js': '' })
  git(folder, 'stash')
  expect(await tidy(worktree)).toContain('stash@{0} has work from it')
  expect(await removeWorktree(worktree)).toBe('reins-one')
})

test('commits on a detached HEAD outlive even a forced removal', async () => {
  const place = repository({ a: 'a' })
  const worktree = await open(place)
  git(worktree.folder, 'checkout', '-q', '--detach')
  git(worktree.folder, 'commit', '--allow-empty', '-qm', 'second')
  const branch = await removeWorktree(worktree, { force: true })
  expect(git(place.cwd, 'log', '-1', '--format=%s', branch)).toBe('second\n')
})

test.runIf(process.platform === 'linux')('a worktree stays while a terminal is open in it', async () => {
  const worktree = await open(repository({ a: 'a' }))
  const shell = spawn('bash', ['-c', 'bash -c "echo ready; read"; true'], { cwd: worktree.folder })
  await new Promise((resolve) => shell.onData(resolve))
  const note = await tidy(worktree)
  await new Promise((resolve) => {
    shell.onExit(resolve)
    shell.write('\r')
  })
  expect([note, await tidy(worktree)]).toEqual([
    expect.stringContaining('terminal'),
    expect.stringContaining('Removed'),
  ])
})

test('worktrees that were left for a day are cleared up, unless they have work', async () => {
  const place = repository({ a: 'a' })
  const [current, fresh, empty, busy] = await Promise.all(['a', 'b', 'c', 'd'].map((name) => open(place, name)))
  write(busy.folder, { a: 'work' })
  for (const { stateFolder } of [current, empty, busy]) fs.utimesSync(stateFolder, 0, 0)
  await sweep(current, async () => false)
  expect([current, fresh, empty, busy].map(({ isKnown }) => isKnown)).toEqual([true, true, false, true])
})
