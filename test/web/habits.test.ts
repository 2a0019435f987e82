import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { HttpSessionClient } from '../../src/protocol/http-client.ts'
import { KEYS } from '../../web/src/chat/keys.ts'
import { runsPrompts, SHELL_MODEL_FLAGS } from '../support/shell-model.ts'
import { echo, eventually, ROOT } from '../support/system.ts'
import { startWeb } from '../support/web.ts'
import { openApp, PNG, refreshList } from './support.ts'

test('the manual lists each key once, as the table has it', () => {
  const section = /### Keys\n([^#]*)/.exec(readFileSync(`${ROOT}/docs/web.md`, 'utf8'))![1]!
  const rows = [...section.matchAll(/^\| (.+?) +\| (.+?) +\|$/gm)].slice(2).map(([, keys, does]) => ({ keys, does }))
  expect(rows).toEqual(Object.values(KEYS))
})

test('by keyboard alone, in Chinese, on a dark phone: commands, an input method, recall, search and an edit', async (context) => {
  const pageOptions = {
    viewport: { width: 390, height: 760 },
    colorScheme: 'dark',
    permissions: ['clipboard-read', 'clipboard-write'],
  }
  const app = await openApp(context, (body) => ({ text: `${echo(body).text}\n\n\`\`\`sh\nmake\n\`\`\`` }), {
    pageOptions,
  })
  const { page } = app
  const { keyboard } = page
  const enter = async (text) => (await keyboard.insertText(text), keyboard.press('Enter'))
  const closed = () => page.getByRole('dialog').waitFor({ state: 'detached' })
  const fits = async (name) => {
    const overflows =
      '[document.documentElement, ...document.querySelectorAll("dialog")].some((node) => node.scrollWidth > node.clientWidth)'
    expect(await page.evaluate(overflows), name).toBe(false)
  }
  await app.box.waitFor()
  await enter('/modle x')
  await app.shows(/no command \/modle/, 'alert')
  expect(app.logPaths()).toEqual([])
  await app.box.fill('/help')
  await page.getByRole('alert').waitFor({ state: 'detached' })
  await keyboard.press('Enter')
  await app.shows(/Ctrl\+R[^]*\/compact/, 'dialog')
  await fits('help')
  await keyboard.press('Escape')
  await closed()

  const ime = await page.context().newCDPSession(page)
  await ime.send('Input.imeSetComposition', { text: 'xiufu', selectionStart: 5, selectionEnd: 5 })
  await keyboard.press('Enter')
  for (const key of ['Escape', 'Escape']) await keyboard.press(key)
  await ime.send('Input.insertText', { text: '修复加法' })
  await app.expectDraft('修复加法')

  // The typing goes on while the session's editor takes the place of the first one.
  await keyboard.press('Enter')
  let typed = ''
  await eventually(async () => {
    await keyboard.type(String(typed.length % 10))
    typed += typed.length % 10
    expect(await page.getByRole('main').innerText()).toMatch(/make[^]*Turn 1/)
  })
  await app.expectDraft(typed)
  expect(await page.evaluate('sessionStorage.getItem("reins-draft-new")')).toBe('')
  await app.say('再测试')
  await app.shows(/re: 再测试[^]*Turn 2/)

  await app.say('/copy code')
  expect(await page.evaluate('navigator.clipboard.readText()')).toBe('make')
  await app.say('/rename 加法')
  await page.getByRole('heading', { name: '加法', exact: true }).waitFor()
  for (const [key, text] of [
    ['ArrowUp', '再测试'],
    ['ArrowUp', '修复加法'],
    ['ArrowDown', '再测试'],
    ['ArrowDown', ''],
  ]) {
    await keyboard.press(key!)
    await app.expectDraft(text)
  }
  await keyboard.press('Control+r')
  await app.shows(/再测试\s+修复加法/, 'dialog')
  await fits('search')
  await enter('加')
  await app.expectDraft('修复加法')
  await app.box.fill('')

  const effort = page.getByLabel('Effort')
  await keyboard.press('Alt+t')
  await eventually(async () => expect(await effort.inputValue()).toBe('none'))
  await effort.press('ArrowUp')
  await eventually(async () => expect(await effort.inputValue()).toBe('default'))
  const mode = page.getByLabel('Mode', { exact: true })
  await mode.press('ArrowDown')
  await app.shows(/Switch to full mode/, 'dialog')
  await keyboard.press('Escape')
  await closed()
  expect(await mode.inputValue()).toBe('workspace')
  await keyboard.press('Alt+p')
  await app.shows(/Choose a model/, 'dialog')
  await keyboard.press('Escape')
  await closed()

  // Both keys are sent at once, so that a slow machine can't part them.
  const escape = () =>
    ime.send('Input.dispatchKeyEvent', { type: 'rawKeyDown', key: 'Escape', code: 'Escape', timestamp })
  const timestamp = Date.now() / 1000
  await Promise.all([escape(), escape()])
  await app.shows(/Edit an earlier prompt[^]*再测试/, 'dialog')
  await keyboard.press('Enter')
  await app.shows(/Take back turn 2[^]*can be undone/, 'dialog')
  await page.getByRole('button', { name: 'The conversation only' }).press('Enter')
  await app.expectDraft('再测试')
  await closed()
  await enter('一次')
  await app.shows(/re: 再测试一次/)
  await fits('chat')
})

