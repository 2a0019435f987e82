import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import type { SessionEvent } from '../core/session/events.ts'
import { check, type ClientCheck, KEY, until, Watcher } from './client-harness.ts'

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=='
const IMAGE = { type: 'image', mediaType: 'image/png', data: PNG } as const

const rejects = (work: Promise<unknown>, code: string): Promise<void> => assert.rejects(work, { code })

function assertContiguous(events: readonly SessionEvent[], from: number): void {
  assert.deepEqual(
    events.map(({ seq }) => seq),
    events.map((_event, index) => from + index),
  )
}

/**
 * What every `SessionClient` must do, whatever its transport. It needs no test runner, and git for the rewind.
 *
 * @example
 * for (const { name, run } of sessionClientContract) {
 *   test(name, () =>
 *     run(async ({ home, cwd }) => {
 *       const manager = createSessionManager({ home })
 *       const create = async () => (await manager.create({ cwd })).id
 *       return { create, connect: (id) => manager.connect(id), close: () => manager.close() }
 *     }),
 *   )
 * }
 */
export const sessionClientContract: readonly ClientCheck[] = [
  check('events come in order from any seq, and the state follows them', async ({ client, watcher, say, cwd }) => {
    assert.deepEqual([watcher.state?.isEmpty, watcher.state?.cwd, watcher.state?.status], [true, cwd, 'idle'])
    await say('first prompt')
    await watcher.turns(1)
    const [late, live] = [await Watcher.start(client, 3), await Watcher.start(client, 'now')]
    assert.deepEqual([late.updates.at(-1)?.kind, late.count('turn/end'), live.events], ['state', 1, []])
    await say('second prompt')
    await client.whenIdle()
    await Promise.all([watcher.turns(2), late.turns(2), live.turns(1)])
    assertContiguous(watcher.events, 0)
    assertContiguous(late.events, 3)
    assertContiguous(live.events, live.events[0]?.seq ?? 0)
    const { title, outcome, isEmpty } = await client.state()
    assert.deepEqual([title, outcome, isEmpty], ['first prompt', { kind: 'completed' }, false])
    await rejects(Watcher.start(client, 100_000), 'NO_SUCH_EVENT')
    await client.close()
    await until('the end', () => late.updates.at(-1)?.kind === 'end')
  }),

  check('a listener that stalls holds nothing up, and then misses no event', async ({ client, watcher, say }) => {
    let resume!: () => void
    const resumed = new Promise<void>((resolve) => (resume = resolve))
    const slow = new Watcher()
    await client.events(0, (update) => {
      slow.updates.push(update)
      return update.kind === 'log' && update.event.type === 'turn/start' ? resumed : undefined
    })
    await say('words 2500')
    await watcher.turns(1)
    assert.equal(slow.count('turn/end'), 0)
    resume()
    await slow.turns(1)
    assertContiguous(slow.events, 0)
  }),

  check('a message goes in once, however often its id is sent', async ({ client, watcher }) => {
    const message = { id: 'same-id', as: 'followup', text: 'once' } as const
    const results = await Promise.all([client.send(message), client.send(message)])
    assert.deepEqual(results.map(({ isRepeat }) => String(isRepeat)).toSorted(), ['false', 'true'])
    await watcher.turns(1)
    assert.equal((await client.send(message)).isRepeat, true)
    await rejects(client.send({ as: 'followup', text: ' ' }), 'USAGE')
    await rejects(client.send({ as: 'followup', text: 'look', images: [{ data: 'AAAA' }] }), 'IMAGE_NOT_SHOWN')
    assert.equal((await client.send({ as: 'inject', text: 'for later' })).isRunning, false)
    await watcher.stateWith('the injected message', ({ inbox }) => inbox[0]?.text === 'for later')
    assert.equal(watcher.count('turn/start'), 1)
  }),

  check('waiting messages can be changed, and a cancel gives them back whole', async ({ client, watcher, hang }) => {
    await hang()
    const send = async (text: string, images: (typeof IMAGE)[] = []): Promise<string> =>
      (await client.send({ as: 'followup', text, images })).id
    const [typo, unwanted, urgent] = [await send('typo', [IMAGE]), await send('unwanted'), await send('urgent')]
    const { id: fixed } = await client.editInbox({ action: 'edit', id: typo, text: 'fixed' })
    await rejects(client.editInbox({ action: 'drop', ids: [unwanted, typo] }), 'NOT_PENDING')
    const { dropped } = await client.editInbox({ action: 'drop', ids: [unwanted] })
    assert.deepEqual(dropped, [{ id: unwanted, text: 'unwanted', images: [] }])
    await client.editInbox({ action: 'promote', id: urgent })
    const waiting = (await client.state()).inbox.map(
      ({ text, target, imageCount }) => `${text} ${target} ${imageCount}`,
    )
    assert.deepEqual(waiting, ['urgent next-step 0', 'fixed next-turn 1'])
    assert.deepEqual(await client.cancel(), {
      wasRunning: true,
      unsent: [
        { id: urgent, text: 'urgent', images: [] },
        { id: fixed, text: 'fixed', images: [IMAGE] },
      ],
    })
    await watcher.turns(1)
    assert.deepEqual([watcher.state?.outcome?.kind, watcher.state?.inbox], ['cancelled', []])
  }),

  check('carrying on resumes a stopped turn, and then runs what waits', async ({ client, watcher, say, hang }) => {
    await hang()
    await say('parked')
    assert.deepEqual(await client.cancel({ keepInbox: true }), { wasRunning: true, unsent: [] })
    await watcher.turns(1)
    assert.deepEqual([watcher.state?.isUnfinished, watcher.state?.inbox.length], [true, 1])
    assert.deepEqual(await client.carryOn(), { isRunning: true })
    await watcher.turns(3)
    assert.deepEqual(await client.carryOn(), { isRunning: false })
  }),

  check('every client sees an ask, and the first answer wins', async ({ client, watcher, harness, say, cwd }) => {
    await client.configure({ mode: 'ask' })
    await say('write note.txt')
    const [ask] = (await watcher.stateWith('the approval', ({ asks }) => asks.length > 0)).asks
    assert.ok(ask?.kind === 'approval' && ask.preview.kind === 'change')
    assert.deepEqual([ask.tool, ask.preview.after], ['write', 'new\n'])
    const late = await harness.connect(client.id)
    assert.deepEqual((await late.state()).asks, [ask])
    await rejects(client.answer(ask.id, { text: 'yes' }), 'USAGE')
    await late.answer(ask.id, { approval: { kind: 'once' } })
    await rejects(client.answer(ask.id, { approval: { kind: 'no' } }), 'NO_SUCH_ASK')
    await watcher.turns(1)
    assert.deepEqual([watcher.state?.asks, readFileSync(join(cwd, 'note.txt'), 'utf8')], [[], 'new\n'])

    await say('ask')
    await watcher.stateWith('the question', ({ asks }) => asks[0]?.kind === 'question')
    await client.cancel()
    await watcher.turns(2)
    assert.deepEqual(watcher.state?.asks, [])
  }),

  check('an edited rule is checked, kept, listed and removed', async ({ client, watcher, say, cwd }) => {
    await client.configure({ mode: 'ask' })
    await say('touch one')
    const { asks } = await watcher.stateWith('the approval', (state) => state.asks.length > 0)
    const always = (rule: string): Promise<void> =>
      client.answer(asks[0]?.id ?? '', { approval: { kind: 'always', rules: [rule], scope: 'everywhere' } })
    await assert.rejects(always('bash(mkdir)'), { code: 'BAD_RULE', message: /bash\(mkdir\)/ })
    await rejects(always('bash(touch'), 'BAD_RULE')
    assert.deepEqual((await client.state()).asks, asks)
    await always('bash(touch)')
    await watcher.turns(1)
    const answered = watcher.events.find((event) => event.type === 'approval/answered')?.data
    assert.deepEqual([answered?.rules, answered?.scope], [['bash(touch)'], 'everywhere'])
    await say('touch two')
    await watcher.turns(2)
    assert.deepEqual([watcher.count('approval/asked'), readFileSync(join(cwd, 'two'), 'utf8')], [1, ''])

    const listed = async (): Promise<unknown[] | undefined> =>
      (await client.runCommand('/permissions')).rules
        ?.filter(({ rule }) => rule === 'bash(touch)')
        .map(({ list, isRemovable }) => [list, isRemovable])
    assert.deepEqual(await listed(), [['allow', true]])
    await client.runCommand('/permissions remove allow bash(touch)')
    assert.deepEqual(await listed(), [])
  }),

  check('settings and commands change what all clients show', async ({ client, watcher }) => {
    assert.ok((await client.commands()).some(({ name }) => name === 'mode'))
    assert.deepEqual(await client.runCommand('/mode ask'), { output: 'The mode is ask.' })
    await rejects(client.runCommand('/no-such-thing'), 'NO_SUCH_COMMAND')
    await rejects(client.configure({ model: 'compatible/second', mode: 'reckless' }), 'USAGE')
    assert.equal((await client.state()).model?.model, 'first')
    await client.runCommand('/plan study this', { images: [IMAGE] })
    await watcher.turns(1)
    const prompt = watcher.events.find((event) => event.type === 'user/message' && event.data.source.kind === 'user')
    assert.deepEqual(prompt?.type === 'user/message' && prompt.data.content.at(-1), IMAGE)
    await client.configure({ model: 'compatible/second', mode: 'workspace' })
    await watcher.stateWith('the settings', ({ model, mode }) => model?.model === 'second' && mode === 'workspace')
    await rejects(client.send({ as: 'followup', text: 'look', images: [IMAGE] }), 'IMAGE_NOT_SHOWN')
  }),

  check("the person's own command shows its output, and can be stopped", async ({ client, watcher }) => {
    const running = client.runShell('echo $((6 * 7)); sleep 60')
    const output = (): string => watcher.updates.map((update) => (update.kind === 'shell' ? update.text : '')).join('')
    await until('its output', () => output().includes('42'))
    assert.equal((await client.cancel({ shellOnly: true })).wasRunning, true)
    assert.match(JSON.stringify((await running).lines), /42/)
    await watcher.stateWith('its report', ({ inbox, isBusy }) => !isBusy && inbox[0]?.text.includes('42'))
  }),

  check(
    'a rewind is planned, applied and undone, and a fork copies',
    async ({ client, watcher, harness, say, hang, cwd }) => {
      await say('hello')
      await say('write note.txt')
      await watcher.turns(2)
      const { plan } = await client.rewind({ turn: 2, dryRun: true })
      assert.deepEqual(
        [plan.prompts, plan.files],
        [['write note.txt'], [{ path: 'note.txt', action: 'delete', isEdited: false }]],
      )
      await rejects(client.rewind({ turn: 2, shown: [] }), 'PLAN_CHANGED')
      const { isChanged, unsent } = await client.rewind({ turn: 2, shown: plan.files })
      assert.deepEqual([isChanged, unsent.map(({ text }) => text)], [true, ['write note.txt']])
      assert.throws(() => readFileSync(join(cwd, 'note.txt')), { code: 'ENOENT' })
      await client.rewind({})
      assert.equal(readFileSync(join(cwd, 'note.txt'), 'utf8'), 'new\n')
      await until('both rewinds', () => watcher.count('session/rewound') === 2)

      const fork = await Watcher.start(await harness.connect((await client.fork(1)).id))
      assert.equal(fork.count('turn/end'), 1)
      await hang()
      await rejects(client.rewind({ turn: 1 }), 'AGENT_BUSY')
    },
  ),

  check(
    'every turn can be compared and restored, and a stale plan is refused',
    async ({ client, watcher, say, cwd }) => {
      await say('write note.txt')
      await watcher.turns(1)
      await client.whenIdle()
      const { token } = (await client.rewind({ turn: 1, dryRun: true })).plan
      await say('hello')
      await watcher.turns(2)
      await client.whenIdle()
      await rejects(client.rewind({ turn: 1, token }), 'PLAN_CHANGED')
      await client.rewind({ turn: 2 })
      await client.rewind({ turn: 1 })
      const { turns, rewinds, current } = await client.history()
      assert.deepEqual(
        [
          turns.map(({ parent, prompt, isLive }) => [parent, prompt, isLive]),
          rewinds.map(({ point }) => point),
          current,
        ],
        [
          [
            [0, 'write note.txt', false],
            [1, 'hello', false],
          ],
          ['r1', 'r2'],
          0,
        ],
      )
      assert.match((await client.diff({ from: 'now', to: 1, path: 'note.txt' })).patch, /^\+new$/m)
      await client.rewind({ restore: 1, paths: ['note.txt'] })
      assert.deepEqual([readFileSync(join(cwd, 'note.txt'), 'utf8'), (await client.history()).current], ['new\n', 0])
      await client.rewind({ restore: 2 })
      assert.equal((await client.history()).current, 2)
      await rejects(client.rewind({ restore: 3 }), 'USAGE')
    },
  ),

  check('a key is blanked in all that is sent in', async ({ client, watcher, say, hang }) => {
    await say(`ask ${KEY}`)
    const [ask] = (await watcher.stateWith('the question', ({ asks }) => asks.length > 0)).asks
    await client.answer(ask?.id ?? '', { text: KEY })
    await watcher.turns(1)
    await client.configure({ mode: 'ask' })
    await say('write note.txt')
    const [approval] = (await watcher.stateWith('the approval', ({ asks }) => asks.length > 0)).asks
    await client.answer(approval?.id ?? '', { approval: { kind: 'no', reason: KEY } })
    await watcher.turns(2)
    await hang()
    const { id } = await client.send({ as: 'steer', text: 'draft' })
    await client.editInbox({ action: 'edit', id, text: KEY })
    await client.runCommand(`/plan ${KEY}`)
    assert.deepEqual(await client.rename(`about ${KEY}`), { title: 'about [redacted]' })
    await watcher.stateWith('the title', ({ title }) => title === 'about [redacted]')
    assert.doesNotMatch(JSON.stringify(watcher.updates), /contract-key/)
    assert.deepEqual(
      watcher.state?.inbox.map(({ text }) => text),
      ['[redacted]', '[redacted]'],
    )
  }),

  check('a message that is held waits, with those behind it', async ({ client, watcher, say, requests, letAnswer }) => {
    if (!client.hold) return
    await say('wait')
    await until('the request', () => requests.length === 1)
    const { id } = await client.send({ as: 'steer', text: 'typo' })
    await client.send({ as: 'steer', text: 'second' })
    const last = await client.send({ as: 'followup', text: 'third' })
    for (const key of ['one', 'other']) await client.hold({ id, key, seconds: 600 })
    await client.hold({ id: last.id, key: 'one', seconds: 600 })
    await rejects(client.hold({ id, key: 'one', seconds: 601 }), 'USAGE')
    letAnswer()
    await watcher.turns(1)
    const requestsWhenIdle = client.whenIdle().then(() => requests.length)
    await client.hold({ id, key: 'other', seconds: 0 })
    const { inbox, status } = await client.state()
    assert.deepEqual([status, requests.length, inbox.map(({ isHeld }) => isHeld)], ['idle', 1, [true, undefined, true]])

    await client.editInbox({ action: 'edit', id, text: 'fixed' })
    await watcher.turns(2)
    await rejects(client.hold({ id, key: 'one', seconds: 600 }), 'NOT_PENDING')
    // This hold is not renewed, as if its client had died.
    await client.hold({ id: last.id, key: 'one', seconds: 0.01 })
    await watcher.turns(3)
    assert.deepEqual(watcher.prompts, ['wait', 'fixed', 'second', 'third'])
    assert.equal(await requestsWhenIdle, 3)
  }),

  check('a stop ends the wait for a held message', async ({ client, watcher, say, requests, letAnswer }) => {
    if (!client.hold) return
    await say('wait')
    await until('the request', () => requests.length === 1)
    const { id } = await client.send({ as: 'followup', text: 'typo' })
    await client.hold({ id, key: 'one', seconds: 600 })
    const idle = client.whenIdle()
    letAnswer()
    await watcher.turns(1)
    await client.cancel({ keepInbox: true })
    await idle
    assert.deepEqual([requests.length, (await client.state()).inbox.length], [1, 1])
    assert.equal((await client.carryOn()).isRunning, true)
  }),

  check('editing a message that was parked does not run it', async ({ client, watcher, hang }) => {
    await hang()
    const { id } = await client.send({ as: 'followup', text: 'parked' })
    await client.hold?.({ id, key: 'one', seconds: 600 })
    await client.cancel({ keepInbox: true })
    await watcher.turns(1)
    await client.editInbox({ action: 'edit', id, text: 'still parked' })
    const { inbox, status } = await client.state()
    assert.deepEqual([status, inbox.map(({ text, isHeld }) => [text, isHeld])], ['idle', [['still parked', undefined]]])
  }),

  check('a remark goes along with a yes, at no extra request', async ({ client, watcher, say, requests }) => {
    for (const [index, [mode, prompt]] of (
      [
        ['plan', 'plan'],
        ['ask', 'write note.txt'],
      ] as const
    ).entries()) {
      await client.configure({ mode })
      await say(prompt)
      const [ask] = (await watcher.stateWith('the approval', ({ asks }) => asks.length > 0)).asks
      await client.answer(ask?.id ?? '', { approval: { kind: 'once', reason: `mind the ${mode} ${KEY}` } })
      await watcher.turns(index + 1)
      assert.equal(requests.length, 2 * (index + 1))
      assert.match(JSON.stringify(requests.at(-1)?.messages), new RegExp(`mind the ${mode} \\[redacted]`))
    }
  }),

  check("the person's own command causes no request", async ({ client, watcher, say, requests, letAnswer }) => {
    await say('wait')
    await until('the request', () => requests.length === 1)
    await client.runShell('echo during-$((6 * 7))')
    letAnswer()
    await watcher.turns(1)
    await client.runShell('echo after-$((6 * 7))')
    assert.deepEqual([await client.carryOn(), requests.length], [{ isRunning: false }, 1])
    await say('next')
    await watcher.turns(2)
    assert.equal(requests.length, 2)
    assert.match(JSON.stringify(requests[1]?.messages), /during-42.*after-42.*next/)
  }),

  check('a fork that is repeated with its key gives one copy', async ({ client, watcher, harness, say }) => {
    await say('hello')
    await watcher.turns(1)
    const other = await harness.connect(client.id)
    const [first, second] = await Promise.all([client.fork(1, 'key'), other.fork(1, 'key')])
    assert.deepEqual([second, await client.fork(1, 'key')], [first, first])
    assert.notDeepEqual(await client.fork(1, 'another key'), first)
    assert.equal((await Watcher.start(await harness.connect(first.id))).count('turn/end'), 1)
    await rejects(client.fork(1, ''), 'USAGE')
  }),

  check('the effort can go back to its default', async ({ client, watcher, say, requests }) => {
    for (const [index, effort] of ['high', 'default'].entries()) {
      await client.configure({ effort })
      await say('hello')
      await watcher.turns(index + 1)
    }
    assert.deepEqual(
      requests.map((request) => JSON.stringify(request).includes('"reasoning_effort"')),
      [true, false],
    )
    assert.equal((await client.state()).model?.reasoningEffort, undefined)
  }),
]
