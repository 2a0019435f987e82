import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { openPage } from '../support/browser.ts'
import { call, gate } from '../support/runtime.ts'
import { contents, echo, eventually, workspace } from '../support/system.ts'
import { startWeb } from '../support/web.ts'
import { openApp, PNG } from './support.ts'

test('a fix, with an approval that outlasts a reload; its changes, its trajectory, a fork and a rewind', async (context) => {
  const edit = [
    call('read', { file_path: 'a.txt' }),
    call('edit', { file_path: 'a.txt', old_string: 'old', new_string: 'new' }),
  ]
  const app = await openApp(context, [{ reasoning: 'a thought', calls: edit }, { text: 'It is **fixed**.' }], {
    files: { 'a.txt': 'old\n' },
  })
  const { page, click } = app
  await page.getByLabel('Mode', { exact: true }).selectOption('ask')
  await app.say('fix it')
  await app.shows(/needs approval[^]*old\s+new/)
  expect(page.url()).not.toContain(app.web.token)
  await page.reload()
  expect(await page.getByRole('textbox', { name: 'Allow it to write' }).inputValue()).not.toBe('')
  await app.box.press('ArrowUp')
  await page.keyboard.press('Enter')
  await app.shows(/Thought a thought[^]*edit\s+a.txt\s+\+1 −1[^]*It is fixed\./)
  expect([app.read('a.txt'), await page.locator('.markdown strong').innerText()]).toEqual(['new\n', 'fixed'])
  expect(await page.evaluate('document.activeElement.ariaLabel')).toBe('Message')

  await click('Changes')
  await app.shows(/a.txt\s+\+1 −1\s+old\s+new/, 'dialog')
  await page.keyboard.press('Escape')
  await page.getByRole('link', { name: 'Trajectory' }).click()
  await app.shows(/Since step 1.1: 2 messages kept/)
  await page.locator('.tj-plot .tj-held').first().waitFor({ state: 'attached' })
  await page.getByRole('link', { name: 'Chat' }).click()

  await click('Rewind')
  await app.shows(/revert\s+a.txt/, 'dialog')
  // The answer comes after the turn has left the page, and tells of a failure.
  await page.route(
    '**/rewind',
    async (route) => {
      const json = await (await route.fetch()).json()
      await page.getByText('were taken back').waitFor()
      await route.fulfill({ json: { ...json, failures: ['b.txt: EACCES'] } })
    },
    { times: 1 },
  )
  await click('Take it back')
  await app.shows(/could not be restored: b.txt/, 'dialog')
  await click('Close')
  await app.shows(/^(?![^]*It is fixed)[^]*were taken back/, 'log')
  await eventually(async () => expect([app.read('a.txt'), await app.box.inputValue()]).toEqual(['old\n', 'fix it']))
  await click('Undo the rewind')
  await click('Undo it')
  await app.shows(/It is fixed/)
  await click('Fork')
  await app.shows(/fork of[^]*It is fixed/)
  expect([app.read('a.txt'), app.logPaths().length]).toEqual(['new\n', 2])
})

test('a steer, a queue that can be edited, live output, and a stop that hands text back', async (context) => {
  const held = gate()
  const sleeping = { calls: [call('bash', { command: 'echo so far; sleep 60' })] }
  const app = await openApp(
    context,
    async (body, index) =>
      index === 0 ? (await held.opened, { text: 'working' }) : index === 2 ? sleeping : echo(body),
    { args: ['--mode', 'full'] },
  )
  const { page, click } = app
  await app.say('start')
  await app.shows(/waiting/)
  await app.say('steer me')
  for (const text of ['edit me', 'drop me', 'promote me']) await app.say(text, 'Alt+Enter')
  const row = (text) => page.getByRole('listitem').filter({ hasText: text })
  await click('Drop', row('drop me'))
  await click('Steer now', row('promote me'))
  await click('Edit', row('edit me'))
  await page.getByLabel('Pending message', { exact: true }).fill('edited')
  await click('Save')
  await app.shows(/next step\s+steer me[^]*next step\s+promote me[^]*own turn\s+edited/)
  held.open()
  await eventually(async () => expect(await page.locator('.output.live').innerText()).toContain('so far'))
  expect(contents(app.requests[2])).toEqual([
    expect.stringMatching(/^start$/m),
    'working',
    'steer me\n\npromote me',
    're: steer me\n\npromote me',
    'edited',
  ])

  await app.box.fill('/')
  await page.getByRole('listbox').waitFor()
  await app.box.press('Escape')
  await app.say('never seen')
  await app.shows(/next step\s+never seen/)
  await app.box.press('Escape')
  await app.shows(/it was cancelled/)
  await eventually(async () => expect(await app.box.inputValue()).toBe('never seen'))
})

