import { expect, test } from 'vitest'
import { openPage } from '../../../test/support/browser.ts'
import { eventually, scratch } from '../../../test/support/system.ts'
import { controlsOf } from '../../../test/web/support.ts'
import { freshSettings, reinsFleet } from '../support/fleet.ts'
import { commitAll, workerFor, workerHome } from './support.ts'

test('the web app starts, approves, steers, stops and compares a session of the fleet', async (context) => {
  const [settings, home] = [await freshSettings(context), await workerHome()]
  const server = reinsFleet(settings, ['serve', '--port', '0', '--repo', commitAll(scratch({ 'a.txt': 'one\n' }))])
  const [page, worker] = await Promise.all([openPage(context), workerFor(settings, { home, flags: { mode: 'ask' } })])
  const url = new URL(await eventually(() => /^(http\S+)\n/.exec(server.output())![1]))
  expect((await fetch(`${url.origin}/api/sessions`)).status).toBe(401)
  await page.goto(url.href)
  const app = controlsOf(page)
  await app.shows(/workers\/default/)

  await app.say('echo two >> a.txt')
  await app.click('Allow once')
  await app.shows(/reins-test-\w+ · [^]*It ran/)
  await app.say('hang')
  await app.shows(/Thinking it over/)
  await app.say('a second thought')
  await app.shows(/a second thought/)
  await app.click('Stop')
  await app.expectDraft('a second thought')

  await worker.stop()
  await page.getByRole('button', { name: 'Changes', exact: true }).first().click()
  await app.shows(/a\.txt[^]*two/, 'dialog')
  await page.keyboard.press('Escape')
  await page.getByRole('link', { name: 'Trajectory' }).click()
  await app.shows(/bash/)
  const headers = { authorization: `Bearer ${url.hash.slice('#token='.length)}` }
  const search = async (q) =>
    ((await (await fetch(`${url.origin}/api/sessions?q=${q}`, { headers })).json()) as any).sessions
  expect([await search('it ran'), await search('absent')]).toMatchObject([[{ title: 'echo two >> a.txt' }], []])

  server.child.kill('SIGTERM')
  expect(await server).toMatchObject({ code: 0, stderr: '' })
})
