import { expect, test } from 'vitest'
import { finding, report, repositoryIn } from '../support/review.ts'
import { eventually } from '../support/system.ts'
import { call, HANG, start } from './support.ts'

test('an editor can stop a review, and sees its findings, again after a load', async () => {
  const script = [HANG, call('read_change', { path: 'a.js' }), report(finding('a.js', 1))]
  const { zed, place, model } = await start(script, { files: { 'a.js': 'one\n' }, flags: ['--mode', 'plan'] })
  repositoryIn(place.cwd)
  const stopped = zed.prompt('/review')
  await eventually(() => expect(model.requests).toHaveLength(1))
  await zed.cancel()
  expect(await stopped).toBe('cancelled')
  expect(await zed.prompt('/review')).toBe('end_turn')
  expect(model.requests[2].body.messages.at(-1).content).toContain('1 +one')
  expect(zed.said()).toMatch(/HIGH: wrong at 1[^]*a\.js:1[^]*\/review fix/)
  await zed.request('close')
  await zed.open('load', { sessionId: zed.sessionId })
  expect(zed.said()).toMatch(/HIGH: wrong at 1(?![^]*\/review fix)/)
})
