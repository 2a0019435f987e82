// What a program needs to run sessions for others: its own store, flags for each session, moves and handovers.
import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import {
  callClient,
  deleteSessionFiles,
  MemoryStore,
  moveSession,
  ReinsError,
  serveSessions,
  verifySession,
  workspaceOf,
} from 'reins'
import { expect, onTestFinished, test } from 'vitest'
import { eventually, scratch } from '../support/system.ts'
import { hosted, say, watch } from './support.ts'

const lastRequest = (requests) => JSON.stringify(requests.at(-1).body.messages)

test('a manager keeps its sessions in any store, loads extra plugins, and can be served', async () => {
  const { manager, cwd, logPaths } = await hosted()
  const store = new MemoryStore()
  const greeting = {
    inject: ['commands'],
    apply: (ctx) => void ctx.commands.register({ name: 'hi', description: '', run: () => 'hello' }),
  }
  const sessions = manager({ store, plugins: [greeting], flags: { mode: 'plan' } })
  const client = await sessions.create({ cwd, id: 'chosen' })
  await say(client, 'one')
  expect([(await client.runCommand('/hi')).output, (await client.state()).mode]).toEqual(['hello', 'plan'])
  await client.close()
  expect(logPaths()).toEqual([])
  expect(await verifySession(store, 'chosen')).toMatchObject({ turns: 1, requests: 1, problems: [] })
  await expect(sessions.create({ cwd, id: 'chosen' })).rejects.toMatchObject({ code: 'SESSION_EXISTS' })
  await expect(sessions.create({ cwd, id: '../out' })).rejects.toMatchObject({ code: 'USAGE' })
  await expect(sessions.detach({ session: { cwd }, prompt: 'x' })).rejects.toMatchObject({ code: 'USAGE' })
  const needy = { inject: ['nothing'], apply() {} }
  await expect(manager({ plugins: [needy] }).create({ cwd })).rejects.toThrow('needs the service nothing')

  await expect(serveSessions({ manager: sessions, port: 0, token: '' })).rejects.toMatchObject({ code: 'USAGE' })
  const resolveCwd = (given = 'a-repository') => {
    if (given === 'none') throw new ReinsError('NO_WORKER', 'no worker is running')
    return given
  }
  const server = await serveSessions({ manager: sessions, port: 0, resolveCwd })
  onTestFinished(() => server.close())
  const get = (path, token = server.token) =>
    fetch(server.origin + path, { headers: { authorization: `Bearer ${token}` } })
  expect(await (await get('/api/sessions')).text()).toContain('"chosen"')
  expect(await (await get('/api/info')).json()).toMatchObject({ cwd: 'a-repository' })
  const answers = await Promise.all([get('/'), get('/api/sessions', 'wrong'), get('/api/models?cwd=none')])
  expect(answers.map(({ status }) => status)).toEqual([200, 401, 503])
})

test("a session's flags apply to it alone, and its limits cover its whole log", async () => {
  const { manager, cwd, requests, configure, config } = await hosted({ usage: { inputTokens: 1, outputTokens: 1 } })
  const priced = JSON.parse(config)
  priced.models.providers.compatible.models = { test: { price: { input: 1e6, output: 1e6 } } }
  configure(JSON.stringify(priced))
  const sessions = manager()
  const flags = { deny: ['write(a.txt)'], maxSteps: 3 }
  const [limited, free] = [await sessions.create({ cwd, flags }), await sessions.create({ cwd })]
  await say(limited, 'write a.txt')
  expect(existsSync(join(cwd, 'a.txt'))).toBe(false)
  await say(free, 'write a.txt')
  expect(existsSync(join(cwd, 'a.txt'))).toBe(true)
  await Promise.all([limited.close(), free.close()])

  const resumed = await sessions.resume(limited.id, { flags })
  await say(resumed, 'write b.txt')
  expect(requests).toHaveLength(5)
  const poor = await sessions.resume(free.id, { flags: { maxCost: 0.5 } })
  await say(poor, 'more')
  expect(requests).toHaveLength(5)
  expect(JSON.stringify((await watch(poor)).events())).toContain('is spent, and the limit is')
  await expect(sessions.create({ cwd, flags: { maxSteps: 0 } })).rejects.toThrow('--max-steps')
})

