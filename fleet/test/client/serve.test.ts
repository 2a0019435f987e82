import { expect, test } from 'vitest'
import { openPage } from '../../../test/support/browser.ts'
import { eventually, scratch } from '../../../test/support/system.ts'
import { controlsOf } from '../../../test/web/support.ts'
import { freshSettings, reinsFleet } from '../support/fleet.ts'
import { commitAll, workerFor, workerHome } from './support.ts'

test('the web app starts, approves, steers, stops and compares a session of the fleet', async (context) => {
  const settings = await freshSettings(context)
  const server = reinsFleet(settings, ['serve', '--port', '0', '--repo', commitAll(scratch({ 'a.txt': 'one\n' }))])
  const [page, worker] = await Promise.all([
    openPage(context),
    workerFor(settings, { home: await workerHome(), flags: { mode: 'ask' } }),
  ])
  const shot = (n) => page.screenshot({ path: `remote-shots/${n}.png` }) //SHOT
  const url = new URL(await eventually(() => /^(http\S+)\n/.exec(server.output())![1]))
  expect((await fetch(`${url.origin}/api/sessions`)).status).toBe(401)
  await page.goto(url.href)
  const app = controlsOf(page)
  await app.box.waitFor()
  await page.waitForTimeout(700)
  await shot(1) //SHOT

  await app.say('echo two >> a.txt')
  await page.getByRole('button', { name: 'Allow once' }).waitFor()
  await page.waitForTimeout(2500)
  await shot(2) //SHOT
  await app.click('Allow once')
  await app.shows(/It ran/)
  await app.say('hang')
  await app.shows(/Thinking it over/)
  await app.say('a second thought')
  await app.shows(/a second thought/)
  await shot(3) //SHOT
  await app.click('Stop')
  await app.expectDraft('a second thought')

  await worker.stop()
  await page.getByRole('button', { name: 'Changes', exact: true }).first().click()
  await app.shows(/a\.txt[^]*two/, 'dialog')
  await shot(4) //SHOT
  await page.keyboard.press('Escape')
  await app.box.press('Enter')
  await app.shows(/no worker/)
  await shot(5) //SHOT
  await page.getByRole('link', { name: 'History' }).click()
  await page.getByText('echo two').last().click()
  await page.waitForTimeout(1500)
  await shot(7) //SHOT
  await page.getByRole('link', { name: 'Trajectory' }).click()
  await app.shows(/bash/)
  await shot(6) //SHOT
  const headers = { authorization: `Bearer ${url.hash.slice('#token='.length)}` }
  const search = async (q) =>
    ((await (await fetch(`${url.origin}/api/sessions?q=${q}`, { headers })).json()) as any).sessions
  expect([await search('it ran'), await search('absent')]).toMatchObject([[{ title: 'echo two >> a.txt' }], []])

  server.child.kill('SIGTERM')
  expect(await server).toMatchObject({ code: 0, stderr: '' })
})
