import { join } from 'node:path'
import { build } from 'esbuild'
import { expect, test } from 'vitest'
import { call } from './support/runtime.ts'
import { ROOT, serve, startProcess, workspace } from './support/system.ts'

test('the plan-first driver runs the stock tools and provider, and the default loop goes on with its session', async () => {
  const { cwd, home, env, read, reins } = workspace({ 'a.txt': 'old' })
  const { baseUrl, requests } = await serve([
    { text: 'Plan: edit a.txt.' },
    {
      calls: [
        call('read', { file_path: 'a.txt' }),
        call('edit', { file_path: 'a.txt', old_string: 'old', new_string: 'new' }),
      ],
    },
    { text: 'Done.' },
    { text: 'Hello again.' },
  ])
  const outfile = join(home, 'example.mjs')
  const library = {
    name: 'library',
    setup: (bundler) =>
      bundler.onResolve({ filter: /^reins$/ }, () => ({ path: join(ROOT, 'dist/index.js'), external: true })),
  }
  await build({
    entryPoints: [join(ROOT, 'examples/plan-first.ts')],
    bundle: true,
    format: 'esm',
    outfile,
    plugins: [library],
  })

  const { stdout, stderr, code } = await startProcess(process.execPath, [outfile, baseUrl, 'm', 'update a.txt'], {
    cwd,
    env,
  })
  expect([code, stderr, read('a.txt')]).toEqual([0, '', 'new'])
  expect(stdout).toMatch(/^Plan: edit a\.txt\.\n> read .*\n> edit .*\nDone\.\n$/)
  expect(requests.map(({ body }) => Boolean(body.tools))).toEqual([false, true, true])
  expect(await reins(['run', '-c', '--base-url', baseUrl, 'hello'])).toMatchObject({
    code: 0,
    stdout: 'Hello again.\n',
  })
})
