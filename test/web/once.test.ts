import { expect, test, vi } from 'vitest'
import { HttpSessionClient } from '../../src/protocol/http-client.ts'
import { call, gate } from '../support/runtime.ts'
import { runsPrompts, SHELL_MODEL_FLAGS } from '../support/shell-model.ts'
import { echo, eventually } from '../support/system.ts'
import { openApp, secondTab } from './support.ts'

// Each of these drives two tabs through many actions, which takes long on a busy machine.
vi.setConfig({ testTimeout: 120_000 })

const buttonIn = (page, name) => page.getByRole('button', { name, exact: true }).first()

/** Double-clicks in both tabs. Neither request reaches the server until both are made. */
async function inBoth(tabs, name, route) {
  const context = tabs[0].page.context()
  const held: any[] = []
  await context.route(route, (request) => void held.push(request))
  await Promise.all(tabs.map(({ page }) => buttonIn(page, name).dblclick()))
  await eventually(() => expect(held.length).toBeGreaterThanOrEqual(2))
  const responses = await Promise.all(held.map((request) => request.fetch()))
  for (const [index, request] of held.entries()) await request.fulfill({ response: responses[index] })
  await context.unroute(route)
  expect(held, name).toHaveLength(2)
}

test('an approval, a refusal, an answer, a drop and a promotion happen once, from two tabs that double-click', async (context) => {
  const touch = (name) => call('bash', { command: `touch ${name}` })
  const question = 'Which?\n\n- 红色\n- blue\n\n```sh\nmake\n```'
  const script = [
    { calls: [touch('one'), touch('two'), touch('three')] },
    { calls: [call('ask_user', { question, options: ['red'] })] },
    { text: 'Working.', finish: 'never' },
  ]
  const app = await openApp(context, script, { args: ['--mode', 'ask'] })
  const { page } = app
  await app.say('go')
  await app.shows(/Allow once/)
  const tabs = [app, await secondTab(app)]
  const asked = (text) => Promise.all(tabs.map((tab) => tab.page.locator('.ask', { hasText: text }).first().waitFor()))
  await inBoth(tabs, 'Allow once', '**/asks/**')
  await eventually(() => expect(app.logged('tool/result')).toHaveLength(1))
  await asked('touch two')
  await inBoth(tabs, 'Refuse', '**/asks/**')
  await asked('touch three')

  // The Enter that answers is held down, and then reaches an editor with a draft.
  await app.box.fill('not yet')
  await page.getByRole('textbox', { name: 'A remark, or why not' }).fill('and be quick')
  await buttonIn(page, 'Allow once').focus()
  for (let repeat = 0; repeat < 5; repeat++) await page.keyboard.down('Enter')
  await page.keyboard.up('Enter')
  await asked('Which?')
  await app.expectDraft('not yet')
  expect(app.logged('approval/answered').map(({ answer }) => answer)).toEqual(['once', 'no', 'once'])
  expect(JSON.stringify(app.requests[1])).toContain('and be quick')
  expect(await page.locator('.ask li').allInnerTexts()).toEqual(['红色', 'blue'])
  await inBoth(tabs, 'red', '**/asks/**')
  await app.shows(/ask_user\s+Which\?\s+red[^]*Working\./)

  for (const text of ['first', 'second']) await app.say(text, 'Alt+Enter')
  await app.box.fill('third')
  await buttonIn(page, 'Queue').dblclick()
  const rows = (texts) =>
    eventually(async () => {
      for (const tab of tabs) expect(await tab.page.locator('.inbox .words').allInnerTexts()).toEqual(texts)
    })
  await rows(['first', 'second', 'third'])
  await inBoth(tabs, 'Drop', '**/inbox')
  await rows(['second', 'third'])
  await inBoth(tabs, 'Steer now', '**/inbox')
  await eventually(async () =>
    expect(await page.locator('.inbox .chip').allInnerTexts()).toEqual(['next step', 'own turn']),
  )
  await page.getByRole('log').click({ position: { x: 2, y: 2 } })
  await page.keyboard.press('Escape')
  await app.expectDraft('second\n\nthird')
})