test('the server is killed in the middle of a turn and started again, and the page carries on', async (context) => {
  const app = await openApp(context, (_body, index) =>
    index === 0 ? { text: 'half an answer', finish: 'never' } : { text: `reply ${index}` },
  )
  await app.say('go')
  await app.shows(/half an answer/)
  await app.say('parked', 'Alt+Enter')
  app.web.child.kill('SIGKILL')
  await app.shows(/server is not answering/)
  await startWeb(app, [...app.flags, '--port', String(app.web.port)])
  await app.shows(/process ended in the middle[^]*parked/)
  expect(app.requests).toHaveLength(1)
  await app.click('Carry on')
  await app.shows(/reply 1[^]*parked[^]*reply 2/)
  expect((await app.page.getByRole('log').innerText()).match(/half an answer/g)).toHaveLength(1)
})

test('a session that a terminal holds is watched and steered from the page', async (context) => {
  const held = gate()
  const app = await openApp(context, async (body, index) =>
    index === 0 ? (await held.opened, { text: 'working' }) : echo(body),
  )
  const running = app.reins(['run', ...app.flags, 'from the terminal'])
  await eventually(() => expect(app.requests).toHaveLength(1))
  await app.page.reload()
  await app.page.getByRole('link', { name: /from the terminal\s*running/ }).click()
  await app.shows(/in another process/)
  await app.say('from the page')
  held.open()
  await app.shows(/re: from the page/)
  expect(await running).toMatchObject({ code: 0, stdout: 're: from the page\n' })
})

test('text from a model or a tool stays text', async (context) => {
  const evil = '<img src=x onerror="window.owned=1"><script>window.owned=1</script>'
  const text = `${evil}\n\n![pixel](http://127.0.0.2:9/p.png) [run](javascript:window.owned=1) [site](https://example.com)\n\n\`\`\`html\n${evil}\n\`\`\`\n\nThe&nbsp;&mdash; &lt;b&gt; end.`
  const app = await openApp(context, [
    { reasoning: evil, calls: [call('write', { file_path: 'a', content: evil })] },
    { text },
  ])
  await app.say(evil)
  await app.shows(/<img src=x[^]*\[image: pixel\][^]*The\s— <b> end/)
  const found = await app.page.evaluate(
    `[window.owned, document.querySelectorAll('main :is(img, script)').length, [...document.querySelectorAll('.markdown a')].map((a) => a.protocol)]`,
  )
  expect(found).toEqual([undefined, 0, ['http:', 'https:']])
})

test('plans, questions, nested subagents, commands, the model picker and a pasted image', async (context) => {
  const script = [
    { calls: [call('ask_user', { question: 'Which one?', options: ['red', 'blue'] })] },
    { calls: [call('present_plan', { plan: '# The plan' })] },
    { calls: [call('agent', { prompt: 'look around' })] },
    { calls: [call('glob', { pattern: 'needle' })] },
    { text: "the child's report" },
    { text: 'painted' },
    { text: 'a dot' },
  ]
  const app = await openApp(context, script, { args: ['--set', 'models.providers.compatible.images=true'] })
  const { page, click, box } = app
  await app.say('/plan paint')
  await app.shows(/Which one\?[^]*blue/)
  await page.reload()
  await page.getByLabel('Your own answer').fill('green')
  await page.keyboard.press('Enter')
  await app.shows(/Carry out this plan\?\s+The plan/)
  await page.reload()
  await page.getByLabel('A remark, or what to change').fill('两层油漆')
  await click('Carry it out')
  await app.shows(/Which one\?\s+green[^]*painted/)
  expect(JSON.stringify(app.requests.at(-1))).toContain('两层油漆')
  await click(/^done present_plan/)
  await page.getByRole('heading', { name: 'The plan' }).waitFor()
  await click(/agent look around/)
  await eventually(async () =>
    expect(await page.getByRole('group', { name: /^Subagent/ }).innerText()).toMatch(
      /glob\s+needle[^]*the child's report/,
    ),
  )

  await box.fill('/cont')
  await page.getByRole('option', { name: /context/ }).waitFor()
  await box.press('Tab')
  await box.press('Enter')
  await app.shows(/the system prompt/)
  await click(/^Model:/)
  await page.getByRole('textbox', { name: 'Model' }).fill('compatible/other')
  await click('Use')
  await app.shows(/compatible\/other/)
  await app.pasteImage()
  await page.getByRole('link', { name: 'Trajectory' }).click()
  await page.getByRole('link', { name: 'Chat' }).click()
  await app.say('what is it?')
  await app.shows(/a dot/)
  expect(await page.getByRole('img', { name: 'Image 1' }).getAttribute('src')).toBe(`data:image/png;base64,${PNG}`)
  expect([app.requests[6].body.model, app.requests[6].raw.includes(PNG)]).toEqual(['other', true])
})

