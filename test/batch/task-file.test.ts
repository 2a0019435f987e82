import { truncateSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { hideCredentials, readTaskFile } from 'reins/batch'
import { expect, test } from 'vitest'
import { scratch } from '../support/system.ts'

const task = (id, more = {}) => JSON.stringify({ id, repo: 'app', prompt: 'Rename “café” to 名前', ...more })

function taskFile(content) {
  const folder = scratch({ 'app/.git/HEAD': '', 'app/src/a': '', 'plain/a': '' })
  const path = join(folder, 'tasks.jsonl')
  writeFileSync(path, content)
  return { folder, path }
}

const problemsOf = (lines) =>
  readTaskFile(taskFile(lines.join('\n')).path).then(
    () => [],
    (error) => (expect(error.code).toBe('BAD_TASKS'), error.message.split('\n').slice(1)),
  )

test('however the file was saved, it gives the same tasks, with paths from its own folder', async () => {
  const lines = [task('a'), task(2, { ref: null, maxCost: 0.5 })]
  const utf16 = Buffer.from(`\uFEFF${lines.join('\r\n')}\r\n`, 'utf16le')
  const forms = [
    lines.join('\n'),
    `\uFEFF\r\n${lines.join('\r\n \t\r\n')}\r\n\r\n`,
    lines.map((line) => `\uFEFF${line}\n`).join(''),
    lines.join('\r'),
    utf16,
    Buffer.from(utf16).swap16(),
  ]
  for (const form of forms) {
    const { folder, path } = taskFile(form)
    const common = { repo: join(folder, 'app'), prompt: 'Rename “café” to 名前' }
    expect(await readTaskFile(path)).toEqual([
      { id: 'a', ...common },
      { id: '2', ...common, maxCost: 0.5 },
    ])
  }
})

test("a task's own settings win, and another provider doesn't get the default address", async () => {
  const { path } = taskFile([task('a'), task('b', { model: 'other/x', until: 'make' })].join('\n'))
  const defaults = { model: 'compatible/m', baseUrl: 'http://127.0.0.1:1', until: 'true', maxSteps: 3 }
  const [a, b] = await readTaskFile(path, defaults)
  expect(a).toMatchObject(defaults)
  expect(b).toMatchObject({ model: 'other/x', until: 'make', maxSteps: 3 })
  expect(b).not.toHaveProperty('baseUrl')
})

test('every problem is told at once, by its line', async () => {
  const cases: [string, string][] = [
    ['{"id": "x",}', 'not JSON at column 12'],
    ['[1]', 'not an object'],
    ['{"id":"k","repo":"app"}', '"prompt" is missing'],
    ['{"id":"l","repo":"app","promt":"x"}', 'Did you mean "prompt"?'],
    ['{"id":"m","repo":"app","prompt":"x","__proto__":{}}', 'no key "__proto__"'],
    [task('n', { max_steps: 3 }), 'Did you mean "maxSteps"?'],
    [task('o', { branch: 'main' }), 'Did you mean "ref"?'],
    [task('first'), '"first" is already used on line 1'],
    [task('FIRST'), 'differs only in case from "first" on line 1'],
    ...['../x', '/x', 'a/b', 'a\\b', '.', '..', '.batch', '-x', 'a\n'].map((id): any => [task(id), 'names a folder']),
    [task('Results.jsonl'), "the batch's own files"],
    [task('x'.repeat(129)), 'over 128 characters'],
    ...Object.entries({
      '--upload-pack=x': 'like an option',
      'ssh://-oProxyCommand=x/y': 'like an option',
      'git@-host:x': 'like an option',
      'ext::sh -c x': 'runs a command',
      'helper://x': 'protocol',
    }).map(([repo, problem], index): any => [task(`repo${index}`, { repo }), problem]),
    [task('p', { ref: '--output=x' }), 'like an option'],
    [task('q', { ref: 'a:refs/heads/b' }), 'not the name of'],
    [task('r', { maxSteps: 1.5 }), 'whole number'],
    [task('s', { maxCost: '2' }), 'dollars above 0'],
    [task('t', { maxSeconds: 0 }), 'whole number'],
    [task('u', { model: 'gpt' }), 'PROVIDER/ID'],
    [task('v', { until: ' ' }), 'is empty'],
  ]
  expect(await problemsOf([task('first'), '', ...cases.map(([line]) => line)])).toEqual(
    cases.map(([, problem], index) =>
      expect.toSatisfy((text) => text.startsWith(`  line ${index + 3}: `) && text.includes(problem), problem),
    ),
  )
})

test('the usual forms of a URL and of a ref are taken', async () => {
  const repos = ['https://u:-p@host/a.git', 'git@host:a/b.git', 'ssh://git@[::1]:22/a', 'file:///a', './app/']
  const refs = ['v1.0', 'HEAD~2', 'refs/pull/1/head', 'abc1234', 'feature/ü']
  expect(await problemsOf(repos.map((repo, index) => task(index, { repo, ref: refs[index] })))).toEqual([])
})

test('a file that is missing, empty or too large is refused, and no password is quoted', async () => {
  const { path } = taskFile('\n')
  await expect(readTaskFile(`${path}x`)).rejects.toThrow('there is no file')
  await expect(readTaskFile(path)).rejects.toThrow('has no tasks')
  truncateSync(path, 64 * 2 ** 20 + 1)
  await expect(readTaskFile(path)).rejects.toThrow('over 64 MiB')
  expect((await problemsOf(Array(150).fill('x'))).at(-1)).toBe('  and 50 more')
  expect((await problemsOf(['https://me:hunter2@host', task('a', { repo: 'x://me:hunter2@h' })])).join()).not.toMatch(
    'hunter2',
  )
  expect(hideCredentials("to 'https://me:p@ss@host/a@b'")).toBe("to 'https://[redacted]@host/a@b'")
})
