import { execFileSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { openPage } from '../support/browser.ts'
import { eventually, workspace } from '../support/system.ts'
import { startWeb } from '../support/web.ts'
import { controlsOf, openApp } from './support.ts'

test('a first message, search, forks, a wrong token and a deleted session', async (context) => {
  const app = await openApp(context, () => ({ text: `${'很长的回答。'.repeat(60)}运算符写反了，已修好` }), {
    args: ['--set', 'environment=true'],
  })
  const { page, box, web, click } = app
  const list = async (query = '') => (await web.api('GET', `/api/sessions${query}`)).sessions
  await box.fill('/contxt')
  await box.press('Enter')
  await app.shows(/there is no command/)
  expect(await list()).toEqual([])

  await box.fill('hello')
  await box.press('Enter')
  await page.keyboard.type('and then some more words', { delay: 25 })
  await app.shows(/已修好/)
  await app.expectDraft('and then some more words')
  expect(await page.evaluate('sessionStorage.getItem("reins-draft-new")')).toBe('')

  expect(readFileSync(app.logPaths()[0], 'utf8')).toMatch(/date/i)
  expect(await list('?q=date')).toEqual([])
  expect((await app.reins(['sessions', 'search', 'date'])).stdout).toBe('')
  const search = page.getByRole('searchbox')
  await search.fill('写反')
  expect(await page.locator('.excerpt mark').innerText()).toBe('写反')
  await page.route('**/sessions?q=*', (route) => route.abort())
  await search.fill('other')
  await page.getByText(/The search failed/).waitFor()
  expect(await page.locator('.excerpt').count()).toBe(0)
  await search.fill('')

  const [{ id }] = await list()
  const fork = await web.api('POST', `/api/sessions/${id}/fork`, {})
  await page.goto(`${web.origin}/#token=wrong`)
  await page.waitForURL(`${web.origin}/`)
  await page.getByRole('link', { name: new RegExp(`fork at turn 1 · ${fork.id.slice(0, 6)}`) }).click()
  expect(await page.evaluate('localStorage.getItem("reins-token")')).toBe(web.token)

  await click('Delete')
  await click('Delete for good')
  await app.shows(/What shall we work on/)
  await page.goBack()
  await app.shows(/There is no such session/)
  expect(await box.count()).toBe(0)
  await expect(web.api('GET', '/api/models?cwd=~/no-such-folder')).rejects.toThrow(
    /there is no folder \/.*no-such-folder/,
  )
})

test('two tabs tell once of a turn that ends elsewhere, and the notification leads to it', async (context) => {
  const app = await openApp(context, () => ({ text: 'finished' }))
  const { page, web } = app
  // A headless browser shows no notification, so this records them.
  await page.context().addInitScript(`window.shown = []
    window.Notification = class extends EventTarget {
      static permission = 'granted'
      constructor(title, { body }) { super(); shown.push(Object.assign(this, { title, body })) }
      close() {}
    }`)
  await app.shows(/What shall we work on/)
  await page.reload()
  const [other] = await Promise.all([page.waitForEvent('popup'), page.evaluate('void open(location.href)')])
  const tabs = [page, other]
  for (const tab of tabs) await tab.getByText('No sessions yet.').waitFor()

  const { id } = await web.api('POST', '/api/sessions', { cwd: app.cwd })
  await web.api('PUT', `/api/sessions/${id}/messages/m1`, { as: 'followup', text: 'a chore' })
  for (const tab of tabs) await eventually(async () => expect(await tab.title()).toBe('(1) reins'))
  await page.getByRole('link', { name: /a chore.*done/ }).waitFor()
  expect(await page.locator('link[rel=icon]').getAttribute('href')).toMatch(/^data:/)
  const shown = () => Promise.all(tabs.map((tab) => tab.evaluate('shown.map((n) => `${n.title}: ${n.body}`)')))
  await eventually(async () => expect((await shown()).flat()).toEqual(['a chore: The turn is done']))

  const teller = tabs[(await shown()).findIndex((texts: any) => texts.length > 0)]
  await teller.evaluate('shown[0].dispatchEvent(new Event("click"))')
  await controlsOf(teller).shows(/finished/)
  for (const tab of tabs) await eventually(async () => expect(await tab.title()).toMatch(/^(a chore|reins)$/))
})

test('with no key and an untrusted project, the page says what to do, and recovers, from a restart too', async (context) => {
  const place = workspace({ '.reins/config.yaml': 'permissions:\n  allow: ["bash(ls)"]\n' })
  const pageOptions = { viewport: { width: 390, height: 700 }, colorScheme: 'dark' }
  const [web, page] = await Promise.all([startWeb(place), openPage(context, pageOptions)])
  const { shows, click } = controlsOf(page)
  await page.goto(web.url)
  await shows(/can’t be used yet[^]*reins trust/)
  const setup = page.getByRole('region', { name: 'Set-up' })
  const [variable] = /\w+(?==your key)/.exec(await setup.innerText())!
  writeFileSync(join(place.home, 'credentials'), `${variable}=not-a-real-key\n`, { mode: 0o600 })
  expect((await place.reins(['trust', '--yes'])).code).toBe(0)
  await click('Check again')
  await setup.waitFor({ state: 'detached' })

  await page.keyboard.press('Control+k')
  expect(await page.evaluate('document.activeElement.type')).toBe('search')
  await page.keyboard.press('Escape')
  expect(await page.evaluate('document.activeElement.ariaLabel')).toBe('Sessions')
  expect(await page.getByRole('searchbox').isVisible()).toBe(false)

  await click('Sessions')
  web.child.kill()
  await web.exited
  const complaint = page.getByText(/This list is out of date/)
  await complaint.waitFor()
  await startWeb(place, ['--port', String(web.port)])
  await complaint.waitFor({ state: 'detached' })
})

test('a session in a worktree is marked, shows a conflict, merges, and leaves unmerged work when deleted', async (context) => {
  const app = await openApp(context, () => ({ text: 'ready' }), { files: { 'a.txt': 'one\n' } })
  const { page, web, click, cwd } = app
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=t', '-c', 'user.email=t@example.com', ...args], { cwd })
  git('init', '-q')
  git('add', '.')
  git('commit', '-qm', 'start')
  await page.getByLabel('Work in a git worktree').check()
  await page.getByLabel('Worktree name').fill('side')
  await app.say('begin')
  await app.shows(/ready/)
  await page.getByRole('link', { name: /begin.*worktree side/ }).waitFor()
  const [{ cwd: folder }] = (await web.api('GET', '/api/sessions')).sessions

  writeFileSync(join(folder, 'a.txt'), 'theirs\n')
  writeFileSync(join(cwd, 'a.txt'), 'mine\n')
  await click('Merge')
  await app.shows(/<<<<<<<[^]*Have the agent resolve/, 'dialog')
  expect(readFileSync(join(cwd, 'a.txt'), 'utf8')).toBe('mine\n')
  await click('Close')
  writeFileSync(join(cwd, 'a.txt'), 'one\n')
  await click('Merge')
  await eventually(() => expect(readFileSync(join(cwd, 'a.txt'), 'utf8')).toBe('theirs\n'))
  await click('Close')

  writeFileSync(join(folder, 'b.txt'), 'unmerged\n')
  await click('Delete')
  await app.shows(/reins worktree merge side/, 'dialog')
  await click('Delete for good')
  await app.shows(/What shall we work on/)
  expect(readFileSync(join(folder, 'b.txt'), 'utf8')).toBe('unmerged\n')
})
