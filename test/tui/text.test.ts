import { pathToFileURL } from 'node:url'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { tidy } from '../../src/frontends/tui/prompt-editor.ts'
import { droppedImages } from '../../src/frontends/tui/attachments.ts'
import { fromStandIns, toStandIns } from '../../src/frontends/tui/pasted-text.ts'
import { excerptOf, searchPrompts } from '../../src/protocol/prompt-search.ts'
import { codeBlocksOf } from '../../src/protocol/transcript/answers.ts'
import { printable } from '../../src/util/printable.ts'
import { scratch } from '../support/system.ts'

test('any text is harmless in a field, and comes out as it went in', () => {
  const unit = fc.oneof(
    fc.string({ unit: 'binary-ascii' }),
    fc.constantFrom('␉', '␠', '␡', '\uFFFD', '\u0085', '\u202E', '中', '😀'),
  )
  const property = fc.property(fc.string({ unit }), (text) => {
    const held = toStandIns(text)
    expect([fromStandIns(held), printable(held), held.includes('\t')]).toEqual([text, held, false])
  })
  fc.assert(property, { seed: 1 })
})

test('a search takes its query as text, lists the newest first, and shows a late match', () => {
  const found = (query) => searchPrompts(['Fix (a)', 'fix b', 'Fix (a)', '修复'], query).map(({ prompt }) => prompt)
  expect(['fix', 'Fix', '(a', '.', '复'].map(found)).toEqual([
    ['Fix (a)', 'fix b'],
    ['Fix (a)'],
    ['Fix (a)'],
    [],
    ['修复'],
  ])
  expect(excerptOf(searchPrompts(['a long\nway to it, and on'], 'it')[0], 7)).toEqual(['…way to ', 'it', ', and on'])
})

test.each([
  ['````md\n```\n````', ['```']],
  ['> ~~~\n> quoted\n> ~~~', ['quoted']],
  ['1. Run:\n   ```\n   \t- tab\n   ```', ['\t- tab']],
  ['```\nnever closed', ['never closed']],
  ['only `inline`', []],
])('the code blocks of %j', (markdown, blocks) => {
  expect(codeBlocksOf(markdown).map(({ code }) => code)).toEqual(blocks)
})

test('a paste is a dropped image however the terminal quotes it, and not if there is more to it', () => {
  const cwd = scratch({ 'a b.png': '', 'c.png': '' })
  const path = `${cwd}/a b.png`
  for (const pasted of [path, `'${path}' `, path.replace(' ', '\\ '), `${pathToFileURL(path).href}\n`])
    expect(droppedImages(pasted, cwd)).toEqual([path])
  expect(droppedImages(`"${path}" ./c.png`, cwd)).toHaveLength(2)
  for (const pasted of ['c.png', 'see ./c.png', './gone.png', '/\0.png']) expect(droppedImages(pasted, cwd)).toEqual([])
})

test('a prompt of one line is trimmed, unless it has a tab', () => {
  expect([' a b \n', '\t \n', ' \ta\t\t\n'].map(tidy)).toEqual(['a b', '', ' \ta\t\t'])
})
