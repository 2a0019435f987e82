import { userMessage } from 'reins'
import { expect, test } from 'vitest'
import { startAgent, textOf } from '../support/runtime.ts'

async function withParked(...texts) {
  const started = await startAgent()
  const messages = texts.map((text) => userMessage(text))
  for (const message of messages) started.agent.send(message, 'next-turn', false)
  const heard: string[] = []
  for (const name of ['inserted', 'discarded'] as const) {
    started.ctx.on(`agent/inbox/${name}`, ({ message }) => {
      heard.push(`${name} ${textOf(message)} after event ${started.events.length}`)
    })
  }
  return { ...started, messages, heard, inbox: started.agent.inbox }
}

test('remove is logged as a cancellation, then announced', async () => {
  const { inbox, messages, logged, heard } = await withParked('a', 'b', 'c')
  expect(inbox.remove(messages[1].id)).toBe(true)
  expect(inbox.nextTurn.map(textOf)).toEqual(['a', 'c'])
  expect(logged('agent/inbox/spliced').at(-1)).toEqual({
    target: 'next-turn',
    start: 1,
    removedCount: 1,
    inserted: [],
    outcome: 'canceled',
  })
  expect(heard).toEqual(['discarded b after event 4'])
})

test('replace keeps the place in the queue', async () => {
  const { inbox, messages, heard, ask, requests } = await withParked('a', 'b')
  expect(inbox.replace(messages[0].id, userMessage('edited'))).toBe(true)
  expect(heard).toEqual(['discarded a after event 3', 'inserted edited after event 3'])
  await ask('c')
  expect(requests.map((request) => textOf(request.messages.at(-1)))).toEqual(['edited', 'b', 'c'])
})

test('a change that does nothing logs nothing', async () => {
  const { agent, inbox, messages, events } = await withParked('a')
  expect(inbox.remove('unknown')).toBe(false)
  expect(inbox.replace('unknown', userMessage('x'))).toBe(false)
  expect(inbox.replace(messages[0].id, messages[0])).toBe(true)
  agent.cancel({ kind: 'user' }, { keepInbox: true })
  expect(events).toHaveLength(1)
})

test('a claimed message can no longer be edited', async () => {
  const { agent } = await startAgent()
  const message = userMessage('a')
  agent.followup(message)
  expect(agent.inbox.remove(message.id)).toBe(false)
})

test('bad input is refused before it is logged', async () => {
  const { agent, messages, events } = await withParked('a')
  expect(() => agent.followup('text' as any)).toThrow('userMessage()')
  expect(() => agent.steer(messages[0])).toThrow('already in the inbox')
  expect(() => agent.send(userMessage('b'), 'soon' as any, true)).toThrow('next-turn')
  expect(() => userMessage([{ type: 'text' }] as any)).toThrow('content blocks')
  expect(events).toHaveLength(1)
})

test('a resume restores both queues, and leaves them parked', async () => {
  const { ctx, agent, inbox, messages, dispose } = await withParked('a', 'b')
  agent.inject(userMessage('note'))
  inbox.replace(messages[1].id, userMessage('edited'))
  await dispose({ keepInbox: true })
  const { agent: resumed } = await ctx.agents.resume({ resumeSessionId: agent.id })
  expect([resumed.inbox.nextStep.map(textOf), resumed.inbox.nextTurn.map(textOf)]).toEqual([['note'], ['a', 'edited']])
  expect(resumed.status).toBe('idle')
})

test('input sent by an observer reaches every observer in log order', async () => {
  const { ctx, agent, ask } = await startAgent()
  const seen: number[] = []
  ctx.on('session/event', (_session, { type, seq }) => {
    if (type === 'step/start' && seq < 5) agent.steer(userMessage('from an observer'))
  })
  ctx.on('session/event', (_session, { seq }) => void seen.push(seq))
  await ask()
  expect(seen).toEqual(seen.map((_seq, index) => index))
  expect(agent.session.deriveMessages().map(textOf)).toContain('from an observer')
})