test('on a phone: search, rename and delete, and nothing is wider than the screen', async (context) => {
  const app = await openApp(context, () => ({ text: `a needle, and ${'x'.repeat(300)}` }), {
    pageOptions: { viewport: { width: 390, height: 700 } },
  })
  const { page, click } = app
  await app.say('first words')
  await app.shows(/a needle/)
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(390)
  await click('Rename')
  await page.getByLabel('Title').fill('A better name')
  await page.keyboard.press('Enter')
  await app.shows(/A better name/)
  await click('Sessions')
  await page.getByRole('searchbox').fill('NEEDLE')
  await page.getByRole('link', { name: /A better name.*a needle/ }).click()
  expect(readFileSync(app.logPaths()[0], 'utf8')).toContain('first words')
  await click('Delete')
  await click('Delete for good')
  await app.shows(/What shall we work on/)
  expect(app.logPaths()).toEqual([])
})

test('a first command is offered and answered; a send that is repeated after a reload runs once, and shows the end', async (context) => {
  const app = await openApp(context, () => ({ text: `${'line\n'.repeat(80)}the end` }))
  const { page, box } = app
  await box.fill('/cont')
  await page.getByRole('option', { name: /context/ }).click()
  await box.press('Enter')
  await app.shows(/About 0 tokens/, 'log')

  await page.route('**/messages/*', (route) => route.fetch().then(() => route.abort()), { times: 1 })
  await box.fill('once')
  await box.press('Enter')
  await app.shows(/the end[^]*not answering/)
  await page.reload()
  await page.locator('.prompt').scrollIntoViewIfNeeded()
  await page.getByRole('button', { name: '↓ Latest' }).waitFor()
  await box.press('Enter')
  await page.getByRole('button', { name: '↓ Latest' }).waitFor({ state: 'detached' })
  expect(app.logged('agent/inbox/spliced').flatMap(({ inserted }) => inserted)).toHaveLength(1)
})

test('images stay with their message through a reload, /plan, an edit, a stop and a rewind', async (context) => {
  const app = await openApp(context, () => ({ text: 'looking', finish: 'never' }), { args: ['--images'] })
  const { page, click } = app
  await app.pasteImage()
  await page.reload()
  await app.expectDraft('', 1)
  await app.say('/plan copy it')
  await app.shows(/looking/)
  expect(app.requests[0].raw).toContain(PNG)

  await app.pasteImage()
  await app.say('and this', 'Alt+Enter')
  await click('Edit')
  await page.getByLabel('Pending message', { exact: true }).fill('and that')
  await click('Save')
  await app.shows(/and that\s+1 image/)
  await click('Stop')
  await app.expectDraft('and that', 1)
  await page.reload()
  await app.expectDraft('and that', 1)
  await click('Rewind')
  await click('Take it back')
  await app.expectDraft('copy it\n\nand that', 2)
})

test('a compaction shows its progress, can be stopped, and lets messages queue', async (context) => {
  const held = gate()
  let compaction: () => object = () => ({ error: { status: 429, message: 'slow down' } })
  const app = await openApp(context, (body, index) =>
    index === 0
      ? { text: 'long words '.repeat(2000) }
      : body.messages.at(-1).content.endsWith('next')
        ? { text: 'after it' }
        : compaction(),
  )
  await app.say('first')
  await app.shows(/Turn 1/)
  await app.say('/compact')
  await app.shows(/trying again in \d+ s/)
  await app.click('Stop')
  await app.shows(/command was stopped[^]*Send/)

  compaction = () => held.opened.then(() => ({ text: 'a summary' }))
  await app.say('/compact')
  await app.shows(/compacting[^]*Queue/)
  await app.say('next')
  await app.shows(/own turn\s+next/)
  held.open()
  await app.shows(/History was compacted[^]*after it/)
})

test('without the token, the page says where to get it', async (context) => {
  const [web, page] = await Promise.all([startWeb(workspace(), []), openPage(context)])
  await page.goto(`http://127.0.0.1:${web.port}/`)
  await eventually(async () => expect(await page.getByRole('main').innerText()).toContain('reins web printed'))
})
