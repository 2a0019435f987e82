import { expect, test } from 'vitest'
import { finding, report, repositoryIn } from '../support/review.ts'
import { eventually } from '../support/system.ts'
import { openApp } from './support.ts'

test('findings are handed over once; comments by key and by touch outlive a reload and go as one message', async (context) => {
  const script = [
    report(finding('a.js', 1, 'low', '<b>变量名</b> is unclear'), finding('a.js', 2, 'critical', 'Divides by zero')),
    { calls: [{ name: 'bash', arguments: { command: "printf 'one\\n二\\nthree\\nfour\\n' > a.js" } }] },
    { text: 'Mended.' },
    { text: 'Noted.' },
  ]
  const pageOptions = { viewport: { width: 390, height: 760 }, colorScheme: 'dark', hasTouch: true }
  const app = await openApp(context, script, { files: { 'a.js': 'one\ntwo\n' }, args: ['--mode', 'full'], pageOptions })
  const { page, click, requests } = app
  const button = (name) => page.getByRole('button', { name, exact: true })
  const lastPrompt = () =>
    requests.at(-1)!.body.messages.findLast(({ content }) => /^(Fix|Please) /m.test(content)).content
  const fitsWidth = () => page.evaluate('document.documentElement.scrollWidth <= innerWidth')
  repositoryIn(app.cwd)

  await app.say('/review')
  await app.shows(/2 findings[^]*critical\s+Divides by zero\s+a.js:2\s+two[^]*<b>变量名<\/b>/)
  await page.reload()
  await page.getByRole('checkbox', { name: /变量名/ }).uncheck()
  await button('Fix 1 finding').dblclick()
  await app.shows(/Mended[^]*Turn 1/)
  expect(lastPrompt()).toMatch(/Divides by zero/)
  expect(JSON.stringify(requests.at(-1)!.body)).not.toMatch(/变量名/)

  await click('Changes')
  await button('Comment on line 1').focus()
  for (const key of ['ArrowDown', 'ArrowDown', 'Shift+ArrowDown', 'Enter']) await page.keyboard.press(key)
  await page.getByRole('textbox', { name: 'Your comment on lines 2-3' }).waitFor()
  await page.keyboard.type('请用英文')
  await page.keyboard.press('Escape')
  await page.keyboard.press('Enter')
  await page.getByRole('textbox', { name: 'Your comment on line 3' }).press('Escape')
  await button('Comment on removed line 2').tap()
  await page.getByRole('textbox', { name: 'Your comment on removed line 2' }).fill('Keep ``` this')
  await app.shows(/2 unsent comments/, 'dialog')

  await page.reload()
  await page.getByRole('link', { name: 'History' }).click()
  expect(await page.getByRole('textbox', { name: 'Your comment on lines 2-3' }).inputValue()).toBe('请用英文')
  await button('Comment on line 4').tap()
  await button('Add the line above').last().tap()
  await page.getByRole('textbox', { name: 'Your comment on lines 3-4' }).fill('Why?')
  expect(await fitsWidth()).toBe(true)
  await button('Send 3 comments').dblclick()
  await app.shows(/Noted[^]*Turn 2/)
  expect(lastPrompt()).toContain('a.js, lines 2-3, in the diff of turn 1:\n```diff\n+二\n+three\n```\n请用英文')
  expect(lastPrompt()).toContain('a.js, removed line 2, in the diff of turn 1:\n```diff\n-two\n```\nKeep ``` this')
  expect(lastPrompt()).toMatch(/a.js, lines 3-4[^]*\+four\n```\nWhy\?$/)
  await eventually(async () => expect(await page.evaluate('Object.keys(localStorage).join()')).not.toMatch(/comments/))
  expect(requests).toHaveLength(4)
})
