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
  return { ...place, ...controlsOf(page), web, flags, requests: model.requests }
}

/** Another tab at the same address. It shares the storage, and the first tab has no hand in opening it. */
export async function secondTab({ page }) {
  const tab = await page.context().newPage()
  await tab.goto(page.url())
  return controlsOf(tab)
}

/** Has a tab read the list of sessions now, and not at its next tick. */
export const refreshList = (page) => page.evaluate('dispatchEvent(new Event("focus"))')

export const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=='

/** What a person does in one tab. Each waits for its effect. */
export function controlsOf(page) {
  const box = page.getByRole('textbox', { name: 'Message', exact: true })
  const attached = page.getByRole('button', { name: /^Remove image/ })
  return {
    page,
    box,
    async say(text, key = 'Enter') {
      await box.fill(text)
      await box.press(key)
      await eventually(async () => expect(await box.inputValue()).toBe(''))
    },
    async pasteImage() {
      const before = await attached.count()
      await box.evaluate((node, png) => {
        const clipboardData = new (globalThis as any).DataTransfer()
        clipboardData.items.add(
          new File([Uint8Array.from(atob(png), (char) => char.charCodeAt(0))], 'dot.png', { type: 'image/png' }),
        )
        node.dispatchEvent(new (globalThis as any).ClipboardEvent('paste', { clipboardData, bubbles: true }))
      }, PNG)
      await attached.nth(before).waitFor()
    },
    expectDraft: (text, images = 0) =>
      eventually(async () => expect([await box.inputValue(), await attached.count()]).toEqual([text, images])),
    click: (name, within: any = page) => within.getByRole('button', { name, exact: typeof name === 'string' }).click(),
    shows: (wanted, role: any = 'main') =>
      eventually(async () => expect(await page.getByRole(role).innerText()).toMatch(wanted)),
  }
}