test('a rewind, a restore, comments, a fork and a deletion happen once, from two tabs that double-click', async (context) => {
  const app = await openApp(context, runsPrompts, { files: { a: 'zero\n' }, args: SHELL_MODEL_FLAGS })
  const sessions = async () => (await app.web.api('GET', '/api/sessions')).sessions.length
  await app.say('echo one > a')
  await app.shows(/done 1[^]*Turn 1/)
  const original = app.id()
  const tabs = [app, await secondTab(app)]
  const preview = async (name) => {
    await Promise.all(tabs.map(({ page }) => buttonIn(page, name).dblclick()))
    for (const tab of tabs) await tab.shows(/can be undone/, 'dialog')
  }
  // The tab that lost the race keeps its dialog, which goes with the view that opened it.
  const settle = async (rewinds, view) => {
    await eventually(() => expect(app.logged('session/rewound')).toHaveLength(rewinds))
    await goTo(view)
  }
  const goTo = (view) => Promise.all(tabs.map(({ page }) => page.evaluate(`location.hash = '#/${original}${view}'`)))
  const applies = '**/rewind'
  await preview('Edit the prompt of turn 1')
  await inBoth(tabs, 'Take it back', applies)
  await settle(1, '/history')
  expect(app.read('a')).toBe('zero\n')

  await Promise.all(tabs.map((tab) => tab.click(/^taken back 1 echo one/)))
  await preview('Restore this point')
  await inBoth(tabs, 'Restore it', applies)
  await settle(2, '')
  expect(app.read('a')).toBe('one\n')

  await goTo('/history')
  await buttonIn(app.page, 'Comment on line 1').click()
  await app.page.getByRole('textbox', { name: 'Your comment on line 1' }).fill('true')
  await inBoth(tabs, 'Send 1 comment', '**/messages/*')
  await eventually(() => expect(app.logged('turn/end')).toHaveLength(2))
  await new HttpSessionClient(app.web, original).whenIdle()
  expect(app.logged('turn/start')).toHaveLength(2)

  await goTo('')
  await inBoth(tabs, 'Fork', '**/fork')
  for (const tab of tabs) await tab.shows(/fork of/)
  expect([await sessions(), tabs[1]!.page.url()]).toEqual([2, app.page.url()])

  const fork = app.page.url().split('/').at(-1)
  for (const { page } of tabs) await buttonIn(page, 'Delete').dblclick()
  await inBoth(tabs, 'Delete for good', `**/api/sessions/${fork}`)
  expect((await app.web.api('GET', '/api/sessions')).sessions.map(({ id }) => id)).toEqual([original])
})

test('a message waits while it is edited, and a second click misses the row that moved up', async (context) => {
  const ending = gate()
  const app = await openApp(context, async (body, index) => (index === 0 && (await ending.opened), echo(body)))
  const { page } = app
  await app.say('go')
  await buttonIn(page, 'Stop').waitFor()
  for (const text of ['old', 'spare']) await app.say(text, 'Alt+Enter')
  await app.shows(/old[^]*spare/)

  // The page's clock stands still, so the second click is in time however slow the machine is.
  await page.evaluate(`{
    const { setTimeout: later } = window
    window.setTimeout = (job, ms) => (ms > 100 && ms <= 500 ? later(job, 60_000) : later(job, ms))
    const now = performance.now()
    performance.now = () => now
  }`)
  const { x, y } = (await page.getByRole('button', { name: 'Drop' }).last().boundingBox())!
  await page.mouse.click(x + 9, y + 9)
  await app.shows(/^(?![^]*spare)/)
  await page.mouse.click(x + 9, y + 9)
  await page.reload()

  const editor = page.getByRole('textbox', { name: 'Pending message' })
  await app.click('Edit')
  await editor.press('Escape')
  await app.click('Edit')
  await editor.fill('new')
  ending.open()
  await app.shows(/re: go[^]*waits while a message is edited/)
  await editor.press('Enter')
  await app.shows(/re: new/)
  expect(app.requests).toHaveLength(2)
})
