import { expect, test } from 'vitest'
import { finding, report, repositoryIn } from '../support/review.ts'
import { serve, workspace } from '../support/system.ts'
import { tuiIn } from '../support/tui.ts'

test('"reins review WORDS" is a prompt, and /review shows findings that /review fix hands over', async (context) => {
  const place = workspace({ 'my_a.js': 'const a = 1\n' })
  repositoryIn(place.cwd)
  const { flags, requests } = await serve([
    { text: 'Which code?' },
    report(finding('my_a.js', 1)),
    { text: 'It is sound.' },
  ])
  const tui = tuiIn(context, place)
  await tui.start(`review this code ${flags.join(' ')}`)
  await tui.shows(/review this code[^]*Which code\?/)
  await tui.idle()
  await tui.say('/review the sums')
  await tui.shows(/1\. HIGH: wrong at 1\s+my_a\.js:1[^]*const a = 1[^]*\/review fix/)
  await tui.say('/review fix 1')
  await tui.shows(/Fix what a review found[^]*It is sound/)
  expect(requests).toHaveLength(3)
})
