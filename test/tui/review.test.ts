import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { finding, report, repositoryIn } from '../support/review.ts'
import { eventually, serve, workspace } from '../support/system.ts'
import { tuiIn } from '../support/tui.ts'

test('"reins review WORDS" is a prompt, /review fix hands findings over, and the end of a review notifies', async (context) => {
  const place = workspace({ 'my_a.js': 'const a = 1\n' })
  repositoryIn(place.cwd)
  const { flags, requests } = await serve([
    { text: 'Which code?' },
    report(finding('my_a.js', 1)),
    { text: 'It is sound.' },
    { error: { status: 400, message: 'no good' } },
  ])
  const tui = tuiIn(context, place)
  const record = join(place.home, 'written')
  tui.tmux('pipe-pane', `cat > '${record}'`)
  const notifies = (text) => eventually(() => expect(readFileSync(record, 'utf8')).toMatch(text))
  await tui.start(`review this code ${flags.join(' ')} --set terminal.notify=osc9`)
  await tui.shows(/review this code[^]*Which code\?/)
  await tui.idle()
  tui.write('\u001B[O')
  await tui.say('/review the sums')
  await tui.shows(/1\. HIGH: wrong at 1\s+my_a\.js:1[^]*const a = 1[^]*\/review fix/)
  await notifies(/\]9;reins: The review is done/)
  await tui.say('/review fix 1')
  await tui.shows(/Fix what a review found[^]*It is sound/)
  expect(requests).toHaveLength(3)
  await tui.idle()
  await tui.say('/review once more')
  await notifies(/\]9;reins: The review failed: .*no good/)
  expect(tui.tmux('display', '-p', '#{pane_title}')).toMatch(/^Failed · /)
})
