import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { SessionClient } from 'reins'
import { expect, test } from 'vitest'
import { eventually, scratch } from '../../../test/support/system.ts'
import { parseSource } from '../../src/client/source.ts'
import { freshSettings, query } from '../support/fleet.ts'
import { commitAll, managerFor, workerFor, workerHome } from './support.ts'

const KEY = 'laptop-key-0123456789abcdef'

async function watch(client: SessionClient) {
  const updates: any[] = []
  await client.events(0, (update) => void updates.push(update), { subagents: true })
  const events = () => updates.flatMap(({ kind, event }) => (kind === 'log' ? event : []))
  const state = () => updates.findLast(({ kind }) => kind === 'state').state
  const turns = (count) =>
    eventually(() =>
      expect([events().filter(({ type }) => type === 'turn/end').length, state().isBusy]).toEqual([count, false]),
    )
  return { updates, events, state, turns }
}

test('with no worker, a session can be read and compared, and a message waits for the next', async (context) => {
  const [settings, home] = [await freshSettings(context), await workerHome()]
  const repo = commitAll(scratch({ 'a.txt': 'one\n' }))
  const laptop = scratch({ 'config.yaml': '{}' })
  writeFileSync(join(laptop, 'credentials'), `DEEPSEEK_API_KEY=${KEY}\n`, { mode: 0o600 })
  const manager = await managerFor(settings, { home: laptop })
  const first = await workerFor(settings, { home, flags: { mode: 'full' } })
  const client = await manager.create({ cwd: repo })
  const seen = await watch(client)
  await client.send({ as: 'followup', text: 'echo two >> a.txt' })
  await client.send({ as: 'followup', text: 'echo new > b.txt' })
  await seen.turns(2)
  await first.stop()
  await eventually(() => expect(seen.state().holder).toBe('nobody'))
  expect(seen.updates.filter(({ kind }) => kind === 'released')).toEqual([{ kind: 'released', cause: 'closed' }])
  expect(seen.state().mode).toBe('full')

  const orders = () => query(settings.databaseUrl, 'select id, call from orders order by id')
  const before = await orders()
  expect(await manager.list(repo)).toMatchObject([{ id: client.id, status: 'idle', cwd: repo }])
  expect(await manager.newest(repo)).toBe(client.id)
  expect((await client.history()).turns.map(({ prompt }) => prompt)).toEqual(['echo two >> a.txt', 'echo new > b.txt'])
  const changed = (patch) => patch.match(/^[+-]\w+$/gm)
  expect(changed(await manager.changes(client.id))).toEqual(['+two', '+new'])
  expect(changed(await manager.changes(client.id, 2))).toEqual(['+new'])
  expect(changed((await client.diff({ from: 'now', to: 0, path: 'a.txt' })).patch)).toEqual(['-two'])
  await expect(client.diff({ from: 0, to: 3 })).rejects.toMatchObject({ code: 'USAGE' })
  await expect(client.answer('gone', { text: 'yes' })).rejects.toMatchObject({ code: 'NO_SUCH_ASK' })
  expect(await client.cancel()).toEqual({ wasRunning: false, unsent: [] })
  await client.whenIdle()
  expect(await client.rename(`about ${KEY}`)).toEqual({ title: 'about [redacted]' })
  expect(await orders()).toEqual(before)

  const impatient = await managerFor(settings, { home: laptop, patienceMs: 0 })
  const other = await impatient.connect(client.id)
  const refusals = await Promise.all(
    [
      other.send({ as: 'followup', text: `cat a.txt b.txt > c.txt # ${KEY}` }),
      other.runShell(`echo ${KEY} > never.txt`),
      impatient.create({ cwd: repo }),
    ].map((action) => action.catch((error) => `${error.code}: ${error.message}`)),
  )
  expect(refusals).toEqual(
    ['Your message is kept', 'Nothing was changed', 'Nothing was changed'].map((outcome) =>
      expect.stringMatching(new RegExp(`^NO_WORKER: no worker .*reins-fleet worker.*${outcome}`)),
    ),
  )
  const waiting = (await orders()).slice(before.length)
  expect(waiting.map(({ call }) => JSON.parse(call).args[0].text)).toEqual(['cat a.txt b.txt > c.txt # [redacted]'])

  await workerFor(settings, { home })
  await seen.turns(3)
  expect(changed(await manager.changes(client.id, 3))).toEqual(['+one', '+two', '+new'])
  expect(changed((await client.diff({ from: 1, to: 2 })).patch)).toEqual(['+new'])
  expect(seen.events().map(({ seq }) => seq)).toEqual(seen.events().map((_event, index) => index))
  expect(await manager.list()).toHaveLength(1)

  const baseUrl = 'http://me:hunter22@model.invalid/v1'
  await expect(manager.create({ cwd: repo, choice: { baseUrl } })).rejects.toThrow(/has credentials/)
  const careless = await managerFor(settings, { home: laptop, setup: `KEY=${KEY} make` })
  await expect(careless.create({ cwd: repo })).rejects.toThrow(/has a model key/)
})

