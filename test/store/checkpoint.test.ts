import { existsSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { userMessage } from 'reins'
import { scriptedAdapter } from 'reins/testing'
import { expect, test } from 'vitest'
import { onDisk } from '../support/logs.ts'
import { call, MOCK, textOf, tool } from '../support/runtime.ts'

/** One long turn that is compacted near its end, with a prompt left parked. */
async function compactedSession(compactsAt = 258) {
  const { ctx, layout } = await onDisk()
  ctx.llm.registerAdapter(
    ['mock'],
    scriptedAdapter((_request, index) => (index < 260 ? { calls: [call('t')] } : { text: 'end' })),
  )
  ctx.tools.register(tool('t', () => 'ok'))
  ctx.on('agent/pre-step', ({ agent: { session }, step }, next) => {
    const removedCount = session.deriveMessages().length
    if (step === compactsAt)
      session.append('history/spliced', { start: 0, removedCount, inserted: [userMessage('summary')] })
    return next()
  })
  const { agent, dispose } = await ctx.agents.create({ sessionId: 's', agentOptions: MOCK })
  agent.followup(userMessage('go'))
  await agent.whenIdle()
  agent.send(userMessage('parked'), 'next-turn', false)
  await dispose({ keepInbox: true })

  const path = layout.resolve('s')
  async function reopen() {
    const { agent: resumed, dispose: close } = await ctx.agents.resume({ resumeSessionId: 's' })
    await close({ keepInbox: true })
    const { session, inbox, options } = resumed
    return {
      history: session.deriveMessages().map(textOf),
      pending: inbox.nextTurn.map(textOf),
      options,
      turn: session.lastTurn,
    }
  }
  return { path, checkpoint: path.replace(/jsonl$/, 'checkpoint'), reopen, log: readFileSync(path, 'utf8') }
}

test('a resume from a checkpoint reads none of the log before it, and equals a full replay', async () => {
  const { path, checkpoint, reopen, log } = await compactedSession()
  expect(statSync(checkpoint).mode & 0o777).toBe(0o600)
  const middle = log.indexOf('\n', log.length / 2) + 1
  writeFileSync(path, `${log.slice(0, middle)}#${log.slice(middle + 1)}`)
  const fromCheckpoint = await reopen()
  expect(fromCheckpoint).toMatchObject({
    history: ['summary', '', 'ok', '', 'ok', '', 'ok', 'end'],
    pending: ['parked'],
  })

  writeFileSync(path, log)
  rmSync(checkpoint)
  expect(await reopen()).toEqual(fromCheckpoint)
  expect(existsSync(checkpoint)).toBe(true)
})

test('a long session that was never compacted gets a checkpoint as it closes', async () => {
  const { checkpoint, reopen } = await compactedSession(Infinity)
  expect(existsSync(checkpoint)).toBe(true)
  const fromCheckpoint = await reopen()
  rmSync(checkpoint)
  expect([fromCheckpoint.history.length, fromCheckpoint]).toEqual([522, await reopen()])
})

test('a turn that crashed after its checkpoint is closed', async () => {
  const { path, reopen, log } = await compactedSession()
  writeFileSync(path, log.slice(0, log.lastIndexOf('{"type":"tool/result"')))
  expect((await reopen()).history.at(-1)).toContain('all, some or none')
  expect(readFileSync(path, 'utf8')).toMatch(/"kind":"interrupted"\}\}\}\n$/)
})

test('a checkpoint that is torn, or that no longer fits its log, is passed over', async () => {
  const { path, checkpoint, reopen, log } = await compactedSession()
  const expected = await reopen()
  writeFileSync(checkpoint, readFileSync(checkpoint).subarray(0, 200))
  expect(await reopen()).toEqual(expected)
  writeFileSync(path, log.replaceAll('\n', '\r\n'))
  expect(await reopen()).toEqual(expected)
  writeFileSync(path, log.slice(0, log.indexOf('{"type":"step/start"')))
  expect(await reopen()).toMatchObject({ history: [], pending: ['go'] })
})

test('damage after a checkpoint is reported with its true line', async () => {
  const { path, reopen, log } = await compactedSession()
  const lines = log.split('\n')
  writeFileSync(path, lines.with(lines.length - 4, 'oops').join('\n'))
  await expect(reopen()).rejects.toThrow(`line ${lines.length - 3}: it is not JSON`)
})
