import { rmSync, writeFileSync } from 'node:fs'
import { Validator } from '@cfworker/json-schema'
import { expect, test } from 'vitest'
import { echo, eventually } from '../support/system.ts'
import { sessionIn, start } from './support.ts'

const write = (content) => ({ calls: [{ name: 'write', arguments: { file_path: 'a.txt', content } }] })

test('a session is listed, found, renamed, forked and deleted', async () => {
  const { web, place, session } = await start(echo)
  await session.send('first words')
  await session.sees('turn/end')
  await session.send('a needle')
  await session.idleAfter(2)
  const list = async (query = '') => (await web.api('GET', `/api/sessions${query}`)).sessions
  expect(await list()).toMatchObject([{ id: session.id, title: 'first words', status: 'open', cwd: place.cwd }])

  await session.call('PATCH', '', { title: 'Haystack' })
  expect((await place.reins(['sessions', 'list'])).stdout).toContain('Haystack')
  expect((await session.call('GET', '/log')).title).toBe('Haystack')
  expect(await list('?q=haySTACK')).toHaveLength(1)

  const fork = await session.call('POST', '/fork', { turn: 1 })
  expect(await list('?q=needle')).toMatchObject([{ id: session.id, excerpt: 'a needle' }])
  expect(await session.call('PATCH', '', { title: ' ' })).toEqual({ title: 'first words' })
  await session.call('DELETE')
  await session.stream.ended
  expect(await list()).toMatchObject([{ id: fork.id, status: 'idle' }])
  for (const path of ['/log', '/events', '/state', '/commands', '/changes', '/trajectory', '/steps/1.1'])
    await expect(session.call('GET', path)).rejects.toMatchObject({ status: 404, code: 'SESSION_NOT_FOUND' })
})

test('the changes of a session whose folder is gone are refused, and its trajectory stays', async () => {
  const { place, session } = await start([write('one\n'), { text: 'done' }])
  await session.send('write')
  await session.idleAfter(1)
  rmSync(place.cwd, { recursive: true })
  await expect(session.call('GET', '/changes')).rejects.toMatchObject({ code: 'NO_SNAPSHOT' })
  expect((await session.call('GET', '/trajectory')).spend.requests).toBe(2)
})

test('a rewind restores files, and keeps the mode and the stream', async () => {
  const { place, session } = await start([write('one\n'), { text: 'done' }, { text: 'again' }])
  await session.call('POST', '/commands', { line: '/mode full' })
  await session.send('write')
  await session.idleAfter(1)
  expect((await session.call('GET', '/changes?turn=1')).patch).toContain('+one')
  const { plan } = await session.call('POST', '/rewind', { turn: 1, dryRun: true })
  expect(plan).toMatchObject({ prompts: ['write'], files: [{ path: 'a.txt', action: 'delete' }] })
  expect(place.read('a.txt')).toBe('one\n')

  const asked = { turn: 1, edits: 'overwrite', shown: plan.files }
  writeFileSync(`${place.cwd}/a.txt`, 'mine\n')
  await expect(session.call('POST', '/rewind', asked)).rejects.toMatchObject({ status: 409, code: 'PLAN_CHANGED' })
  expect(place.read('a.txt')).toBe('mine\n')
  writeFileSync(`${place.cwd}/a.txt`, 'one\n')

  expect(await session.call('POST', '/rewind', asked)).toEqual({ plan, failures: [] })
  expect(() => place.read('a.txt')).toThrow('ENOENT')
  await session.send('next')
  await session.sees('turn/end', 2)
  expect(session.logged('permissions/state').at(-1).mode).toBe('full')
  await eventually(() => expect(session.stream.log).toEqual(place.events().slice(0, session.stream.log.length)))
})

test('an idle session is let go, though it is empty, and reading does not take it again', async () => {
  const { web, place, session } = await start(echo, ['--idle', '0.1'])
  await session.heldBy('nobody')
  const before = place.events()
  expect((await session.call('GET', '/commands')).commands).toContainEqual(expect.objectContaining({ name: 'model' }))
  await session.call('GET', '/log')
  expect((await web.api('GET', '/api/sessions')).sessions[0].status).toBe('idle')
  expect(place.events()).toEqual(before)

  await session.call('POST', '/commands', { line: '/model compatible/other' })
  await session.heldBy('nobody')
  await session.send('hello')
  await session.sees('turn/end')
  expect(session.logged('request/context').at(-1).model).toBe('other')
  await expect(session.call('POST', '/commands', { line: '/usr/bin is where?' })).rejects.toMatchObject({
    status: 404,
    code: 'NO_SUCH_COMMAND',
  })
})

test('a session with a job at work is kept', async () => {
  const job = { name: 'bash', arguments: { command: 'sleep 60', run_in_background: true } }
  const { web, place, session } = await start(
    [{ calls: [job] }, { text: 'started' }],
    ['--idle', '0.1', '--mode', 'full'],
  )
  await session.send('go')
  await session.sees('turn/end')
  const later = await sessionIn(web, (await web.api('POST', '/api/sessions', { cwd: place.cwd })).id)
  await later.heldBy('nobody')
  expect((await session.call('POST', '/commands', { line: '/jobs' })).output).toContain('is running')
  await session.call('POST', '/commands', { line: '/jobs stop 1' })
  await session.heldBy('nobody')
})

test('answers fit the OpenAPI description', async () => {
  const { web, session } = await start(echo)
  await session.send('hello')
  await session.sees('turn/end')
  const { openapi, paths } = await web.api('GET', '/api/openapi.json')
  expect(openapi).toBe('3.1.0')
  const readable = Object.entries<any>(paths).filter(([path, { get }]) => get && !/events|\{(?!id)/.test(path))
  expect(readable.length).toBeGreaterThan(6)
  for (const [path, { get }] of readable) {
    const validator = new Validator(get.responses[200].content['application/json'].schema, '2020-12')
    expect(validator.validate(await web.api('GET', path.replace('{id}', session.id))).errors).toEqual([])
  }
  const models = await web.api('GET', '/api/models')
  expect(models.default).toBe('compatible/test')
  expect(models.providers).toContainEqual({ name: 'compatible', models: ['test'] })
})
