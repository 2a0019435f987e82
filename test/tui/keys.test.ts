import { chmodSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { keyRows } from '../../src/frontends/tui/keys.ts'
import { call, gate } from '../support/runtime.ts'
import { contents, eventually, ROOT, scratch } from '../support/system.ts'
import { openTui } from '../support/tui.ts'

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=='
const numbered = (_body, index) => ({ text: `reply ${index}` })

/** Pastes as a terminal does: bracketed, with a carriage return for each newline. */
function paste(tui, text) {
  writeFileSync(join(tui.home, 'paste'), text)
  tui.tmux('load-buffer', join(tui.home, 'paste'))
  tui.tmux('paste-buffer', '-p', '-d')
}

async function sent(tui, index) {
  await tui.shows(`reply ${index}`)
  await tui.idle()
  return contents(tui.requests[index]).at(-1)
}

const drafted = (tui, text) => eventually(() => expect(tui.draft()).toBe(text))

test('the manual has the keys of /help, each once and with the same words', () => {
  const manual = readFileSync(join(ROOT, 'docs/terminal.md'), 'utf8')
  const rows = Array.from(manual.matchAll(/^\| ((?:Ctrl|Alt|Shift|Enter|Tab|Esc|↑|↓).*?) +\| (.*?) +\|$/gm), (row) =>
    row.slice(1).map((cell) => cell.replaceAll('`', '').toLowerCase()),
  )
  expect(rows).toEqual(keyRows().map((row) => row.map((cell) => cell.toLowerCase())))
  const keys = rows.flatMap(([names]) => names.split(', '))
  expect(keys).toEqual([...new Set(keys)])
})

test('a paste reaches the model as it was, also through the history, a search and $EDITOR', async (context) => {
  const tui = await openTui(context, numbered, { env: { EDITOR: 'sed -i s/built/made/' } })
  const text = '  all:\n\techo built \u001B[31m\f ␉ \u202E中文\n'
  paste(tui, text)
  await tui.shows('␉echo built ␛[31m')
  tui.press('Enter')
  expect(await sent(tui, 0)).toBe(text)
  tui.press('Up', 'Enter')
  expect(await sent(tui, 1)).toBe(text)
  const long = 'a\tb\n'.repeat(20)
  paste(tui, long)
  tui.press('Enter')
  expect(await sent(tui, 2)).toBe(long)

  tui.press('C-d')
  await tui.shows(/reins --resume/)
  await tui.start('-c')
  tui.write('draft')
  tui.press('C-r')
  await tui.shows(/Search earlier prompts\n.*\n› a b a b.*\n +all: echo/)
  tui.write('ECHO')
  await tui.shows('No prompt matches')
  tui.press('C-u', 'a', 'C-r', 'Enter', 'C-g')
  await tui.shows('␉echo made')
  tui.press('Enter')
  expect(await sent(tui, 3)).toBe(text.replace('built', 'made'))
  tui.press('Up', 'Up')
  await drafted(tui, 'draft')

  tui.press('C-c')
  await tui.say('/help')
  await tui.shows(/\/rewind/)
  for (const [keys, does] of keyRows()) expect(tui.all().split(`  ${keys.padEnd(23)} ${does}\n`)).toHaveLength(2)
})

test('Esc Esc edits an earlier prompt, with or without the files, and an Esc that stops is not its first', async (context) => {
  const steps = [
    { calls: [call('write', { file_path: 'a.txt', content: 'made' })] },
    { text: 'reply 1' },
    { text: 'going on', finish: 'never' },
  ]
  const tui = await openTui(context, (body, index) => steps[index] ?? numbered(body, index), { args: '--mode full' })
  await tui.say('make it')
  await sent(tui, 1)
  await tui.say('and more')
  await tui.shows('going on')
  tui.press('Escape')
  await tui.shows('it was cancelled')
  await tui.idle()
  // The hint lasts only a moment, so it is looked for in all that was written.
  const output = join(tui.home, 'output')
  tui.tmux('pipe-pane', `cat > '${output}'`)
  tui.press('Escape')
  await eventually(() => expect(readFileSync(output, 'utf8')).toContain('esc again edits a prompt'))
  tui.press('C-e', 'Escape', 'Escape')
  await tui.answer(/Edit which prompt[^]*› and more/, 'Enter')
  await drafted(tui, 'and more')
  await tui.idle()

  tui.press('C-u', 'Escape', 'Escape')
  await tui.answer(/Edit which prompt[^]*› make it/, 'Enter')
  await tui.answer(/delete +a.txt[^]*Take the files back too\?/, 'c')
  await drafted(tui, 'make it')
  await tui.say(' better')
  await sent(tui, 3)
  expect([contents(tui.requests[3]).join(), tui.read('a.txt')]).toEqual([
    expect.not.stringContaining('reply 1'),
    'made',
  ])
})

test('keys change the effort and the model, typing replaces a prefilled field, and full mode asks first', async (context) => {
  const tui = await openTui(context, numbered)
  const status = (wanted) => eventually(() => expect(tui.screen().split('\n').at(-1)).toMatch(wanted))
  tui.press('C-t', 'C-t', 'C-t')
  await status(/ low · /)
  await tui.say('think')
  await sent(tui, 0)
  tui.press('C-t', 'C-t', 'C-t', 'C-t', 'C-t')
  await status(/^ +\S+ · /)
  tui.press('C-t')
  await status(/ none · /)
  await tui.say('/model compatible/second default')
  await status(/compatible\/second · /)
  tui.press('C-p')
  await tui.answer(/Change to which model[^]*second +in use/, 'Enter')
  await status(/^(?!.*second).*workspace/)
  await tui.say('again')
  await sent(tui, 1)
  const [first, second] = tui.requests.map(({ body }) => body)
  expect([first.reasoning_effort, second.reasoning_effort, second.model]).toEqual(['low', undefined, first.model])

  for (const [keys, title] of [
    [['n', 'e', 'w'], 'new'],
    [['Right', 'e', 'r'], 'newer'],
  ] as const) {
    tui.write('/rename\r')
    await tui.shows('type to replace')
    tui.press(...keys, 'Enter')
    await tui.shows(`now called "${title}"`)
    await tui.idle()
  }

  await tui.say('/mode full')
  await tui.answer(/outside the sandbox/, 'Enter')
  await tui.shows('The mode is still workspace')
  await tui.say('/mode full')
  await tui.answer(/outside the sandbox/, 'y')
  await status(/ · full/)
})

test('images come from the clipboard or a dropped path, and /copy reaches tmux and the terminal', async (context) => {
  if (process.platform === 'darwin') context.skip('it would use the real clipboard')
  const bin = scratch({
    xclip: `#!/bin/sh\ncase "$*" in *TARGETS) cat "$HOME/types" ;; *image/png) cat 'my dot.png' ;; *) exit 1 ;; esac\n`,
  })
  chmodSync(join(bin, 'xclip'), 0o755)
  const answer = 'reply 0\n\n- Build:\n  ```make\n  all:\n  \techo 好\n  ```\n\n```\nsecond\n```'
  const tui = await openTui(context, (body, index) => (index === 0 ? { text: answer } : numbered(body, index)), {
    files: { 'my dot.png': Buffer.from(PNG, 'base64') },
    env: { PATH: `${bin}:${process.env.PATH}`, DISPLAY: 'none' },
  })
  writeFileSync(join(tui.home, 'types'), 'TARGETS\nUTF8_STRING\n')
  tui.press('a', 'C-v', 'Enter')
  await tui.shows('the clipboard holds no image')
  await drafted(tui, 'a')
  writeFileSync(join(tui.home, 'types'), 'TARGETS\nimage/png\n')
  tui.press('C-v', 'Enter')
  await tui.answer(/take images\?/, 'n')
  await tui.shows(/nothing was sent[^]*With 1 image/)
  await drafted(tui, 'a')
  tui.press('Enter')
  await tui.answer(/take images\?/, 'y')
  expect(JSON.stringify(await sent(tui, 0))).toContain(PNG)

  await tui.say('/copy 1')
  await tui.shows("Copied code block 1 of 2 to tmux's buffer")
  expect(tui.tmux('show-buffer')).toBe('all:\n\techo 好')
  await tui.say('/copy 3')
  await tui.shows('the last answer has 2 code blocks')

  paste(tui, `${tui.cwd}/my\\ dot.png `)
  await tui.shows('With 1 image')
  tui.press('C-c', 'C-d')
  await tui.shows(/reins --resume/)

  // As over ssh: no display and no tmux to run, so only the escape sequence reaches the terminal.
  tui.tmux('set', '-g', 'set-clipboard', 'on')
  tui.type('unset TMUX DISPLAY')
  await tui.start('-c')
  tui.press('C-v')
  await tui.shows(/no clipboard to read here.*Paste the image file's path/)
  tui.write('/copy\r')
  await tui.shows("Sent the last answer to your terminal's clipboard")
  expect(tui.tmux('show-buffer')).toBe(answer)
})

test('a message waits while it is edited, Esc ends only the edit, and a remark goes with a yes', async (context) => {
  const held = gate()
  const steps = [
    { calls: [call('ask_user', { question: 'Pick:\n\n- **one**\n- two' })] },
    { calls: [call('present_plan', { plan: 'Paint it.' })] },
  ]
  const tui = await openTui(
    context,
    async (body, index) => (index === 2 && (await held.opened), steps[index] ?? numbered(body, index)),
    { args: '--mode plan' },
  )
  await tui.say('go')
  await tui.shows(/- one\n +- two[^]*Your answer to the question above/)
  paste(tui, 'one\n\ttwo')
  tui.press('Enter')
  await tui.answer(/Carry out this plan/, 'm')
  await tui.shows('along with your answer')
  await tui.say('in blue')
  await tui.answer(/Your remark: in blue/, 'y')
  await eventually(() => expect(tui.requests).toHaveLength(3))
  expect(contents(tui.requests[2]).join()).toMatch(/one\n\ttwo[^]*in blue/)

  paste(tui, 'old\ttext')
  tui.press('Tab')
  for (const text of ['behind', 'spare']) await tui.say(text, 'Tab')
  await tui.shows(/later {2}spare/)
  tui.press('Up', 'd', 'd', 'Up', 'e', 'x')
  await tui.shows(/held +old text\n +later {2}behind\n +↑/)
  tui.press('Escape')
  await tui.shows(/later {2}old text/)
  await drafted(tui, '')
  tui.press('Up', 'Up', 'e')
  await tui.shows(/held +old text/)
  held.open()
  await sent(tui, 2)
  tui.write(', mended\r')
  await sent(tui, 4)
  expect(contents(tui.requests[4]).slice(-3)).toEqual(['old\ttext, mended', 'reply 3', 'behind'])
})
