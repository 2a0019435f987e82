import { appendFileSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { eventually, serve, workspace } from '../support/system.ts'

async function withSession() {
  const place = workspace()
  const server = await serve(({ messages }) => ({
    text: `${messages.length} 条`,
    finish: messages.at(-1).content === 'hang' ? 'never' : undefined,
  }))
  await place.reins(['run', ...server.flags, 'first'])
  const [path] = place.logPaths()
  const rewrite = (change) => writeFileSync(path, change(readFileSync(path, 'utf8')))
  return { ...place, ...server, path, rewrite, goOn: (prompt = 'next') => place.reins(['run', '-c', prompt]) }
}

describe('a log opens, and takes more', () => {
  test.each([
    ['a BOM and CRLF', (log) => `\uFEFF${log.replaceAll('\n', '\r\n')}`],
    ['blank lines', (log) => `\n${log.replaceAll('\n', '\n\n')}`],
    ['no last newline', (log) => log.trimEnd()],
    ['a torn last line', (log) => `${log}{"type":"turn/st`],
  ])('with %s', async (_what, change) => {
    const { rewrite, goOn } = await withSession()
    rewrite(change)
    expect([(await goOn()).stdout, (await goOn()).stdout]).toEqual(['4 条\n', '6 条\n'])
  })

  test('with events of a type that it does not know, which it keeps', async () => {
    const { path, events, goOn } = await withSession()
    const foreign = { type: 'plugin/own', seq: events().length, time: 1, data: { a: 1 } }
    appendFileSync(path, `${JSON.stringify(foreign)}\n`)
    expect((await goOn()).code).toBe(0)
    expect(events()).toContainEqual(foreign)
  })
})

describe('a log is refused, and left as it is', () => {
  const withLine = (number, line) => (log) =>
    log
      .split('\n')
      .toSpliced(number - 1, 1, ...line)
      .join('\n')
  test.each([
    ['damaged at line 3: it is not JSON', withLine(3, ['{"type'])],
    ['damaged at line 3: it holds event 2 where 1 belongs', withLine(3, [])],
    [
      'damaged at line 2: its user/message event is malformed',
      withLine(2, ['{"type":"user/message","seq":0,"time":0,"data":{}}']),
    ],
    ['damaged at line 1', withLine(1, ['nonsense'])],
    ['format version 2', (log) => log.replace('"version":1', '"version":2')],
  ])('when it is %s', async (words, change) => {
    const { path, rewrite, goOn } = await withSession()
    rewrite(change)
    const before = readFileSync(path, 'utf8')
    expect(await goOn()).toMatchObject({ code: 1, stderr: expect.stringContaining(words) })
    expect(readFileSync(path, 'utf8')).toBe(before)
  })

  test('while another process writes to it', async () => {
    const { goOn, requests } = await withSession()
    void goOn('hang')
    await eventually(() => expect(requests).toHaveLength(2))
    expect(await goOn()).toMatchObject({ code: 1, stderr: expect.stringContaining('in use') })
  })
})

test('a home that cannot be written to is named, and no request leaves', async () => {
  const { reins, cwd } = workspace({ file: '' })
  const { flags, requests } = await serve([])
  const { code, stderr } = await reins(['run', ...flags, 'go'], { env: { REINS_HOME: join(cwd, 'file') } })
  expect([code, stderr, requests]).toEqual([
    1,
    expect.stringMatching(/^reins: cannot create a session log .*REINS_HOME.*\n$/),
    [],
  ])
})
