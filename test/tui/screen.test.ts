import fc from 'fast-check'
import { expect, test } from 'vitest'
import { scanBlocks } from '../../src/frontends/tui/markdown-blocks.ts'
import { renderMarkdown } from '../../src/frontends/tui/markdown.ts'
import { call } from '../support/runtime.ts'
import { echo, eventually, workspace } from '../support/system.ts'
import { openTui } from '../support/tui.ts'

const PARAGRAPHS = Array.from(
  { length: 30 },
  (_, index) => `Paragraph ${index} 你好 has some words that are wrapped on a narrow screen.`,
)
const CODE = Array.from({ length: 30 }, (_, index) => `const value${index} = 'text'`)
const LONG = `${PARAGRAPHS.join('\n\n')}\n\n\`\`\`js\n${CODE.join('\n')}\n\`\`\`\n\nThe end.`

test('a long reply reaches the scrollback once, highlighted, and stays so after a resize', async (context) => {
  const tui = await openTui(context, [{ text: LONG }], { size: { width: 100, height: 16 }, wordDelayMs: 1 })
  const expectEachOnce = () => {
    const all = tui.capture('-J', '-S', '-')
    expect(all.match(/Paragraph \d+|value\d+/g)).toEqual(
      [...PARAGRAPHS, ...CODE].map((line) => /Paragraph \d+|value\d+/.exec(line)![0]),
    )
    expect(all.match(/^─+$/gm)).toHaveLength(2)
    return all
  }
  await tui.say('go')
  await tui.shows(/The end\.\n\n─/)
  expectEachOnce()
  expect(tui.capture('-e')).toContain("\u001B[35mconst\u001B[39m value29 = \u001B[32m'text'")
  tui.tmux('resize-window', '-x', '40', '-y', '20')
  await eventually(() => expect(expectEachOnce()).toMatch(/The end\.\n\n─{40}\n/))
})

test('no escape sequence from a model, a tool or a file is obeyed, and NO_COLOR leaves colour out', async (context) => {
  const evil = '\u001B]0;owned\u0007\u001B[31mred\u001B[2J\u009B31m'
  const script = [
    {
      reasoning: evil,
      calls: [
        call('bash', { command: `cat evil # ${evil}` }),
        call('write', { file_path: evil, content: evil }),
        call('todo', { items: [{ text: evil, status: 'pending' }] }),
      ],
    },
    {
      text: `${evil} &#27;[31m &#x1b;]0;owned&#7; [link](http://x/${evil})\n\n\`\`\`js\nconst a = '${evil}'\n\`\`\`\n\nThe end.`,
    },
  ]
  const tui = await openTui(context, script, { files: { evil }, args: '--mode full', env: { NO_COLOR: '1' } })
  await tui.say('go')
  await tui.shows(/❯ go[^]*␛\]0;owned[^]*The end/)
  tui.press('C-o')
  await tui.shows(/from runtime-context/)
  expect(tui.tmux('display', '-p', '#{pane_title}')).not.toContain('owned')
  // oxlint-disable-next-line no-control-regex
  expect(tui.capture('-e', '-S', '-')).not.toMatch(/\u001B\[(\d+;)*(3[0-8]|9\d)\b/)
})

test('the status line has the model, the mode, the context, the cost, the cache and the countdown to a retry', async (context) => {
  const usage = { inputTokens: 1000, cacheReadTokens: 3000, outputTokens: 1000 }
  const args = `--context-window 10000 --set 'models.providers.compatible.price={"input":100,"output":100}' --set retry.firstWaitMs=60000`
  const tui = await openTui(context, [{ text: 'ok', usage }, { error: { status: 503, message: 'busy' } }], { args })
  await tui.say('go')
  await tui.shows(/compatible\/test · workspace · context 50% · \$0.50 · cache 75%/)
  tui.press('BTab')
  await tui.say('/context')
  await tui.shows(/of 10,000 tokens[^]*\d+ tools/)
  await tui.idle()
  await tui.say('again')
  await tui.shows(/503: busy; trying again[^]*retry in \d+s · compatible\/test · plan/)
})

