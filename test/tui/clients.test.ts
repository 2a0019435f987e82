import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { call } from '../support/runtime.ts'
import { contents, echo, eventually } from '../support/system.ts'
import { openTui, tuiIn } from '../support/tui.ts'

const PNG = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==',
  'base64',
)
const write = (file_path) => ({ calls: [call('write', { file_path, content: 'x' })] })

test('a second terminal attaches, and each sees what the other does; leaving stops nothing', async (context) => {
  const steps = [write('one'), write('two')]
  const holder = await openTui(context, (_body, index) => steps[index] ?? { text: `reply ${index}` }, {
    args: '--mode ask',
  })
  await holder.say('go')
  await holder.shows(/Yes, once/)
  const [id, pid] = [holder.id(), holder.pid()]

  const other = tuiIn(context, holder)
  await other.start('-m compatible/test --base-url http://127.0.0.1:9/v1')
  await other.say('/resume')
  await other.answer(new RegExp(`› go +waits for you, ${id}`), 'Enter')
  await other.answer(new RegExp(`attached to "go", in process ${pid}[^]*write one\\n[^]*Yes, once`), 'y')
  await holder.answer(/the approval was answered elsewhere[^]*write two\n.*needs approval[^]*Yes, once/, 'y')
  await other.shows(/the approval was answered elsewhere[^]*reply 2/)
  await Promise.all([holder.idle(), other.idle()])
  expect([holder, other].map((tui) => tui.all().match(/answered elsewhere/g)?.length)).toEqual([1, 1])

  await other.say('/rename Two files')
  other.press('BTab', 'BTab')
  await holder.shows(/now called "Two files"[^]*compatible\/test · plan/)
  await holder.say('/model compatible/test low')
  await other.shows(/compatible\/test low · plan.*attached/)
  await other.say('second')
  await holder.shows(/reply 3/)
  await other.shows(/reply 3/)
  await other.idle()
  await other.say('/rewind 2')
  await other.answer(/Rewind\?/, 'y')
  await holder.shows(/❯ go[^]*turn 2 and all after it were taken back\n· the conversation now ends with turn 1/)
  await eventually(() => expect(other.draft()).toBe('second'))
  expect([holder.all().match(/reply 3/g), holder.draft()]).toEqual([['reply 3'], ''])

  other.press('C-u', 'C-d')
  await other.shows(new RegExp(`Leaving did not stop session ${id}[^]*reins attach ${id}\\n\\[0\\]$`))
  await holder.say('third')
  await holder.shows(/reply 4/)
})

test('an attached terminal says that the holder died, and takes over; flags that cannot apply hold a prompt back', async (context) => {
  const holder = await openTui(context, (body, index) => (index === 0 ? { text: 'half', finish: 'never' } : echo(body)))
  await holder.say('go')
  await holder.shows(/half/)
  const other = tuiIn(context, holder)
  other.type(`reins --resume ${holder.id()} --deny bash "queued there"`)
  await other.shows(/half[^]*only those for the model and the mode apply[^]*─\n +queued there\n─/)
  other.press('Tab')
  await holder.shows(/later {2}queued there/)
  await eventually(() => expect(JSON.stringify(holder.logged('agent/inbox/spliced'))).toContain('queued there'))

  process.kill(holder.pid(), 'SIGKILL')
  await other.shows(/the process that held this session died[^]*Not run yet/)
  other.press('Enter')
  await other.shows(/this terminal holds the session now[^]*re: queued there/)
  await other.idle()
  other.press('C-d')
  await other.shows(/reins --resume \w+\n\[0\]$/)
})

test('a holder that is suspended keeps nobody from reading its session, or from leaving', async (context) => {
  const tui = await openTui(context, echo)
  await tui.say('hello')
  await tui.shows(/re: hello/)
  await eventually(() => expect(tui.logged('turn/end')).toHaveLength(1))
  tui.press('C-z')
  await tui.shows(/Stopped/)
  await tui.start('-c')
  await tui.shows(/re: hello\n+· attached to "hello".*It does not answer/)
  await tui.say('/quit')
  await tui.shows(/reins attach \w+\n\[0\]$/)
  tui.type('fg')
  await tui.idle()
})

test('images come back with a message that is stopped, edited or rewound, and go with /plan; jobs outlive a rewind', async (context) => {
  const job = call('bash', { command: 'while :; do touch alive; sleep 0.05; done', run_in_background: true })
  const steps = [{ calls: [job] }, { text: 'working', finish: 'never' }]
  const tui = await openTui(context, (_body, index) => steps[index] ?? { text: `reply ${index}` }, {
    files: { 'dot.png': PNG },
    args: '--images --mode full',
  })
  const imagesIn = async (index) => {
    await tui.shows(`reply ${index}`)
    await tui.idle()
    return JSON.stringify(contents(tui.requests[index])).match(/"type":"image_url"/g)?.length
  }
  await tui.say('go')
  await tui.shows(/working/)
  await tui.say('see @dot.png now', 'Tab')
  await tui.shows(/later {2}\[1 image\] see/)
  tui.press('Up', 'e')
  await tui.shows(/With 1 image/)
  tui.press('Tab')
  await tui.shows(/later {2}\[1 image\] see/)
  rmSync(join(tui.cwd, 'dot.png'))
  tui.press('Escape')
  await tui.shows(/it was cancelled[^]*With 1 image/)
  tui.press('Enter')
  expect(await imagesIn(2)).toBe(1)

  await tui.say('/rewind 2')
  await tui.answer(/Rewind\?/, 'c')
  await tui.shows(/were taken back[^]*job 1 while[^]*With 1 image/)
  rmSync(join(tui.cwd, 'alive'), { force: true })
  await eventually(() => tui.read('alive'))
  tui.press('C-u')
  await tui.say('/plan paint it')
  expect(await imagesIn(3)).toBe(1)
})

test('/compact shows that it waits, Enter queues, and Esc stops it', async (context) => {
  const long = 'word '.repeat(3000)
  const tui = await openTui(
    context,
    (body, index) =>
      index < 2 ? { text: long } : index === 2 ? { error: { status: 429, message: 'slow down' } } : echo(body),
    { args: '--set retry.firstWaitMs=60000' },
  )
  for (const [index, prompt] of ['one', 'two'].entries()) {
    await tui.say(prompt)
    await eventually(() => expect(tui.logged('turn/end')).toHaveLength(index + 1))
  }
  await tui.idle()
  await tui.say('/compact')
  await tui.shows(/slow down; trying again[^]*compacting \d+s · esc stops · enter queues[^]*retry in \d+s/)
  await tui.say('afterwards')
  await tui.shows(/later {2}afterwards/)
  tui.press('Escape')
  await tui.idle()
  expect([tui.draft(), tui.requests.length, /retry in|compacting/.test(tui.screen())]).toEqual(['afterwards', 3, false])
  tui.press('Enter')
  await tui.shows(/re: afterwards/)
})
