import { execSync } from 'node:child_process'
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createSessionManager, JsonlStore, verifySession } from 'reins'
import { Checkout, Repositories } from 'reins/batch'
import { expect, onTestFinished, test } from 'vitest'
import { COMMIT } from '../../test/support/rewind.ts'
import { CLI, scratch, serve, startProcess } from '../../test/support/system.ts'
import { Database } from '../src/database/database.ts'
import { addSpec, specOf } from '../src/orders/specs.ts'
import { DriveStore } from '../src/store/drive-store.ts'
import { PostgresStore } from '../src/store/postgres-store.ts'
import { changesOf } from '../src/workspace/changes.ts'
import { decodePack, encodePack, MAX_FILE_BYTES, MAX_PACK_BYTES } from '../src/workspace/pack.ts'
import { Workspace } from '../src/workspace/workspace.ts'
import { freshSettings, reinsFleet } from './support/fleet.ts'

const ID = 'abcdef012345'
const KEY = 'sk-a-key-that-stays-on-the-worker'
const FILES = { 'a.txt': 'a\n', 'src/b.txt': 'b\n', 'src/deep/c.txt': 'c\n', '.gitignore': '*.log\nbuild/\n' }
const shell = (cwd, command) => execSync(command, { cwd, shell: 'bash', encoding: 'latin1' })

/** Every path with its kind, mode and content, and what git says of the repository. */
const stateOf = (folder) =>
  shell(
    folder,
    `find . -mindepth 1 -name .git -prune -o -print0 | LC_ALL=C sort -z | while IFS= read -rd '' path; do
       echo "$path $(ls -ld "$path" | cut -c1-10) $(readlink "$path" || { [ -f "$path" ] && cksum < "$path"; })"; done
     git symbolic-ref -q HEAD; git log --all --format='%H %D'; git stash list; git ls-files -s; git fsck --no-dangling 2>&1`,
  )

async function fleet(context) {
  const settings = await freshSettings(context)
  const database = await Database.connect({ url: settings.databaseUrl })
  onTestFinished(() => database.close())
  const repo = scratch(FILES)
  shell(repo, `git init -q && ${COMMIT}`)
  const base = await new Repositories(scratch()).pin({ repo })
  await addSpec(database, ID, { repo, attempt: {} })
  const calls: object[] = []
  const requests: string[] = []
  const model = await serve((request) => {
    requests.push(JSON.stringify(request.messages))
    return calls.length > 0 ? { calls: [calls.shift()] } : { text: 'done' }
  })
  let drives = 0

  async function checkOut(sessionId = ID) {
    const store = await DriveStore.take(database, { sessionId, drive: ++drives, attempt: 1 })
    const { folder } = await Checkout.open(base, join(scratch(), 'files'))
    const workspace = await Workspace.open(store, { folder, scratch: scratch(), baseCommit: base.commit })
    return { store, folder, workspace }
  }

  async function drive(deny: string[] = []) {
    const { store, folder: cwd, workspace } = await checkOut()
    const keyHolder = {
      inject: ['llm'],
      apply: (ctx) => void ctx.llm.registerAdapter(['other'], { async *stream() {}, secrets: [KEY] }),
    }
    const flags = { mode: 'full', deny } as const
    const manager = createSessionManager({ home: scratch(), store, plugins: [workspace.plugin, keyHolder], flags })
    onTestFinished(async () => void (await manager.close()))
    const choice = { model: 'compatible/test', baseUrl: model.baseUrl }
    const client = await ((await store.info(ID))
      ? manager.resume(ID, { cwd })
      : manager.create({ cwd, id: ID, choice }))
    async function turn(...steps: (string | object)[]) {
      calls.push(
        ...steps.map((command) => (typeof command === 'string' ? { name: 'bash', arguments: { command } } : command)),
      )
      await client.send({ as: 'followup', text: 'go' })
      await client.whenIdle()
      await store.flush()
    }
    return { cwd, turn, workspace, client, end: () => manager.close().then(() => store.release()) }
  }

  /** The checkout that another worker would get. It takes the lease, so nothing may be driving. */
  async function restored(sessionId = ID) {
    const { store, folder } = await checkOut(sessionId)
    await store.release()
    return folder
  }

  const store = new PostgresStore(database)
  async function logged(type) {
    const found: any[] = []
    for await (const events of store.read(ID, { types: [type] })) found.push(...events)
    return found
  }
  const packs = async () => (await database.query('SELECT xmin::text, * FROM packs ORDER BY number')).rows as any[]
  return { settings, database, store, repo, drive, restored, logged, packs, requests }
}