test.for([
  ['SIGTERM', 143],
  ['a plugin that throws', 1],
] as const)(
  'after %s the terminal is as it was, and the last line says how to resume',
  async ([way, code], context) => {
    const files = {
      'boom.js':
        "export default (ctx) => ctx.commands.register({ name: 'boom', description: '', run: () => void setTimeout(() => { throw new Error('boom') }) })",
    }
    const tui = await openTui(context, () => ({ text: 'so far', finish: 'never' }), { files, args: '--plugin boom.js' })
    await tui.say('go')
    await tui.shows(/so far/)
    if (way === 'SIGTERM') process.kill(tui.pid(), way)
    else await tui.say('/boom')
    await tui.shows(new RegExp(`so far[^─]*it was cancelled[^─]*reins --resume ${tui.id()}\\n\\[${code}\\]$`))
    tui.type('stty -a')
    await tui.shows(/ icanon .* echo /)
    expect([tui.tmux('display', '-p', '#{cursor_flag}#{wrap_flag}').trim(), tui.logged('turn/end').length]).toEqual([
      '11',
      1,
    ])
  },
)

test('Ctrl+C or Ctrl+\\ in an editor leaves reins running, Ctrl+Z suspends both, and a signal from outside still ends it', async (context) => {
  const files = { edit: 'ulimit -c 0; echo editing $(cat "$1"); exec head -n 1 > "$1"' }
  const tui = await openTui(context, echo, { files, env: { EDITOR: 'sh edit' } })
  for (const [key, signal] of [
    ['C-\\', 'SIGQUIT'],
    ['C-c', 'SIGINT'],
  ]) {
    await tui.say(signal, 'C-g')
    await tui.shows(`editing ${signal}`)
    tui.press(key)
    await tui.shows(new RegExp(`editing ${signal}[^]*sh edit failed[^]*─\\n +${signal}\\n─`))
    tui.press('Enter')
    await tui.shows(`re: ${signal}`)
    await tui.idle()
  }
  await tui.say('later', 'C-g')
  await tui.shows('editing later')
  tui.press('C-z')
  await tui.shows(/Stopped[^]*\[148\]$/)
  tui.type('fg')
  await tui.shows(/\] fg\n.*cli\.js/)
  tui.type('saved')
  await eventually(() => expect(tui.draft()).toBe('saved'))
  process.kill(tui.pid(), 'SIGINT')
  await tui.shows(/\[130\]$/)
})

test('Markdown that would take the parser too long is shown as it is, and long ordinary Markdown is not', () => {
  const shown = (text) => renderMarkdown(`# Title\n\n${text}`, 80).join('\n')
  // The last is of no kind that is counted, so only the time limit ends it.
  for (const unit of ['*a ', '_a ', '**a\n', '~~a *b ', '| *a\n']) {
    const lines = shown(unit.repeat(13_000))
    expect([lines.includes('# Title'), lines.match(/a/g)?.length]).toEqual([true, 13_000])
  }
  const code = `\`\`\`\n${'char *a;\n'.repeat(500)}\`\`\``
  expect(shown(`${'- **a** snake_case\n'.repeat(200)}\n${code}`)).not.toMatch(/# Title|\*\*/)
})

test('without a terminal, and for a mistyped command, it says what to do', async () => {
  const { reins } = workspace()
  expect(await reins([])).toMatchObject({ code: 2, stderr: expect.stringContaining('reins run') })
  expect(await reins(['sesions', 'list'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Did you mean "sessions"'),
  })
})

test('however text arrives, it is never settled inside a code block, and what is settled stays so', () => {
  const line = fc.constantFrom('', '', 'text', '- item', '  indented', '```', '```js', '````', '~~~')
  const property = fc.property(fc.array(line, { maxLength: 20 }), (lines) => {
    const text = lines.join('\n')
    let last = 0
    for (let length = 0; length <= text.length; length++) {
      const { settled } = scanBlocks(text.slice(0, length))
      expect([settled >= last, scanBlocks(text.slice(0, settled)).openFence]).toEqual([true, undefined])
      last = settled
    }
  })
  fc.assert(property, { seed: 7, numRuns: 200 })
})