test('a watcher outlasts lost connections, the list tells who is needed, and a deletion stops the work', async (context) => {
  const settings = await freshSettings(context)
  await workerFor(settings, { home: await workerHome() })
  const [manager, elsewhere] = [await managerFor(settings), await managerFor(settings)]
  const client = await manager.create({ cwd: commitAll(scratch()), flags: { mode: 'ask' } })
  const seen = await watch(await elsewhere.connect(client.id))
  await Promise.all([1, 2, 3].map(async () => watch(await elsewhere.connect(client.id))))
  const others = 'from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()'
  const listeners = () => query(settings.databaseUrl, `select pid ${others} and query like 'LISTEN%'`)
  // One for the worker, and one for each manager.
  await eventually(async () => expect(await listeners()).toHaveLength(3))
  const lost = (await listeners()).map(({ pid }) => pid)
  await query(settings.databaseUrl, `select pg_terminate_backend(pid) ${others}`)
  await eventually(async () => expect((await listeners()).filter(({ pid }) => !lost.includes(pid))).toHaveLength(3))

  await client.send({ as: 'followup', text: 'delegate touch part' })
  const { id: askId, sessionId } = await eventually(() => seen.state().asks[0] ?? expect.unreachable())
  const child = await manager.connect(sessionId)
  expect((await child.state()).asks).toMatchObject([{ id: askId }])
  await expect(child.send({ as: 'steer', text: 'hello' })).rejects.toMatchObject({ code: 'SUBAGENT' })
  await child.answer(askId, { approval: { kind: 'once' } })
  await seen.turns(1)
  const ofChild = () => seen.updates.filter(({ kind }) => kind === 'subagent').map(({ event }) => event.type)
  await eventually(() => expect(ofChild()).toContain('turn/end'))

  const status = async () => (await elsewhere.list()).find(({ id }) => id === client.id)?.status
  await client.send({ as: 'followup', text: 'touch x; echo $((6 * 7)); sleep 600' })
  await eventually(async () => expect([await status(), seen.state().asks.length]).toEqual(['asking', 1]))
  await client.answer(seen.state().asks[0].id, { approval: { kind: 'once' } })
  await eventually(() => expect(seen.updates).toContainEqual(expect.objectContaining({ kind: 'output', text: '42\n' })))
  expect(await status()).toBe('running')

  await manager.delete(client.id)
  await eventually(() => expect(seen.updates.at(-1)).toMatchObject({ kind: 'end', cause: 'deleted' }))
  expect(await elsewhere.list()).toEqual([])
  await expect(client.carryOn()).rejects.toMatchObject({ code: 'SESSION_NOT_FOUND' })

  await expect(manager.create({ cwd: scratch() })).rejects.toMatchObject({ code: 'NO_REPOSITORY' })
  await expect(manager.create({ cwd: `${scratch()}/missing` })).rejects.toThrow(/missing/)
  expect(await query(settings.databaseUrl, 'select from specs')).toEqual([])
})

test('detached work goes on, a stop with no worker is kept, and a list has the newest and the held', async (context) => {
  const [settings, home] = [await freshSettings(context), await workerHome()]
  const [repo, otherRepo] = [commitAll(scratch()), commitAll(scratch())]
  const manager = await managerFor(settings, { listLimit: 1 })
  const first = await workerFor(settings, { home })
  const id = await manager.detach({ session: { cwd: repo }, prompt: 'hang' })
  const newer = await manager.create({ cwd: otherRepo })
  const seen = await watch(await manager.connect(id))
  await eventually(() => expect(seen.events().map(({ type }) => type)).toContain('assistant/chunk'))
  await manager.detach({ session: { id }, prompt: 'touch later' })
  const listed = async (cwd?) => (await manager.list(cwd)).map((session) => session.id)
  expect((await listed()).toSorted()).toEqual([id, newer.id].toSorted())
  await first.stop()
  expect([(await listed()).length, await listed(repo), await listed(otherRepo)]).toEqual([1, [id], [newer.id]])

  const impatient = await managerFor(settings, { patienceMs: 0 })
  await expect((await impatient.resume(id)).cancel()).rejects.toThrow(/The stop is kept/)
  await workerFor(settings, { home })
  const client = await manager.resume(id, { choice: { model: 'compatible/other' }, flags: { mode: 'full' } })
  await client.whenIdle()
  expect(await client.state()).toMatchObject({
    isBusy: false,
    mode: 'full',
    model: { model: 'other' },
    inbox: [{ text: 'touch later' }],
  })
  await manager.detach({ session: { id }, prompt: '/mode ask' })
  expect((await client.state()).mode).toBe('ask')
  for (const options of [{ cwd: repo }, { flags: { profile: 'chat' } }])
    await expect(manager.resume(id, options)).rejects.toMatchObject({ code: 'USAGE' })
})

test('a repository is a path or a URL with an optional ref, and never an option', () => {
  expect(parseSource('git@example.com:a/b.git#v1')).toEqual({ repo: 'git@example.com:a/b.git', ref: 'v1' })
  const odd = scratch({ 'c#/file': '' })
  expect(parseSource(`${odd}/c#`)).toEqual({ repo: `${odd}/c#` })
  expect(parseSource('ssh://git@example.com/a.git')).toEqual({ repo: 'ssh://git@example.com/a.git' })
  for (const secret of ['https://token@example.com/a', 'ssh://me:pass#word@example.com/a#v1'])
    expect(() => parseSource(secret)).toThrow(/^the repository has credentials[^@]*$/)
  for (const bad of ['', 'relative', '--upload-pack=x:y', 'ext::sh', '/a#--all', '/a#', '/a\nb', '/'.repeat(5000)])
    expect(() => parseSource(bad), bad).toThrow(expect.objectContaining({ code: 'USAGE' }))
})
