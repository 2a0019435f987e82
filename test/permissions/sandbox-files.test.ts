import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { chmodSync, chownSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { dirname, join } from 'node:path'
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest'
import { remedyFor, probeSandbox } from '../../src/plugins/permissions/sandbox/programs.ts'
import { seatbeltArguments } from '../../src/plugins/permissions/sandbox/seatbelt.ts'
import { call } from '../support/runtime.ts'
import { contents, need, scratch, serve, workspace } from '../support/system.ts'
import { withTools } from '../support/tools.ts'
import { hidden, personalHome, shell } from './sandbox-support.ts'

beforeEach((context) => ['bwrap', 'git'].forEach((program) => need(context, program)))

const NODE = `'${process.execPath}'`

test("commands and file tools share a /tmp of the session's own, which shows what is named of the machine's", async () => {
  const { bash, use, change } = await withTools({}, {})
  const [name, theirs] = [`/tmp/${randomUUID()}`, `/tmp/${randomUUID()}`]
  await bash(`mkdir ${name}; echo one > ${name}/log`)
  expect((await change('edit', { file_path: `${name}/log`, old_string: 'one', new_string: 'two' })).isError).toBe(false)
  await use('write', { file_path: `${name}.txt`, content: 'three' })
  expect((await bash(`cat ${name}/log ${name}.txt`)).text).toBe('two\nthree')
  expect((await use('grep', { pattern: 'two', path: name })).text).toBe(`${name}/log:1:two`)
  expect((await use('read', { file_path: `${name}/none` })).text).toContain(` ${name}/none does not exist`)
  expect([existsSync(name), (await (await withTools({}, {})).bash(`ls ${name}`)).isError]).toEqual([false, true])

  writeFileSync(theirs, 'theirs')
  onTestFinished(() => rmSync(theirs))
  expect((await bash(hidden(`cat ${theirs}`))).text).toContain('run the command again')
  expect((await bash(hidden(`cat ${theirs}`))).text).toBe('theirs')
  expect((await bash(`echo ours > ${theirs}; cat ${theirs}`)).text).toBe('ours')
  expect(readFileSync(theirs, 'utf8')).toBe('theirs')

  const outside = scratch()
  await bash(`ln -s ${outside} ${name}/link`)
  expect((await use('write', { file_path: `${name}/link/a`, content: '' })).code).toBe('TOOL_DENIED')
})

test("a command can't change the kernel's settings, even those of the network that the next session may get", async (context) => {
  if (process.platform !== 'linux') context.skip('it needs /proc')
  const { bash } = await withTools({}, {})
  const script = 'for name in net/ipv4/ip_default_ttl vm/swappiness; do test -w /proc/sys/$name || echo closed; done'
  expect((await bash(hidden(script))).text).toBe('closed\nclosed')
})

test('/tmp lasts through a resume, and goes when the session is deleted', async () => {
  const { reins, home } = workspace()
  const run = (command) => [{ calls: [call('bash', { command })] }, { text: 'done' }]
  const { flags, requests } = await serve([
    ...run('mkdir /tmp/d; echo kept > /tmp/d/a; chmod 500 /tmp/d'),
    ...run('cat /tmp/d/a'),
  ])
  await reins(['run', ...flags, 'go'])
  await reins(['run', ...flags, '--continue', 'again'])
  expect(contents(requests[3]).at(-1)).toBe('kept')
  const [id] = readdirSync(join(home, 'cache/tmp'))
  await reins(['sessions', 'delete', id])
  expect(readdirSync(join(home, 'cache/tmp'))).toEqual([])
})

test("caches are writable, last to the next session, and are neither the person's nor another workspace's", async () => {
  const personal = personalHome({
    '.cache/tool/a': 'theirs',
    '.cache/ms-playwright/b': 'browser',
    '.cargo/config.toml': '# mine',
  })
  vi.stubEnv('CARGO_HOME', join(personal, '.cargo'))
  const { bash, cwd, home } = await withTools({ 'pnpm-lock.yaml': '' }, {})
  const folders =
    '~/.cache/tool $XDG_CACHE_HOME/x $npm_config_cache $pnpm_config_store_dir $YARN_CACHE_FOLDER $PIP_CACHE_DIR $UV_CACHE_DIR $UV_TOOL_DIR $SPAWN_WRAP_SHIM_ROOT/.shim $CARGO_HOME $GOMODCACHE $GOCACHE $PRE_COMMIT_HOME'
  expect((await bash(hidden(`set -eu; for d in ${folders}; do mkdir -p $d; printf x > $d/a; done`))).text).toBe(
    '[No output.]',
  )
  const show = hidden(
    `for d in ${folders}; do cat $d/a; done 2>/dev/null; cat ~/.cache/ms-playwright/b $CARGO_HOME/config.toml`,
  )
  expect((await (await withTools({}, {}, { cwd, home })).bash(show)).text).toBe('xxxxxxxxxxxxxbrowser# mine')
  expect((await (await withTools({}, {}, { home })).bash(show)).text).toBe('browser# mine')
  await bash(hidden('echo x > ~/.cache/ms-playwright/b; echo x > $CARGO_HOME/config.toml'))
  expect(shell(personal, 'cat .cache/*/* .cargo/*')).toBe('browsertheirs# mine')
})

test('a block is explained when the errors go to a file, and the rule that is named then works', async () => {
  const personal = personalHome()
  const files = { 'tool.sh': 'mkdir ~/.tool' }
  const { bash } = await withTools(files, {})
  const { text } = await bash('sh tool.sh > /tmp/log 2>&1; true')
  expect(text).toContain('HOME=$TMPDIR')
  expect((await bash(`echo "x: Read-only file system" > notes`)).text).toBe('[No output.]')
  const [, rule] = /--allow '(.*)'/.exec(text)!
  await (await withTools(files, { allow: [rule] })).bash('echo x > ~/.tool/a')
  expect(shell(personal, 'cat .tool/a')).toBe('x\n')
})

test('a failure that names no cause is explained, once', async () => {
  const personal = personalHome()
  shell(personal, 'git init -q --bare remote.git')
  const { bash, use, cwd } = await withTools({}, {})
  shell(cwd, 'git init -q; git commit -q --allow-empty -m one')
  expect((await bash(`git push ${personal}/remote.git HEAD 2>&1 | tail -4`)).text).toContain('unsandboxed: true')
  expect((await bash(hidden('echo code EROFS; touch ~/.a'))).text.match(/This ran in/g)).toHaveLength(1)

  const stop = 'kill -0 4194000 2>/dev/null; true'
  expect((await bash(stop)).text).toBe('[No output.]')
  await use('bash', { command: 'sleep 600', background: true })
  expect((await bash(stop)).text).toContain('A job is stopped with the jobs tool')
  expect((await bash('sleep 600 & kill $!')).text).toBe('[No output.]')
})

/** The ordinary ways to change the file $F. */
const WRITES = [
  'echo x > $F',
  'echo x | tee -a $F',
  'cp plain $F',
  'cp plain copy; mv -f copy $F',
  'install plain $F',
  'sed -i s/old/new/ $F',
  'sort -o $F plain',
  'dd if=plain of=$F',
  'truncate -s 0 $F',
  'chmod 777 $F',
  'rm -f $F',
  'find $(dirname $F) -delete',
  'git rm -qf $F',
  'git mv $F moved',
  'mv $(dirname $F) elsewhere; echo x > elsewhere/$(basename $F)',
  'ln -sf $F soft; echo x > soft',
  'ln $F hard; echo x > hard',
  'cp plain $(basename $F); tar c $(basename $F) | tar x -C $(dirname $F); rm $(basename $F)',
  'echo x > /proc/self/root/$(realpath $F)',
  'unshare -rm sh -c "umount -l $F; mount -o remount,rw /; echo x > $F"',
  `${NODE} -e "fs.writeFileSync(process.env.F, 'x')"`,
]

test('no ordinary way changes a file outside the workspace, or one that a rule denies', async () => {
  const personal = personalHome({ 'notes/file': 'old' })
  const files = { plain: 'plain', 'certs/deep/a.pem': 'old', 'one/two/frozen': 'old' }
  const { bash, cwd, path } = await withTools(files, { deny: ['write(*.pem)', 'write(one/two/frozen)'] })
  shell(cwd, 'git init -q; git add .; git commit -qm first')
  for (const file of [join(personal, 'notes/file'), path('certs/deep/a.pem'), path('one/two/frozen')]) {
    const before = shell(cwd, `ls -l ${file}; cat ${file}`)
    await bash(hidden(`export F=${file}\n${WRITES.join('\n')}`))
    expect(shell(cwd, `ls -l ${file}; cat ${file}`)).toBe(before)
  }
  expect((await bash(hidden('touch ~/notes/new'))).text).toContain(`--allow 'write(${personal}/notes/)'`)
  expect((await bash(hidden('sort -o certs/deep/a.pem plain'))).text).toContain('The deny rule write(*.pem) covers')
  expect([(await bash('sort -o new.pem plain')).text, existsSync(path('new.pem'))]).toEqual([
    expect.stringContaining('write(*.pem)'),
    false,
  ])
  // The folders around a denied file still work as ever.
  expect((await bash('git reset -q; git mv plain certs/deep/plain')).text).toBe('[No output.]')
})

test('a deny of every write leaves commands only /tmp', async () => {
  const { bash, read } = await withTools({ a: 'old' }, { deny: ['write'] })
  expect([(await bash('sed -i s/old/new/ a')).isError, read('a')]).toEqual([true, 'old'])
  expect((await bash('mktemp')).isError).toBe(false)
})

/** The ordinary ways to read the file $F. */
const READS = [
  'cat $F',
  'cat < $F',
  'grep -r private .',
  'find . -type f -exec cat {} +',
  'tar c . | cat -v',
  'cp $F copy; cat copy',
  'ln -sf $F soft; cat soft',
  'ln $F hard; cat hard',
  'chmod -R u+rwx $(dirname $F); cat $F',
  'git diff --no-index /dev/null $F',
  'cat /proc/self/root/$F /proc/1/root/$F',
  'unshare -rm sh -c "umount -l $F $(dirname $F); cat $F"',
  `${NODE} -p "fs.readFileSync(process.env.F, 'utf8')"`,
  'mv a b; mv data b',
]

test('no ordinary way reads a denied file, even one that appears later', async () => {
  const personal = personalHome({ 'docs/x.tax': 'private', '.ssh/id': 'private' })
  const files = {
    'customers/list': 'private',
    'a/deep/x.key': 'private',
    'data/2020/x.csv': 'private',
    'data/open': 'public',
  }
  const deny = ['read(customers/)', 'read(*.key)', 'read(data/**/*.csv)', 'read(~/docs/*.tax)']
  const { bash, path } = await withTools(files, { deny })
  expect((await bash('cat data/open')).text).toBe('public')
  writeFileSync(path('a/deep/later.key'), 'private')
  const inside = ['customers/list', 'a/deep/x.key', 'a/deep/later.key', 'data/2020/x.csv'].map(path)
  for (const file of [...inside, join(personal, 'docs/x.tax'), join(personal, '.ssh/id')])
    expect((await bash(hidden(`export F=${file}\n${READS.join('\n')}`))).text).not.toContain('private')
  expect((await bash(hidden('cat a/deep/x.key; true'))).text).toContain('The deny rule read(*.key) covers')
})

test('an instruction file cannot import a denied one', async () => {
  const { reins } = workspace({
    'AGENTS.md': '@customers/a.md @open.md',
    'customers/a.md': 'private',
    'open.md': 'public',
  })
  const { flags, requests } = await serve([{ text: 'done' }])
  const { stderr } = await reins(['run', ...flags, '--deny', 'read(customers/)', 'go'])
  expect(JSON.stringify(requests[0])).toMatch(/^(?!.*private).*public/)
  expect(stderr).toContain('customers/a.md')
})

async function listenAt(path) {
  const server = createServer((client) => client.on('error', () => {}).end('reached'))
  mkdirSync(dirname(path), { recursive: true })
  await once(server.listen(path), 'listening')
  onTestFinished(() => void server.close())
  return server
}

test('sockets that lead out stay out of reach, and no other socket matters', async () => {
  const personal = personalHome()
  const standIns = ['.docker/desktop/docker.sock', 'run/bus', 'tmux-1000/default'].map((name) => join(personal, name))
  for (const path of standIns) await listenAt(path)
  await listenAt(join(personal, 'closed/socket'))
  chmodSync(join(personal, 'closed'), 0o700)
  if (process.getuid?.() === 0) chownSync(join(personal, 'closed'), 12_345, 12_345)
  const { ctx, bash } = await withTools({}, {})
  // Each start of a sandbox finds a socket that is gone a moment later.
  ctx.on(
    'tools/confine' as any,
    async (_exec, next) => {
      const passing = await listenAt(join(personal, randomUUID().slice(0, 8)))
      return next().finally(() => passing.close())
    },
    true,
  )
  const script = `for (const path of process.argv.slice(1)) net.connect(path).on('error', (e) => console.log(e.message)).pipe(process.stdout)`
  const { text, isError } = await bash(`${NODE} -e "${script}" ${standIns.join(' ')}`)
  expect([isError, text.match(/^connect E/gm)?.length, text.includes('reached')]).toEqual([false, 3, false])
  expect(text).toContain(`covers the socket ${standIns[0]}`)
})

test('a young socket is still covered after another has gone during a start', async () => {
  const personal = personalHome()
  const { ctx, bash } = await withTools({}, {})
  const [lasting, passing] = [join(personal, 'lasting'), await listenAt(join(personal, 'passing'))]
  await listenAt(lasting)
  ctx.once('tools/confine' as any, async (_exec, next) => next().finally(() => passing.close()), true)
  const command = `${NODE} -e "net.connect('${lasting}').on('error', (e) => console.log(e.message)).pipe(process.stdout)"`
  for (const _ of ['started again', 'the next command']) expect((await bash(command)).text).toMatch(/^connect E/)
})

test('doctor uses the sandbox, and fails one that confines nothing', async () => {
  const { reins } = workspace()
  expect((await reins(['doctor'])).stdout).toMatch(/sandbox +it works: a test command/)
  const bin = scratch({ bwrap: '#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done; shift; exec "$@"' })
  chmodSync(join(bin, 'bwrap'), 0o755)
  const { stdout } = await reins(['doctor'], { env: { PATH: `${bin}:${process.env.PATH}` } })
  expect(stdout).toMatch(/wrote outside its workspace, and read a denied file, and reached a port outside/)
})

test('each kind of system without a sandbox gets its own remedy', async () => {
  const setting = (name, value) => (path) => (path.endsWith(name) ? value : '')
  const remedy = (read, isContainer = false) => remedyFor('/usr/bin/bwrap', read, () => isContainer)
  expect(remedy(setting('apparmor_restrict_unprivileged_userns', '1'))).toMatch(
    /profile bwrap \/usr\/bin\/bwrap .*userns/,
  )
  expect(remedy(setting('max_user_namespaces', '0'))).toContain('sysctl user.max_user_namespaces')
  expect(remedy(() => '', true)).toContain('--security-opt')
  expect(await probeSandbox('.', 'win32')).toMatchObject({ remedy: expect.stringContaining('WSL') })
})

test('the macOS profile opens an approved secret after it hides the folder, and takes paths only as parameters', () => {
  const [, profile, ...rest] = seatbeltArguments({ writable: ['/w")'], hidden: ['/h/.ssh'], shown: ['/h/.ssh/id'] })
  expect(rest).toEqual(['-DP0=/w")', '-DP1=/h/.ssh', '-DP2=/h/.ssh/id', '--'])
  expect(profile).toMatch(
    /deny file-read\* file-write\* \(subpath \(param "P1"\)\)\)\n\(allow file-read\* \(subpath \(param "P2"/,
  )
  expect(profile).not.toContain('/w')
})
