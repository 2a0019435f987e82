import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { openPage } from '../support/browser.ts'
import { repositoryIn } from '../support/review.ts'
import { call } from '../support/runtime.ts'
import { eventually, workspace } from '../support/system.ts'
import { startWeb } from '../support/web.ts'
import { controlsOf, openApp, refreshList, secondTab } from './support.ts'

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

  // The reply to an earlier search comes last.
  const held: any[] = []
  await page.route('**/sessions?q=hello', (route) => void held.push(route))
  await page.route('**/sessions?q=nowhere', (route) => route.continue())
  await search.fill('hello')
  await eventually(() => expect(held).not.toEqual([]))
  await search.fill('nowhere')
  await page.getByText('Nothing matches.').waitFor()
  for (const route of held) await route.fulfill({ json: { sessions: await list('?q=hello') } })
  expect(await page.getByRole('navigation', { name: 'Sessions' }).innerText()).toMatch(/Nothing matches/)
  await search.fill('')

  const [{ id }] = await list()
  const fork = await web.api('POST', `/api/sessions/${id}/fork`, {})
  await page.goto(`${web.origin}/#token=wrong`)
  await eventually(() => expect(page.url()).toBe(`${web.origin}/`))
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

test('two tabs tell once of a turn that ends, asks or fails elsewhere, and the notification leads to it', async (context) => {
  const script = [
    { text: 'finished' },
    { calls: [call('ask_user', { question: 'Which one?' })] },
    { error: { status: 400, message: 'no such model' } },
  ]
  const app = await openApp(context, script)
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
  const tabs = [page, (await secondTab(app)).page]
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

  const path = `/api/sessions/${(await web.api('POST', '/api/sessions', { cwd: app.cwd })).id}`
  async function told(kind, text) {
    const newest = async () => (await web.api('GET', '/api/sessions?newsSince=0')).sessions[0]
    await eventually(async () => expect(await newest()).toMatchObject({ title: 'a puzzle', news: { kind } }))
    for (const tab of tabs) await refreshList(tab)
    await eventually(async () => expect((await shown()).flat().filter((one: any) => text.test(one))).toHaveLength(1))
  }
  await web.api('PUT', `${path}/messages/m2`, { as: 'followup', text: 'a puzzle' })
  await told('needs-you', /^a puzzle: Question: Which one\?$/)
  await page.getByRole('link', { name: /a puzzle.*needs you/ }).waitFor()
  const { asks } = await web.api('GET', `${path}/state`)
  await web.api('POST', `${path}/asks/${asks[0].id}`, { text: 'red' })
  await told('failed', /^a puzzle: .*no such model/)
  await page.getByRole('link', { name: /a puzzle.*failed/ }).waitFor()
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
  await refreshList(page)
  await complaint.waitFor()
  await startWeb(place, ['--port', String(web.port)])
  await refreshList(page)
  await complaint.waitFor({ state: 'detached' })
})

test('a session in a worktree is marked, shows a conflict, has it resolved, merges, and leaves unmerged work when deleted', async (context) => {
  const script = [{ text: 'ready' }, { calls: [call('bash', { command: 'echo both > a.txt' })] }, { text: 'settled' }]
  const app = await openApp(context, script, { files: { 'a.txt': 'one\n' }, args: ['--mode', 'full'] })
  const { page, web, click, cwd } = app
  repositoryIn(cwd).commit('start')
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
  await page.getByRole('button', { name: 'Have the agent resolve them' }).dblclick()
  await page.getByRole('dialog').waitFor({ state: 'detached' })
  await app.shows(/settled[^]*Turn 2/)
  await click('Merge')
  await app.shows(/Merged 1 file/, 'dialog')
  expect([app.read('a.txt'), app.requests.length]).toEqual(['both\n', 3])
  await click('Close')

  writeFileSync(join(folder, 'b.txt'), 'unmerged\n')
  await click('Delete')
  await app.shows(/reins worktree merge side/, 'dialog')
  await click('Delete for good')
  await app.shows(/What shall we work on/)
  expect(readFileSync(join(folder, 'b.txt'), 'utf8')).toBe('unmerged\n')
})