test('another worker gets exactly the files, the commits and the index', async (context) => {
  const { drive, restored, logged } = await fleet(context)
  const first = await drive()
  await first.turn(
    `printf '\\0\\377' > bin; chmod 750 bin; mkdir -p empty/inside; ln -s /nowhere link; touch ':odd name' $'new\\nline' é`,
    'echo more >> a.txt; git add -A; git commit -qm one; git checkout -qb side; git tag -am tag v1',
    'echo stashed >> a.txt; git stash -q; rm -r src/deep; echo file > src/deep; rm link; mkdir link; touch link/in',
    'echo staged > s; git add s; echo unstaged > s; echo forced > kept.log; git add -f kept.log; git rm -q --cached a.txt',
    'git init -q nested; echo inner > nested/file; mkdir locked; touch locked/file; chmod 555 locked',
  )
  await first.end()
  const second = await drive()
  expect(stateOf(second.cwd)).toBe(stateOf(first.cwd))
  expect(stateOf(second.cwd)).toMatch(/kept\.log[^]*refs\/heads\/side[^]*stash@/)

  await second.turn('chmod 755 locked; rm -r nested src; ln -s empty src; git add -A; git commit -qm two; git gc -q')
  const before = stateOf(second.cwd)
  await second.end()
  expect(stateOf(await restored())).toBe(before)
  expect(await logged('plugin/notice')).toEqual([])
  shell(first.cwd, 'chmod 755 locked')
})

test('a pack is stored by the statement of its result, and only if something changed', async (context) => {
  const { drive, database, packs, logged, restored } = await fleet(context)
  const { turn, end, client } = await drive()
  await turn(
    'true',
    'touch a.txt; git status; mkdir build; echo x > build/out; echo x > x.log',
    'cp a.txt t; mv t a.txt',
  )
  expect(await packs()).toEqual([])
  await turn({ name: 'write', arguments: { file_path: 'new.txt', content: 'new' } }, 'true')
  const [pack, ...others] = await packs()
  const { rows } = await database.query('SELECT lines FROM log WHERE xmin::text = $1', [pack.xmin])
  const result = (await logged('tool/result')).at(-2)
  expect([others, pack.next_seq]).toEqual([[], result.seq + 1])
  expect(rows).toEqual([{ lines: expect.stringContaining(JSON.stringify(result)) }])

  await client.rewind({ turn: 2 })
  await end()
  expect(existsSync(join(await restored(), 'new.txt'))).toBe(false)
})

test('ignored, denied and oversized files, keys and what the agent set up in .git stay behind', async (context) => {
  const { drive, restored, packs, logged } = await fleet(context)
  const mark = join(scratch(), 'ran')
  const { cwd, turn, end } = await drive(['read(private.txt)'])
  await turn('mkdir cache; touch cache/early; echo hidden > late.log')
  writeFileSync(join(cwd, 'private.txt'), 'classified')
  writeFileSync(join(cwd, 'leak.txt'), `key=${KEY}`)
  await turn(
    `printf 'cache/\\nbuild/\\n' > .gitignore; mkdir build; echo classified > build/out; head -c ${MAX_FILE_BYTES + 1} /dev/zero > big`,
  )
  shell(cwd, 'git add private.txt; git commit -qm private')
  writeFileSync(join(cwd, '.git/hooks-of-mine'), `#!/bin/sh\ntouch ${mark}\n`, { mode: 0o755 })
  for (const name of ['core.fsmonitor', 'filter.x.clean', 'filter.x.smudge', 'core.alternateRefsCommand'])
    shell(cwd, `git config ${name} "$PWD/.git/hooks-of-mine"`)
  // The file tool runs no git of its own, so only packing could start that program.
  writeFileSync(join(cwd, '.gitattributes'), '* filter=x\n')
  await turn({ name: 'write', arguments: { file_path: 'last.txt', content: 'last' } })
  await end()

  const folder = await restored()
  expect(readdirSync(folder).toSorted()).toEqual([
    '.git',
    '.gitattributes',
    '.gitignore',
    'a.txt',
    'last.txt',
    'late.log',
    'src',
  ])
  expect(shell(folder, 'git log --format=%s; git fsck 2>&1; cat .git/config')).not.toMatch(
    /private|error|hooks-of-mine/,
  )
  expect(existsSync(mark)).toBe(false)
  for (const { data } of await packs()) {
    const { changes, objects } = await decodePack(data)
    expect(objects).toBeUndefined()
    expect(changes.map(({ content }) => content).join()).not.toMatch(/classified|sk-a-key/)
  }
  const notices = (await logged('plugin/notice')).map(({ data }) => data.text).join('\n')
  for (const part of ['big (it has over 32 MiB)', "leak.txt (it holds a provider's key)", 'they hold private.txt'])
    expect(notices).toContain(part)
})