test('an image goes once its model is vouched for; on return, a card tells what changed, ran and was spent, until the next turn', async (context) => {
  const withoutImages = (message) =>
    Array.isArray(message.content)
      ? { ...message, content: message.content.findLast(({ text }) => text).text }
      : message
  const script = ({ messages }) => runsPrompts({ messages: messages.map(withoutImages) })
  const app = await openApp(context, script, { files: { a: 'zero\n' }, args: SHELL_MODEL_FLAGS })
  const card = app.page.getByRole('region', { name: 'While you were away' })
  async function runElsewhere(text) {
    const client = new HttpSessionClient(app.web, app.id())
    await client.send({ as: 'followup', text })
    await client.whenIdle()
  }
  await app.pasteImage()
  await app.box.fill('echo seen')
  await app.box.press('Enter')
  await app.click('It does take images: send them')
  await eventually(() => expect(JSON.stringify(app.requests[0].body)).toContain(PNG))
  await app.shows(/done 1[^]*Turn 1/)
  await app.page.evaluate('location.hash = "#/"')
  await app.shows(/What shall we work on/)
  await runElsewhere('echo unseen > a')
  await app.page.goBack()
  expect(await card.innerText()).toMatch(/1 turn ended, 2 requests[^]*echo unseen/)
  expect(await card.innerText()).not.toContain('echo seen')
  await app.say('true')
  await card.waitFor({ state: 'detached' })
  await app.shows(/Turn 3/)

  // A headless browser never hides a tab.
  const setHidden = (value) =>
    app.page.evaluate(`Object.defineProperty(document, 'hidden', { value: ${value}, configurable: true })
      document.dispatchEvent(new Event('visibilitychange', { bubbles: true }))`)
  await setHidden(true)
  await runElsewhere('echo hidden; false')
  await setHidden(false)
  expect(await card.innerText()).toMatch(/1 turn ended[^]*echo hidden; false/)
  expect(await card.innerText()).not.toContain('unseen')
  await setHidden(true)
  await Promise.all([app.page.waitForResponse('**/history'), setHidden(false)])
  await app.click('Dismiss')
  await card.waitFor({ state: 'detached' })
})

test('a server that fails, stalls and restarts in mid-turn loses no draft, and leaves no stale error', async (context) => {
  const app = await openApp(context, (body, index) => (index === 0 ? { text: 'Half', finish: 'never' } : echo(body)))
  const { page, web } = app
  const alert = page.getByRole('main').getByRole('alert')
  // The test says when a request's time is up, so that it need not wait for that.
  await page.addInitScript(`window.limits = []
    AbortSignal.timeout = () => (limits.isUp ? AbortSignal.abort() : limits[limits.push(new AbortController()) - 1].signal)`)
  await app.box.waitFor()
  await page.reload()
  await app.say('go')
  await app.shows(/Half/)
  const json = { error: { code: 'INTERNAL', message: 'the disk is full' } }
  await page.route('**/messages/*', (route) => route.fulfill({ status: 500, json }), { times: 1 })
  await app.box.fill('later')
  await app.box.press('Alt+Enter')
  await app.shows(/disk is full/)

  web.child.kill('SIGSTOP')
  for (let press = 0; press < 3; press++) await app.box.press('Alt+Enter')
  await page.evaluate('limits.forEach((limit) => limit.abort()); limits.isUp = true')
  await refreshList(page)
  await app.shows(/not answering/)
  await page.evaluate('limits.isUp = false')
  await app.expectDraft('later')
  web.child.kill('SIGCONT')
  await refreshList(page)
  await app.shows(/^(?![^]*not answering)/)
  await app.expectDraft('')
  await eventually(async () => expect(await page.locator('.inbox .words').allInnerTexts()).toEqual(['later']))

  web.child.kill('SIGKILL')
  await app.shows(/not answering/)
  await app.box.fill('kept')
  await app.box.press('Enter')
  await alert.waitFor()
  await startWeb(app, [...app.flags, '--port', String(web.port)])
  await app.click('Carry on')
  await app.shows(/re: later/)
  await app.expectDraft('kept')
  expect(await alert.count()).toBe(0)
})
