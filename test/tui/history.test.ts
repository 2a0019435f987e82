import { expect, test } from 'vitest'
import { runsPrompts, SHELL_MODEL_FLAGS } from '../support/shell-model.ts'
import { eventually } from '../support/system.ts'
import { openTui } from '../support/tui.ts'

test('a stale rewind is listed again; an undo clears its prompt; the tree compares and restores', async (context) => {
  const tui = await openTui(context, runsPrompts, { args: SHELL_MODEL_FLAGS.join(' ') })
  await tui.say('echo one | tee a b')
  await tui.shows(/done 1/)
  await tui.idle()
  await tui.say('echo two | tee a b')
  await tui.shows(/done 2/)
  await tui.idle()
  const id = tui.id()

  await tui.say('/rewind 2')
  await tui.shows(/revert +b[^]*Rewind\?/)
  await tui.reins(['send', id, 'echo three > c'])
  await tui.reins(['wait', id])
  await tui.answer(/done 3[^]*Rewind\?/, 'y')
  await tui.answer(/nothing was changed[^]*> echo three[^]*delete +c[^]*Rewind\?/, 'y')
  await tui.shows(/were taken back[^]*context 1%/)
  await eventually(() => expect(tui.draft()).toBe('echo two | tee a b'))
  await tui.reins(['sessions', 'rewind', id, '--undo'])
  await tui.shows(/done 3[^]*was undone[^]*context 3%/)
  await eventually(() => expect(tui.draft()).toBe(''))

  await tui.say('/restore 1')
  await tui.answer(/to the end of turn 1\?/, 'y')
  await tui.shows(/restored to the end of turn 1\n· the conversation now ends with turn 1: echo one/)
  await tui.idle()
  await tui.say('/history')
  await tui.answer(/› ● 1 echo one.*\n +├─○ 2 echo two.*\n +│ ○ 3 echo three[^]*snapshots .* take/, 'Down')
  await tui.answer(/› ├─○ 2/, 'Enter')
  await tui.answer(/Restore one file/, 'o')
  await tui.answer(/which file[^]*› a\n/, 'Enter')
  await tui.answer(/Restore a to the end of turn 2\?/, 'y')
  await tui.shows(/files were restored to the end of turn 2/)
  await tui.idle()
  expect(tui.read('a') + tui.read('b')).toBe('two\none\n')
  await tui.say('/diff 1 now')
  await tui.shows(/diff --git a\/a b\/a[^]*-one\n +\+two/)
})
