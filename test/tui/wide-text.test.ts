import { stripVTControlCharacters } from 'node:util'
import { visibleWidth } from '@earendil-works/pi-tui/dist/utils.js'
import { expect, test } from 'vitest'
import { renderMarkdown } from '../../src/frontends/tui/markdown.ts'
import { choose } from '../../src/frontends/tui/panels.ts'

const TABLE = `| 文件 | 问题 | 修复方法 | 状态 |
|---|---|---|---|
| \`src/calculator.js\` | 运算符写反了导致结果错误 | 把减号改成加号并补充测试 | 已经完成 |`
const shown = (text, width) => stripVTControlCharacters(renderMarkdown(text, width).join('\n'))

test('emphasis closes next to Chinese punctuation, and a link ends before it', () => {
  const [line] = renderMarkdown('**原因：**运算符写反了，见 https://example.com/a，然后重试', 80)
  expect(line).toContain('\u001B[1m原因：\u001B[22m运算符')
  expect(line).toContain('\u001B[24m，然后重试')
})

test('a table that is too wide becomes a list, and one in a code block stays as it is', () => {
  expect(shown(TABLE, 80)).toMatch(/│ 文件 +│ 问题/)
  expect(shown(`前\n\n${TABLE}\n\n后`, 40)).toMatch(
    /前\n\n {2}- 文件: src\/calculator.js\n {4}问题: 运算符写反了导致结果错误\n[^]*状态: 已经完成\n\n {2}后/,
  )
  expect(shown(`\`\`\`\n${TABLE}\n\`\`\``, 40)).toContain('|---|---|')
  const inside = (first, margin) => first + TABLE.replaceAll('\n', `\n${margin}`)
  for (const nested of [inside('> ', '> '), inside('- ', '  '), inside('1. 表\n\n   > ', '   > ')])
    expect(shown(`${nested}\n\n后`, 44)).toMatch(/- 文件: src\/calculator.js\n[^┌]*状态: 已经完成\n\n {2}后$/)
  expect(shown(`\`\`\`\n${TABLE}\n\`\`\`\n\n${TABLE}`, 40)).toMatch(/\|---\|---\|[^]*- 文件: src/)
  for (const width of [20, 41, 60])
    expect(Math.max(...renderMarkdown(TABLE, width).map(visibleWidth))).toBeLessThanOrEqual(width)
})

test("a long prompt in a list leaves room for its turn's number", () => {
  let list
  const choices = ['很长的提示'.repeat(30), 'short'].map((label, value) => ({ label, value, detail: `turn ${value}` }))
  void choose({ openPanel: (opened) => (list = opened) } as never, 'Which?', choices, { cutsLabels: true })
  const rows = list.render(61).slice(2, 4).map(stripVTControlCharacters)
  expect(rows).toEqual([expect.stringMatching(/^› 很长.*… +turn 0$/), expect.stringMatching(/^ {2}short +turn 1$/)])
  expect(visibleWidth(rows[0])).toBe(visibleWidth(rows[1]))
})
