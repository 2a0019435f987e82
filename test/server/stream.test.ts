import { once } from 'node:events'
import { appendFileSync } from 'node:fs'
import { get, type IncomingMessage } from 'node:http'
import { join } from 'node:path'
import { finished } from 'node:stream/promises'
import { expect, test } from 'vitest'
import { echo, eventually, scratch } from '../support/system.ts'
import { HANG, start } from './support.ts'

test('a page of the log and the stream after it leave nothing out', async () => {
  const { session, web, place } = await start((request, index) => (index < 3 ? echo(request) : HANG))
  for (const text of ['one', 'two', 'three', 'four']) await session.send(text)
  await eventually(() => expect(JSON.stringify(session.stream.log)).toContain('working'))
  const page = await session.call('GET', '/log?steps=2')
  const ofType = (events, wanted) => events.filter(({ type }) => type === wanted).map(({ data }) => data)
  const earlier = place.events().slice(0, page.events[0].seq)
  expect(page).toMatchObject({ isWhole: false, title: 'one', header: { id: session.id, cwd: place.cwd } })
  expect(page.events[0]).toMatchObject({ type: 'step/start', data: { turn: 3 } })
  for (const type of ['agent/inbox/spliced', 'turn/start'])
    expect(ofType(page.context, type)).toEqual(ofType(earlier, type))
  for (const type of ['turn/end', 'model/selected', 'request/context'])
    expect(ofType(page.context, type)).toEqual([ofType(earlier, type).at(-1)])
  expect(new Set(ofType(page.events, 'assistant/chunk').map(({ turn }) => turn))).toEqual(new Set([4]))
  const whole = await session.call('GET', '/log?steps=4')
  expect(whole).toMatchObject({ isWhole: true, context: [] })
  expect(ofType(whole.events, 'request/header')).toEqual([])

  await session.call('POST', '/cancel')
  await session.sees('turn/end', 4)
  for (const seq of [-1, 0, page.events[0].seq - 1, page.events[0].seq, page.lastSeq, place.events().length - 1]) {
    const stream = await web.watch(session.id, seq)
    await eventually(() => expect(stream.state).toEqual([{ holder: 'here', asks: [], warnings: [] }]))
    await eventually(() => expect(stream.log).toEqual(place.events().slice(seq + 1)))
  }
  await expect(web.watch(session.id, 10_000)).rejects.toMatchObject({ status: 409, code: 'NO_SUCH_EVENT' })
})

test('a line is sent once it is whole, however long, and a damaged one is passed over', async () => {
  const { session, place } = await start(echo, ['--idle', '0.05'])
  await session.heldBy('nobody')
  const [path, seq] = [place.logPaths()[0], place.events().length]
  const event = { type: 'plugin/notice', seq, time: 1, data: { plugin: 'test', text: 'é'.repeat(2 ** 20) } }
  const line = JSON.stringify(event)
  appendFileSync(path, `{"type":"turn/start",damage\n${line.slice(0, -9)}`)
  expect((await session.call('GET', '/log')).lastSeq).toBe(seq - 1)
  appendFileSync(path, `${line.slice(-9)}\n`)
  await eventually(() => expect(session.stream.log.slice(seq)).toEqual([event]))
  expect((await session.call('GET', '/log')).lastSeq).toBe(seq)
})

const FLOOD = `export default {
  inject: ['tools'],
  apply(ctx) {
    ctx.tools.register({
      name: 'flood',
      description: 'Shows much output',
      parameters: { type: 'object', properties: {} },
      isReadOnly: () => true,
      async execute(_args, exec) {
        for (let round = 0; round < 400; round++) {
          exec.showOutput('x'.repeat(60_000))
          await new Promise((resolve) => setTimeout(resolve, 1))
        }
        return 'done'
      },
    })
  },
}`

test('a reader that takes nothing is dropped, and the agent goes on', async () => {
  const plugin = join(scratch({ 'flood.mjs': FLOOD }), 'flood.mjs')
  const { session, web, place } = await start(
    [{ calls: [{ name: 'flood' }] }, { text: 'done' }],
    ['--plugin', plugin, '--mode', 'full'],
  )
  const headers = { authorization: `Bearer ${web.token}` }
  const [slow] = (await once(
    get(`${web.origin}/api/sessions/${session.id}/events`, { headers }),
    'response',
  )) as IncomingMessage[]
  await session.send('go')
  await eventually(() => expect(place.logged('turn/end')).toMatchObject([{ reason: { kind: 'completed' } }]))
  await eventually(() => expect(session.stream.output[0]).toMatchObject({ callId: 'call_1_1' }))
  await expect(finished(slow.resume())).rejects.toThrow('aborted')
})
