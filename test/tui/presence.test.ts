import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { notification } from '../../src/frontends/tui/notification.ts'
import { Presence } from '../../src/frontends/tui/presence.ts'
import { TerminalWindow } from '../../src/frontends/tui/window.ts'
import { call, gate } from '../support/runtime.ts'
import { echo, eventually, serve, workspace } from '../support/system.ts'
import { tuiIn } from '../support/tui.ts'

const [FOCUS_IN, FOCUS_OUT] = ['\u001B[I', '\u001B[O']
const PRICE = `--set 'models.providers.compatible.price={"input":100,"output":100}'`
const usage = { inputTokens: 1000, outputTokens: 0 }

/** A terminal with a title of its own, and a record of every byte that is written to it. */
async function watched(context, script) {
  const place = workspace()
  const { flags } = await serve(script)
  const tui = tuiIn(context, place)
  const record = join(place.home, 'written')
  writeFileSync(record, '')
  tui.tmux('pipe-pane', `cat >> '${record}'`)
  tui.tmux('select-pane', '-T', 'my shell')
  const written = () => readFileSync(record, 'utf8')
  return {
    ...tui,
    flags,
    written,
    // oxlint-disable-next-line no-control-regex
    notifications: () => [...written().matchAll(/\]9;reins: (.*?)\u0007/g)].map(([, text]) => text),
    hasTitle: (title) => eventually(() => expect(tui.tmux('display', '-p', '#{pane_title}').trim()).toBe(title)),
  }
}

test('the title follows the session; only a person who is away is called, and is told what they missed', async (context) => {
  const held = gate()
  const script = [
    { text: 'watched', usage },
    { calls: [call('bash', { command: 'echo 1 > made; false' })], usage },
    { text: 'unwatched', usage },
    { error: { status: 400, message: 'no good' } },
  ]
  const tui = await watched(context, async (_body, index) => (index === 1 && (await held.opened), script[index]))
  await tui.start(`${tui.flags.join(' ')} ${PRICE} --mode ask --set terminal.notify=osc9`)
  tui.write(FOCUS_IN)
  await tui.say('修复 it')
  await tui.hasTitle('Done · 修复 it · reins')
  await tui.say('more')
  await tui.hasTitle('Working · 修复 it · reins')
  tui.write(`${FOCUS_OUT}x`)
  await eventually(() => expect(tui.draft()).toBe('x'))
  tui.press('BSpace')
  held.open()
  await tui.hasTitle('Needs you · 修复 it · reins')
  await tui.answer(/echo 1 > made/, 'y')
  await tui.hasTitle('Done · 修复 it · reins')
  await eventually(() =>
    expect(tui.notifications()).toEqual(['Allow bash? echo 1 > made; false (修复 it)', 'The turn is done (修复 it)']),
  )
  expect(tui.tmux('display', '-p', '#{window_bell_flag}').trim()).toBe('1')
  await tui.say('last')
  await tui.hasTitle('Failed · 修复 it · reins')

  tui.write(FOCUS_IN)
  await tui.shows(
    /While you were away: 2 turns ended, .*\$0.20.*\n.*1 file:\n +made .*\n.*1 failed:\n +✗ echo[^]*failed: .*no good/,
  )
  await tui.reins(['sessions', 'rename', tui.id(), 'a\u0007\u001B]0;b'])
  tui.press('C-z')
  await tui.hasTitle('my shell')
  tui.type('fg')
  await eventually(() => expect(tui.tmux('display', '-p', '#{pane_title}')).toMatch(/^a.*\]0;b · reins/))
  tui.press('C-d')
  await tui.hasTitle('my shell')
  await eventually(() => expect(tui.written().match(/\?1004[hl]/g)).toEqual(['?1004h', '?1004l', '?1004h', '?1004l']))
})

test('a resumed session sums up only what was not seen, and the row turns the title and the bell off', async (context) => {
  const tui = await watched(context, echo)
  await tui.reins(['run', ...tui.flags, 'one'])
  const resume = async (more = '') => {
    await tui.start(`--resume ${tui.id()} ${more}`)
    return tui.screen()
  }
  const quit = async () => {
    tui.press('C-d')
    await tui.shows(/--resume \w+\n\[0\]$/)
  }
  await resume('--set terminal=false')
  await tui.shows(/While you were away: 1 turn ended/)
  tui.write(FOCUS_OUT)
  await tui.say('two')
  await tui.shows(/re: two/)
  await tui.idle()
  await quit()
  expect(tui.written()).not.toContain('\u0007')

  await resume()
  await tui.shows(/While you were away: 1 turn ended/)
  await quit()
  await resume()
  await tui.shows(/re: two/)
  expect(tui.screen()).not.toMatch(/While you were away/)
})

test('each terminal gets the notification that it knows, and text stays text', () => {
  const sent = (env, text = 'done') => notification('auto', text, env)
  expect(sent({ TERM: 'xterm-kitty' })).toBe('\u001B]99;;reins: done\u001B\\')
  expect(sent({ LC_TERMINAL: 'iTerm2' }, '4;1\u0007\u001B\\\u009C\nx')).toBe('\u001B]9;reins: 4;1�␛\\� x\u0007')
  expect(sent({ TERM: 'foot' }, 'a;b')).toBe('\u001B]777;notify;reins;a,b\u0007')
  expect(sent({ TERM: 'tmux-256color', TMUX: 'x', KITTY_WINDOW_ID: '1' })).toBe(
    '\u001BPtmux;\u001B\u001B]99;;reins: done\u001B\u001B\\\u001B\\\u0007',
  )
  expect([sent({ TERM: 'xterm' }), notification('off', 'done', {})]).toEqual(['\u0007', ''])
})

test('where no focus is reported, the bell rings 5 s after the last key, unless another comes', async () => {
  const { home, cwd } = workspace()
  const written: string[] = []
  const write = (text) => void written.push(text)
  const window = new TerminalWindow(write)
  window.take()
  const session = { state: { cwd, title: '', status: 'idle', asks: [] }, onApplied(_update) {} }
  const chat = { session, app: { manager: { home } }, screen: { window, terminal: { write } } }
  const presence = new Presence(chat as never, [])
  // The title shows once the settings are read. Only the clock is faked, and only from then on.
  await eventually(() => expect(written.join()).toContain('· reins'))
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] })
  onTestFinished(() => (presence.close(), void vi.useRealTimers()))
  async function callsAfter(ms) {
    written.length = 0
    await vi.advanceTimersByTimeAsync(ms)
    return written.length
  }
  async function runTurn(ms) {
    window.read('\r')
    for (const status of ['running', 'idle']) {
      session.state = { ...session.state, status }
      session.onApplied({ kind: 'state' })
      if (status === 'running') await vi.advanceTimersByTimeAsync(ms)
    }
  }

  await runTurn(1000)
  expect([await callsAfter(3999), await callsAfter(1)]).toEqual([0, 1])
  expect(written[0]).toMatch(/\u0007|reins: The turn is done/) // oxlint-disable-line no-control-regex
  await runTurn(1000)
  window.read('x')
  expect(await callsAfter(60_000)).toBe(0)
  await runTurn(6000)
  expect(await callsAfter(0)).toBe(1)
})
