import { expect, test } from 'vitest'
import { call } from '../support/runtime.ts'
import { openApp } from './support.ts'

const SENTENCE = '运算符写反了所以结果不对'
const TABLE = `|文件|原因|办法|备注|\n|-|-|-|-|\n|\`src/calculator/add.ts\`|${SENTENCE}|${SENTENCE}|${SENTENCE}|`

test('a refusal, a resolved error and Chinese Markdown read as what they are at 390 px', async (context) => {
  const app = await openApp(context, [
    { calls: [call('bash', { command: 'touch a' })] },
    { error: { status: 401, message: 'bad key' } },
    { text: `**原因：**见 https://example.com/a，然后\n\n${TABLE}` },
  ])
  const { page } = app
  await page.getByLabel('Mode', { exact: true }).selectOption('ask')
  await page.setViewportSize({ width: 390, height: 800 })
  await app.say('go')
  await page.getByRole('img', { name: 'waiting for you' }).waitFor()
  await page.getByRole('button', { name: /^(Refuse|Deny|No)\b/ }).click()
  await page.getByRole('img', { name: 'refused' }).waitFor()
  await page.locator('.notice.bad').first().waitFor()
  await app.say('again')
  await page.locator('.notice.resolved').first().waitFor()
  expect(await page.locator('.notice.bad').count()).toBe(0)
  expect(await page.locator('.markdown strong').innerText()).toBe('原因：')
  expect(await page.locator('.markdown a').getAttribute('href')).toBe('https://example.com/a')
  expect((await page.locator('td').last().boundingBox())!.width).toBeGreaterThan(120)
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(390)
})