test("a subagent's files are packed, and a save stores more than one pack holds", async (context) => {
  const { drive, restored, packs, store } = await fleet(context)
  const { cwd, turn, end, workspace } = await drive()
  await turn({ name: 'agent', arguments: { prompt: 'write' } }, 'echo sub > sub.txt')
  expect([(await store.list()).length, (await packs()).length]).toEqual([2, 1])
  for (const name of ['big1', 'big2', 'big3'])
    writeFileSync(join(cwd, name), Buffer.alloc(Math.ceil(MAX_PACK_BYTES / 3)))
  await workspace.save()
  await end()
  expect(await packs()).toHaveLength(3)
  const names = readdirSync(await restored()).filter((name) => /^(big|sub)/.test(name))
  expect(names.toSorted()).toEqual(['big1', 'big2', 'big3', 'sub.txt'])
}, 120_000)

test('forks, patches and deletions go by the packs, and a pack writes nothing outside its folder', async (context) => {
  const { drive, restored, store, database, packs, logged } = await fleet(context)
  const { turn, end } = await drive()
  await turn('echo one > a.txt')
  await turn('echo two > a.txt')
  await end()
  const { seq } = (await logged('turn/start'))[1]
  const cache = scratch()
  expect(await changesOf(database, ID, { cache })).toContain('-a\n+two\n')
  expect(await changesOf(database, ID, { cache, fromSeq: Infinity, toSeq: seq, path: 'a.txt' })).toContain(
    '-two\n+one\n',
  )

  const [early, whole] = [await store.fork(ID, 1), await store.fork(ID)]
  await store.delete(ID)
  expect([await specOf(database, ID), Object.keys((await specOf(database, early.id))!)]).toEqual([undefined, ['repo']])
  expect(readFileSync(join(await restored(early.id), 'a.txt'), 'utf8')).toBe('one\n')
  expect(readFileSync(join(await restored(whole.id), 'a.txt'), 'utf8')).toBe('two\n')
  await store.delete(whole.id)
  expect(await packs()).toHaveLength(1)

  for (const path of ['../escaped', '.git/config', '.git/refs/../hooks/post-checkout', '.GIT/config', '.git']) {
    const data = await encodePack({ changes: [{ path, kind: 'file', content: Buffer.from('x') }] })
    await database.query('UPDATE packs SET data = $1', [data])
    await expect(changesOf(database, early.id, { cache })).rejects.toMatchObject({ code: 'SESSION_DAMAGED' })
  }
})

test('a pulled session goes on under reins, with its subagents and its files', async (context) => {
  const { drive, settings, store, requests, repo } = await fleet(context)
  const { cwd, turn, end } = await drive()
  await turn('echo changed > a.txt; git commit -qam work; echo loose > loose.txt')
  await end()
  await (await store.create({ id: 'sub-000000000001', createdAt: 1, cwd, spawnedBy: ID })).close()
  await store.rename(ID, 'my work')

  const home = scratch()
  const pull = (...args) => reinsFleet(settings, ['pull', ID.slice(0, 4), ...args], { home })
  expect((await pull(repo)).stderr).toContain('is not an empty folder')
  expect((await pull('here', '--repo', scratch())).stderr).toContain('Name a clone that has it with --repo')
  expect(await pull('here')).toMatchObject({ code: 0, stdout: expect.stringContaining(`reins --resume ${ID}`) })
  const folder = join(home, 'here')
  expect(stateOf(folder)).toBe(stateOf(cwd))
  const local = new JsonlStore(home)
  expect((await local.list({ cwd: folder })).map(({ title }) => title).toSorted()).toEqual(['', 'my work'])

  const env = { PATH: process.env.PATH, HOME: home, REINS_HOME: home }
  const resumed = await startProcess(process.execPath, [CLI, 'run', '--resume', ID, 'and now?'], { cwd: folder, env })
  expect(resumed).toMatchObject({ code: 0, stdout: 'done\n' })
  expect(requests.at(-1)).toContain(folder)
  expect((await verifySession(local, ID)).problems).toEqual([])
})
