import { execFileSync } from 'node:child_process'
import { chmodSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { withTools } from '../support/tools.ts'

describe('read', () => {
  test.each(['一\n\ntwo\n', '一\n\ntwo', '\uFEFF一\r\n\r\ntwo\r\n'])('numbers the lines of %j', async (content) => {
    const { use } = await withTools({ '文件.txt': content })
    expect((await use('read', { file_path: '文件.txt' })).text).toBe('1\t一\n2\t\n3\ttwo')
  })

  test('pages through a large file, in capped pages, without losing a line', async () => {
    const lines = Array.from({ length: 6000 }, (_, n) => `${n} ${'é'.repeat(n % 70)}`)
    const { use } = await withTools({ big: lines.join('\n') })
    const seen: string[] = []
    for (let offset = 1; offset;) {
      const { text } = await use('read', { file_path: 'big', offset })
      expect(Buffer.byteLength(text)).toBeLessThan(50_000)
      seen.push(...[...text.matchAll(/^\d+\t(.*)$/gm)].map((match) => match[1]))
      offset = Number(/with offset (\d+)/.exec(text)?.[1])
    }
    expect(seen).toEqual(lines)
    expect((await use('read', { file_path: 'big', offset: 2, limit: 1 })).text).toBe(
      '2\t1 é\n[The file goes on: read it with offset 3.]',
    )
  })

  test('cuts a very long line between characters', async () => {
    const { use } = await withTools({ min: `a${'🙂'.repeat(100_000)}\nnext` })
    expect((await use('read', { file_path: 'min' })).text).toBe(
      `1\ta${'🙂'.repeat(999)} [line cut at 4000 bytes]\n2\tnext`,
    )
  })

  test.each([
    [{ file_path: 'missing' }, 'does not exist'],
    [{ file_path: '.' }, 'is a folder'],
    [{ file_path: 'pipe' }, 'a device, pipe or socket'],
    [{ file_path: 'binary' }, 'it is binary'],
    [{ file_path: 'latin1' }, 'is not UTF-8'],
    [{ file_path: 'short', offset: 5 }, 'has only 1 line'],
    [{ file_path: 'empty' }, 'is empty'],
  ])('says what is the matter with %j', async (args, words) => {
    const { use, path } = await withTools({
      binary: Buffer.from([1, 0, 2]),
      latin1: Buffer.from('café', 'latin1'),
      short: 'a\n',
      empty: '',
    })
    execFileSync('mkfifo', [path('pipe')])
    expect((await use('read', args)).text).toContain(words)
  })
})

describe('write', () => {
  test('creates folders, and leaves no draft behind', async () => {
    const { use, read, path } = await withTools()
    expect((await use('write', { file_path: 'a/b/c', content: 'é' })).text).toBe('Created a/b/c (2 bytes).')
    expect([read('a/b/c'), readdirSync(path('a/b'))]).toEqual(['é', ['c']])
  })

  test('keeps the mode of a file, and writes through a link, even a dangling one', async () => {
    const { use, read, path } = await withTools({ script: 'old' })
    chmodSync(path('script'), 0o751)
    symlinkSync('script', path('link'))
    symlinkSync('future', path('dangling'))
    await use('write', { file_path: 'link', content: 'new' })
    await use('write', { file_path: 'dangling', content: 'made' })
    expect([read('script'), statSync(path('script')).mode & 0o777, read('future')]).toEqual(['new', 0o751, 'made'])
    expect(lstatSync(path('link')).isSymbolicLink()).toBe(true)
  })
})

describe('edit', () => {
  test('changes the match and no other byte', async () => {
    const { use, path } = await withTools()
    const lines = fc.array(fc.constantFrom('', 'plain', '\t$& $1', '中文 🙂', 'end  '), { maxLength: 4 })
    await fc.assert(
      fc.asyncProperty(
        fc.constantFrom('', '\uFEFF'),
        fc.constantFrom('\n', '\r\n'),
        lines,
        lines,
        lines,
        lines,
        async (bom, eol, before, old, added, after) => {
          const file = (middle) => bom + ['first', ...before, ...middle, ...after].join(eol)
          writeFileSync(path('f'), file(['OLD', ...old]))
          await use('edit', {
            file_path: 'f',
            old_string: ['OLD', ...old].join('\n'),
            new_string: ['NEW', ...added].join('\n'),
          })
          expect(readFileSync(path('f'), 'utf8')).toBe(file(['NEW', ...added]))
        },
      ),
      { seed: 1, numRuns: 100 },
    )
  })

  test('replaces every match only when asked to', async () => {
    const { use, read } = await withTools({ f: 'a b a' })
    const args = { file_path: 'f', old_string: 'a', new_string: 'c' }
    expect((await use('edit', args)).text).toContain('2 times')
    expect(read('f')).toBe('a b a')
    expect((await use('edit', { ...args, replace_all: true })).text).toContain('2 replacements')
    expect(read('f')).toBe('c b c')
  })

  test.each([
    ['NO_MATCH', 'abc', 'x'],
    ['AMBIGUOUS', 'aaa', 'aa'],
    ['NO_CHANGE', 'new', 'new'],
    ['NOT_TEXT', Buffer.from('café x', 'latin1'), 'x'],
  ])('refuses with %s, and leaves the file alone', async (code, content, old_string) => {
    const { use, path } = await withTools({ f: content })
    expect((await use('edit', { file_path: 'f', old_string, new_string: 'new' })).code).toBe(code)
    expect(readFileSync(path('f'))).toEqual(Buffer.from(content))
  })
})

test('edit matches across mixed line endings, and leaves the others as they are', async () => {
  const { use, read } = await withTools({ f: 'a\r\nb\nc\r\nd\n' })
  await use('edit', { file_path: 'f', old_string: 'b\nc\nd', new_string: 'x\ny' })
  expect(read('f')).toBe('a\r\nx\ny\n')
})
