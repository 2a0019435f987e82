import { expect, test } from 'vitest'
import { rowsAboveCaret } from '../../src/frontends/tui/reflow.ts'
import { call } from '../support/runtime.ts'
import { echo, eventually, serve, workspace } from '../support/system.ts'
import { tuiIn } from '../support/tui.ts'

const numbered = (name, length) => Array.from({ length }, (_, index) => `${name}-${index + 1}`)
const SHELL = numbered('shell', 50)

/** The terminal UI below a shell's output, part of which is in the scrollback and part on the screen. */
async function belowShell(context, script, files = {}) {
  const place = workspace(files)
  const server = await serve(script)
  const tui = tuiIn(context, { ...place, env: { ...place.env, EDITOR: 'true' } }, { width: 100, height: 24 })
  tui.type(`seq -f shell-%g 50; reins --set environment=false ${server.flags.join(' ')}`)
  await tui.idle()
  const found = (pattern) => tui.capture('-J', '-S', '-').match(pattern) ?? []
  return {
    ...tui,
    found,
    isOnAlternate: () => tui.tmux('display', '-p', '#{alternate_on}').trim() === '1',
    /** Waits until the shell's lines and the given ones are each there once, above one editor. */
    holdsOnce: (pattern, lines, width = 100) =>
      eventually(() => {
        expect(found(/^─+$/gm)).toEqual(['─'.repeat(width), '─'.repeat(width)])
        expect([found(/shell-\d+/g), found(pattern)]).toEqual([SHELL, lines])
      }),
  }
}

test("a resize, Ctrl+O, Ctrl+L, an editor and a suspension keep the shell's lines, and write nothing twice", async (context) => {
  const [output, reply] = [numbered('output', 60), numbered('reply', 30)]
  const script = [{ calls: [call('bash', { command: 'cat output' })] }, { text: reply.join('\n\n') }]
  const tui = await belowShell(context, script, { output: output.join('\n') })
  const isIntact = (width = 100) =>
    tui.holdsOnce(/(output|reply)-\d+|✓ cat/g, [...output.slice(-4), ...reply, '✓ cat'], width)
  await tui.say('go')
  await tui.shows(/reply-30/)
  await tui.idle()
  tui.write('一个很长的草稿 that is wider than the narrowest of the sizes')
  await tui.shows(/of the sizes/)
  for (const [width, height] of [
    [41, 24],
    [120, 30],
    [100, 18],
  ]) {
    tui.tmux('resize-window', '-x', `${width}`, '-y', `${height}`)
    await isIntact(width)
    expect(tui.found(/一个很长的草稿/g)).toHaveLength(1)
  }

  // As when a window's edge is dragged.
  for (const width of [95, 90, 85, 80, 75, 60]) tui.tmux('resize-window', '-x', `${width}`)
  await isIntact(60)

  tui.press('C-u', 'C-o')
  await eventually(() => expect(tui.screen()).toMatch(/reply-30[^]*In full ·/))
  tui.press('Home', 'PageDown')
  await eventually(() => expect(tui.screen()).toMatch(/output-\d\n[^]*more below/))
  tui.tmux('resize-window', '-x', '70', '-y', '24')
  await eventually(() => expect(tui.screen()).toMatch(/\n─{70}\n/))
  tui.press('Escape')
  await eventually(() => expect(tui.isOnAlternate()).toBe(false))
  await isIntact(70)

  tui.press('C-l')
  await eventually(() => expect(tui.screen()).toMatch(/^\n+─/))
  for (const width of [40, 70]) {
    tui.tmux('resize-window', '-x', `${width}`)
    await isIntact(width)
  }
  tui.press('C-z')
  await tui.shows(/Stopped[^]*\[148\]$/)
  tui.type('fg')
  await isIntact(70)
  await tui.say('edited', 'C-g')
  await isIntact(70)
})

test('a rewind, the full view and another session add to the scrollback only what is not in it', async (context) => {
  const tui = await belowShell(context, echo)
  const holds = (...words) =>
    tui.holdsOnce(
      /re: \w+/g,
      words.map((word) => `re: ${word}`),
    )
  const ask = async (word) => {
    await tui.say(word)
    await tui.shows(`re: ${word}`)
    await tui.idle()
  }
  await ask('one')
  await ask('two')
  const id = tui.id()
  tui.press('C-o')
  await tui.shows(/In full/)
  await ask('three')
  tui.press('C-o')
  await holds('one', 'two', 'three')

  await tui.say('/rewind 3')
  await tui.answer(/Rewind\?/, 'y')
  await tui.shows(/turn 3 and all after it were taken back\n· the conversation now ends with turn 2: two/)
  await eventually(() => expect(tui.draft()).toBe('three'))
  await holds('one', 'two', 'three')

  tui.press('C-u')
  await tui.say('/new')
  await eventually(() => expect(tui.found(/, session /g)).toHaveLength(2))
  await tui.say(`/resume ${id}`)
  await tui.shows(/the turns before are above/)
  await holds('one', 'two', 'three', 'two')

  tui.press('C-o')
  await eventually(() => expect(tui.screen()).toMatch(/re: two[^]*In full/))
  tui.press('C-d')
  await tui.shows(/\[0\]$/)
  expect([tui.isOnAlternate(), tui.found(/shell-\d+/g)]).toEqual([false, SHELL])
})

test('the rows above the caret follow how each terminal wraps', () => {
  const lines = ['', '─'.repeat(100), `${'宽'.repeat(30)}      `]
  const rows = (env) => rowsAboveCaret(lines, { row: 2, col: 60 }, 30, env)
  expect(rows({ TERM: 'tmux-256color', XTERM_VERSION: 'XTerm(379)' })).toBe(6)
  expect(rows({ TERM: 'xterm-256color', TERM_PROGRAM: 'vscode' })).toBe(5)
  expect([rows({ TERM: 'xterm', XTERM_VERSION: 'XTerm(379)' }), rows({ TERM: 'linux' })]).toEqual([2, 2])
})
