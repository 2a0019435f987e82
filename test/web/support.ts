import { expect } from 'vitest'
import { openPage } from '../support/browser.ts'
import { eventually, serve, workspace } from '../support/system.ts'
import { startWeb } from '../support/web.ts'

/** A model, a workspace, a server, and the app open on it. */
export async function openApp(context, script, { files = {}, args = [] as string[], pageOptions = {} } = {}) {
  const place = workspace(files)
  const model = await serve(script)
  const flags = [...model.flags, ...args]
  const [web, page] = await Promise.all([startWeb(place, flags), openPage(context, pageOptions)])
  await page.goto(`http://127.0.0.1:${web.port}/#token=${web.token}`)
  const box = page.getByRole('textbox', { name: 'Message', exact: true })
  return {
    ...place,
    web,
    page,
    box,
    flags,
    requests: model.requests,
    async say(text, key = 'Enter') {
      await box.fill(text)
      await box.press(key)
      await eventually(async () => expect(await box.inputValue()).toBe(''))
    },
    click: (name, within: any = page) => within.getByRole('button', { name, exact: typeof name === 'string' }).click(),
    shows: (wanted, role: any = 'main') =>
      eventually(async () => expect(await page.getByRole(role).innerText()).toMatch(wanted)),
  }
}
