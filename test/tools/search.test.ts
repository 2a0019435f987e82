import { relative } from 'node:path'
import { expect, test } from 'vitest'
import { scratch } from '../support/system.ts'
import { withTools } from '../support/tools.ts'

const FILES = {
  '.gitignore': 'build/\nignored.ts\n',
  '.git/config': 'needle',
  '.github/ci.yml': 'needle',
  'build/out.ts': 'needle',
  'ignored.ts': 'needle',
  'src/a.ts': 'before\nNeedle\nafter\n',
  'src/deep/中.ts': 'needle\r\n',
  'notes.md': '--flag needle',
}

test.each([
  [{ pattern: 'needle$' }, '.github/ci.yml:1:needle\nnotes.md:1:--flag needle\nsrc/deep/中.ts:1:needle'],
  [{ pattern: 'needle', ignore_case: true, glob: '*.ts', files_only: true }, 'src/a.ts\nsrc/deep/中.ts'],
  [{ pattern: 'Needle', path: 'src/a.ts', context: 1 }, 'src/a.ts:1-before\nsrc/a.ts:2:Needle\nsrc/a.ts:3-after'],
  [{ pattern: '--flag' }, 'notes.md:1:--flag needle'],
  [{ pattern: 'absent' }, 'No matches.'],
  [{ pattern: '(' }, expect.stringContaining('unclosed group')],
  [{ pattern: 'x', path: 'nowhere' }, expect.stringContaining('does not exist')],
])('grep %j', async (args, expected) => {
  expect((await (await withTools(FILES)).use('grep', args)).text).toEqual(expected)
})

test.each([
  [{ pattern: '*.ts' }, 'src/a.ts\nsrc/deep/中.ts'],
  [{ pattern: './src/*.{ts,md}' }, 'src/a.ts'],
  [{ pattern: 'deep/*', path: 'src' }, 'src/deep/中.ts'],
  [{ pattern: '**/*' }, '.github/ci.yml\n.gitignore\nnotes.md\nsrc/a.ts\nsrc/deep/中.ts'],
])('glob %j', async (args, expected) => {
  expect((await (await withTools(FILES)).use('glob', args)).text).toBe(expected)
})

test('a flood of matches is capped, and so is each line', async () => {
  const { use } = await withTools({ many: `${'x'.repeat(5000)}\n`.repeat(3000) })
  const { text } = await use('grep', { pattern: 'x' })
  expect(text.length).toBeLessThan(50_000)
  expect(text.split('\n').length).toBeGreaterThan(100)
  expect(text).toMatch(/Narrow the pattern or the path\.\]$/)
})

test('globs take parentheses, negation and other folders', async () => {
  const { use, cwd } = await withTools({ 'app/(auth)/page.tsx': 'x\ry', 'app/a.test.ts': 'y' })
  const other = scratch({ 'o.ts': '' })
  expect((await use('glob', { pattern: 'app/(auth)/*.tsx' })).text).toBe('app/(auth)/page.tsx')
  expect((await use('grep', { pattern: 'y', path: 'app', glob: '!app/*.test.ts' })).text).toBe(
    'app/(auth)/page.tsx:1:x\ry',
  )
  for (const folder of [other, relative(cwd, other)]) {
    expect((await use('glob', { pattern: `${folder}/*.ts` })).text).toBe(`${other}/o.ts`)
  }
})

test('an ignore file above a repository does not reach into it', async () => {
  const { use } = await withTools({ '.gitignore': '*', 'project/.git/HEAD': '', 'project/a.ts': '' })
  expect((await use('glob', { pattern: '*', path: 'project' })).text).toBe('project/a.ts')
})
