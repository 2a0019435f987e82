import { stripVTControlCharacters } from 'node:util'
import { Lexer, walkTokens } from 'marked'
import { expect, test } from 'vitest'
import { renderMarkdown } from '../../src/frontends/tui/markdown.ts'
import { renderWithCjkHints } from '../../src/protocol/transcript/cjk.ts'
import { lexMarkdown } from '../../src/protocol/transcript/lex-markdown.ts'

function spansOf(tokens): string[] {
  const spans: string[] = []
  void walkTokens(tokens, (token) => {
    if (['strong', 'em', 'del', 'link'].includes(token.type))
      spans.push(`${token.type} ${token['href'] ?? token['text']}`)
  })
  return spans
}

test.each([
  ['**原因：**运算符写反了', ['strong 原因：']],
  ['**原因：**运算**结果：**ok', ['strong 原因：', 'strong 结果：']],
  ['这是**“引用”**的，**粗**。', ['strong “引用”', 'strong 粗']],
  ['用**`a()`**来*（注）*做~~旧。~~新', ['strong `a()`', 'em （注）', 'del 旧。']],
  ['これは**「重要」**です', ['strong 「重要」']],
  ['**스크립트(script)**는', ['strong 스크립트(script)']],
  [
    '见https://example.com/a，然后https://example.com/b。',
    ['link https://example.com/a', 'link https://example.com/b'],
  ],
  ['https://example.com然后 https://example.com/docs를', ['link https://example.com', 'link https://example.com/docs']],
  ['https://example.com/wiki/C语言', ['link https://example.com/wiki/C语言']],
  ['[文](https://example.com/甲，乙)', ['link https://example.com/甲，乙']],
  [
    'https://example.com/a,然后 https://example.com/b.html查看',
    ['link https://example.com/a', 'link https://example.com/b.html'],
  ],
  ['见(https://example.com/a)然后', ['link https://example.com/a']],
  ['https://example.com/C_(x)语言?q=甲,乙', ['link https://example.com/C_(x)语言?q=甲,乙']],
  ['a**"b"**c 和 2 * 3 * 4', []],
])('%s reads alike in the browser and the terminal', (text, spans) => {
  expect(spansOf(lexMarkdown(text))).toEqual(spans)
  expect(renderWithCjkHints(text, (source) => spansOf(Lexer.lex(source)))).toEqual(spans)
})

test('the hints take none of the characters of the text with them', () => {
  const own = '甲\u2060乙\uFEFF丙\u2061丁'
  const render = (source) => spansOf(Lexer.lex(source))
  expect(renderWithCjkHints(`**${own}：**写`, render)).toEqual([`strong ${own}：`])
})

test('the terminal shows no marks, and leaves code as it is', () => {
  const lines = renderMarkdown('**原因：**写反了 `a：**b`', 80).map(stripVTControlCharacters)
  expect(lines).toEqual(['  原因：写反了 a：**b'])
})
