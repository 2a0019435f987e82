import { once } from 'node:events'
import { connect, createServer, type Socket } from 'node:net'
import { sessionStoreContract } from 'reins/testing'
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest'
import { eventually } from '../../test/support/system.ts'
import { Database } from '../src/database/database.ts'
import { MIGRATIONS } from '../src/database/schema.ts'
import { DriveStore } from '../src/store/drive-store.ts'
import { PostgresStore } from '../src/store/postgres-store.ts'
import { freshSettings, missingServers } from './support/fleet.ts'

const IGNORE = { start() {}, take() {} }
const header = (id, more = {}) => ({ id, createdAt: 1, cwd: '/work', ...more })
const notice = (seq, text = `event ${seq}`): any => ({
  type: 'plugin/notice',
  seq,
  time: 1,
  data: { plugin: 'p', text },
})

async function all(batches): Promise<any[]> {
  const events: any[] = []
  for await (const batch of batches) events.push(...batch)
  return events
}

async function open(url, options = {}) {
  const database = await Database.connect({ url, ...options })
  onTestFinished(() => database.close())
  return database
}

/** Stands between a client and the server. It can drop the reply to the next query that has some text, or be down. */
async function unreliable(url: string) {
  const target = new URL(url)
  const sockets = new Set<Socket>()
  const link = { url, losesReplyTo: '', isDown: false, cut: () => sockets.forEach((socket) => socket.destroy()) }
  const server = createServer((client) => {
    if (link.isDown) return void client.destroy()
    const upstream = connect(Number(target.port), target.hostname)
    let isDoomed = false
    for (const socket of [client, upstream]) {
      sockets.add(socket.setNoDelay())
      socket.on('error', () => {}).on('close', () => [client, upstream].forEach((end) => end.destroy()))
    }
    client.on('data', (bytes) => {
      if (link.losesReplyTo && bytes.includes(link.losesReplyTo)) [isDoomed, link.losesReplyTo] = [true, '']
      upstream.write(bytes)
    })
    upstream.on('data', (bytes) => (isDoomed ? client.destroy() : client.write(bytes)))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  link.url = Object.assign(new URL(url), { port: (server.address() as any).port }).href
  return link
}

test('workers that start together migrate once, and a newer schema is refused', async (context) => {
  const { databaseUrl } = await freshSettings(context)
  const [database] = await Promise.all(Array.from({ length: 8 }, () => open(databaseUrl)))
  expect((await database!.query('SELECT FROM reins_migrations')).rowCount).toBe(MIGRATIONS.length)
  await database!.query('INSERT INTO reins_migrations (version) VALUES (999)')
  await expect(open(databaseUrl)).rejects.toMatchObject({
    code: 'SCHEMA_TOO_NEW',
    message: expect.stringContaining('version 999'),
  })
  const wrong = Object.assign(new URL(databaseUrl), { password: 'hunter2' }).href
  for (const url of [wrong, wrong.replace('hunter2', '12/hunter2'), 'hunter2']) {
    const { message } = await open(url).catch((error) => error)
    expect(message).toMatch(/password authentication failed|must look like/)
    expect(message).not.toContain('hunter2')
  }
})

describe.skipIf(missingServers)('the PostgreSQL store', () => {
  let url: string
  let database: Database
  let store: PostgresStore
  const take = (drive, attempt = 1, through = database) => DriveStore.take(through, { sessionId: 'a', drive, attempt })

  beforeAll(async () => {
    url = (await freshSettings()).databaseUrl
    database = await Database.connect({ url })
  })
  afterAll(() => database.close())
  beforeEach(async () => {
    await database.query('DELETE FROM sessions')
    store = new PostgresStore(database)
  })

  test.for(sessionStoreContract)('$name', async ({ run }) => {
    await expect(run(store)).resolves.toBeUndefined()
  })

  test('a takeover fences a session and its subagents, which learn it without writing', async () => {
    const first = await take(1, 1, await open(url))
    const root = await first.create(header('a'))
    const child = await first.create(header('sub', { spawnedBy: 'a' }))
    for (const writer of [root, child]) writer.append(notice(0))
    await root.flush()
    await expect(take(1, 1)).rejects.toMatchObject({ code: 'LEASE_LOST' })

    const second = await take(1, 2)
    await eventually(() => expect(first.signal.reason).toMatchObject({ code: 'LEASE_LOST' }))
    for (const writer of [root, child]) {
      writer.append(notice(1, 'stale'))
      await expect(writer.close()).rejects.toMatchObject({ code: 'LEASE_LOST' })
    }
    await expect(first.create(header('late', { spawnedBy: 'a' }))).rejects.toMatchObject({ code: 'LEASE_LOST' })
    await first.release()
    expect([(await store.info('a'))?.isHeld, (await store.info('sub'))?.isHeld]).toEqual([true, false])
    for (const id of ['a', 'sub']) {
      const { writer } = await second.open(id, IGNORE)
      writer.append(notice(1))
      await writer.close()
      expect(await all(store.read(id))).toEqual([notice(0), notice(1)])
    }
    await second.release()
    await expect(take(1, 1)).rejects.toMatchObject({ code: 'LEASE_LOST' })
    await expect(take(0, 9)).rejects.toMatchObject({ code: 'LEASE_LOST' })
    await (await take(2)).release()
  })

  test("a subagent that has heard nothing can't write once its root's epoch has changed", async () => {
    const drive = await take(1)
    await drive.create(header('a'))
    const child = await drive.create(header('sub', { spawnedBy: 'a' }))
    await database.query(`UPDATE sessions SET epoch = 0 WHERE id = 'a'`)
    child.append(notice(0))
    await expect(child.close()).rejects.toMatchObject({ code: 'LEASE_LOST' })
    await drive.release()
    expect(await all(store.read('sub'))).toEqual([])
  })

  test('the lease of a holder that has gone silent runs out', async () => {
    const silent = await store.create(header('a'))
    // The holder is in fact alive, and may renew its lease in between.
    const { writer } = await eventually(async () => {
      await database.query(`UPDATE sessions SET held_until = now() - interval '1 second'`)
      return store.open('a', IGNORE)
    })
    silent.append(notice(0))
    await expect(silent.close()).rejects.toMatchObject({ code: 'LEASE_LOST' })
    await writer.close()
  })

  test('lost replies and an outage neither lose nor double anything', async () => {
    const link = await unreliable(url)
    const drive = await take(1, 1, await open(link.url))
    link.losesReplyTo = 'INSERT INTO sessions'
    const writer = await drive.create(header('a'))
    const events = [0, 1, 2, 3].map((seq) => notice(seq))
    link.losesReplyTo = 'event 0'
    writer.append(events[0])
    const flushed = writer.flush()
    writer.append(events[1])
    await Promise.all([flushed, writer.close()])
    expect(link.losesReplyTo).toBe('')
    await drive.release()

    const impatient = new PostgresStore(await open(link.url, { patienceMs: 0 }))
    const opened = await impatient.open('a', IGNORE)
    link.isDown = true
    link.cut()
    opened.writer.append(events[2])
    await expect(opened.writer.flush()).rejects.toMatchObject({ code: 'STORAGE' })
    opened.writer.append(events[3])
    link.isDown = false
    await eventually(() => opened.writer.flush())
    await opened.writer.close()
    expect(await all(store.read('a'))).toEqual(events)
  })

  test('a listener comes back after a lost connection, and says that it may have missed something', async () => {
    const link = await unreliable(url)
    const heard: unknown[] = []
    ;(await open(link.url)).listen('news', (payload) => heard.push(payload))
    await eventually(() => expect(heard).toEqual([undefined]))
    link.cut()
    await eventually(() => expect(heard).toEqual([undefined, undefined]))
    await database.notify('news', 'hello')
    await eventually(() => expect(heard.at(-1)).toBe('hello'))
  })

  test('a long log comes in pieces, damage is found at its line, and odd text is no error', async () => {
    const events = Array.from({ length: 40 }, (_, seq) => notice(seq, 'x'.repeat(100_000)))
    await store.import(
      header('a'),
      (async function* () {
        yield events
      })(),
    )
    const sizes: number[] = []
    for await (const batch of store.read('a')) sizes.push(batch.length)
    expect([sizes.length > 2, sizes.reduce((a, b) => a + b)]).toEqual([true, 40])
    await database.query(`UPDATE log SET lines = replace(lines, '"seq":7,', '"seq":7,,')`)
    await expect(all(store.read('a'))).rejects.toMatchObject({ code: 'SESSION_DAMAGED', line: 9 })
    expect(await all(store.read('a', { onDamage() {} }))).toHaveLength(39)
    expect(await store.rename('a', 'half \uD83D')).toContain('half')
    expect([await store.info('a\0'), await store.list({ cwd: '\0' })]).toEqual([undefined, []])
    await expect(store.resolve('%')).rejects.toMatchObject({ code: 'SESSION_NOT_FOUND' })
  })

  test('followers share their polls', async () => {
    const ids = Array.from({ length: 20 }, (_, index) => `s${index}`)
    const writers = await Promise.all(ids.map((id) => store.create(header(id))))
    const query = vi.spyOn(database, 'query')
    const polls = () => query.mock.calls.filter(([sql]) => sql.includes('key = ANY')).map(([, values]) => values![0])
    const followed = Promise.all(ids.map((id) => all(store.follow(id, { whileHeld: true }))))
    await eventually(() => expect(polls().at(-1)).toHaveLength(ids.length))
    query.mockRestore()
    for (const writer of writers) writer.append(notice(0))
    await Promise.all(writers.map((writer) => writer.close()))
    expect(await followed).toEqual(ids.map(() => [notice(0)]))
  })
})