test('a session goes on in another folder for good, and its past requests still rebuild', async () => {
  const { manager, cwd, home, requests } = await hosted()
  const sessions = manager()
  const [second, third] = [scratch({ '.reins/config.yaml': 'permissions: { deny: [write(denied.txt)] }' }), scratch()]
  const first = await sessions.create({ cwd })
  const { id } = first
  await say(first, 'write one.txt')
  await expect(sessions.resume(id, { cwd: second })).rejects.toMatchObject({ code: 'SESSION_IN_USE' })
  await first.close()
  await expect(sessions.resume(id, { cwd: join(second, 'no') })).rejects.toMatchObject({ code: 'NO_WORKSPACE' })

  const moved = await sessions.resume(id, { cwd: second })
  await say(moved, 'write two.txt')
  expect(lastRequest(requests)).toContain(`The workspace has moved from ${cwd} to ${second}`)
  expect(await sessions.changes(id, 2)).toContain('two.txt')
  await expect(moved.rewind({ turn: 1 })).rejects.toMatchObject({ code: 'NO_SNAPSHOT' })
  await moved.close()

  // The first folder is still there, and neither its files nor its configuration apply any more.
  const later = await sessions.connect(id)
  expect((await later.state()).cwd).toBe(second)
  await say(later, 'write denied.txt')
  await say(later, 'write three.txt')
  expect([readdirSync(cwd), readdirSync(second)]).toEqual([['one.txt'], ['.reins', 'three.txt', 'two.txt']])
  await later.rewind({ turn: 4 })
  expect(existsSync(join(second, 'three.txt'))).toBe(false)
  expect(await workspaceOf(sessions.store, (await later.fork(1)).id)).toBe(second)
  await later.close()

  const snapshots = () =>
    readdirSync(join(home, 'snapshots'), { withFileTypes: true }).filter((one) => one.isDirectory())
  const before = snapshots().length
  await deleteSessionFiles(home, { id, cwd: second }, sessions.store)
  expect(snapshots()).toHaveLength(before - 1)
  rmSync(cwd, { recursive: true })
  await moveSession(sessions.store, id, third)
  await say(await sessions.resume(id), 'write four.txt')
  expect(readdirSync(third)).toEqual(['four.txt'])
  expect(await verifySession(sessions.store, id)).toMatchObject({ requests: requests.length, problems: [] })
})

test('a handover waits for the end of the step, and the next holder carries on', async () => {
  const { manager, cwd, requests } = await hosted()
  const [leaving, next] = [manager({ flags: { mode: 'full' } }), manager()]
  const client = await leaving.create({ cwd })
  await client.send({ as: 'followup', text: 'run touch started; until [ -e go ]; do sleep 0.02; done; echo finished' })
  await eventually(() => expect(existsSync(join(cwd, 'started'))).toBe(true))
  const handingOver = leaving.handOver(client.id)
  await client.send({ as: 'steer', text: 'a late word' })
  writeFileSync(join(cwd, 'go'), '')
  await handingOver
  expect(requests).toHaveLength(1)

  const taken = await next.resume(client.id)
  const ends = (await watch(taken)).events().filter(({ type }) => type === 'turn/end')
  expect(ends.map(({ data }) => data.reason)).toEqual([{ kind: 'aborted', reason: { kind: 'disposed' } }])
  await taken.carryOn()
  await taken.whenIdle()
  expect(lastRequest(requests)).toMatch(/"role":"tool"[^}]*finished.*a late word/)

  // Neither a model that never ends nor a person who never answers keeps the session.
  await taken.send({ as: 'followup', text: 'hang' })
  await eventually(() => expect(requests).toHaveLength(3))
  await next.handOver(taken.id, AbortSignal.timeout(10))
  expect(await taken.state()).toMatchObject({ holder: 'nobody', isUnfinished: true })
  const asking = await next.create({ cwd, flags: { mode: 'ask' } })
  await asking.send({ as: 'followup', text: 'write a.txt' })
  await next.handOver(asking.id)
  expect((await asking.state()).holder).toBe('nobody')
})

test('a call that comes as JSON is checked, and carried out in order', async () => {
  const { manager, cwd } = await hosted()
  const client = await manager().create({ cwd })
  const call = (method, ...args) => callClient(client, JSON.parse(JSON.stringify({ method, args })))
  await Promise.all(['one', 'two'].map((text) => call('send', { as: 'inject', text })))
  expect(await call('state')).toMatchObject({ inbox: [{ text: 'one' }, { text: 'two' }] })
  expect(await call('cancel')).toMatchObject({ wasRunning: false })
  expect(await call('fork', undefined, 'key')).toEqual(await call('fork', undefined, 'key'))
  for (const method of ['close', 'events', 'flush', 'constructor', 7])
    await expect(call(method)).rejects.toMatchObject({ code: 'BAD_ORDER' })
  for (const args of [[], [null], [{ as: 'shout', text: 'x' }]])
    await expect(call('send', ...args)).rejects.toMatchObject({ code: 'USAGE' })
})
