import { spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { ROOT, scratch } from './support/system.ts'

const GOOD = {
  'package.json': '{ "type": "module" }',
  'tsconfig.json': readFileSync(join(ROOT, 'tsconfig.json'), 'utf8'),
  'src/util/text.ts': "export const blank = ''",
  'src/util/disk.ts': "export { readFileSync } from 'node:fs'",
  'src/core/index.ts': "export { Tools } from './tools/service.ts'",
  'src/core/tools/service.ts': 'export class Tools {\n  open = 1\n  /** @internal */\n  hidden = 2\n}',
  'src/storage/index.ts': "import './jsonl/file.ts'",
  'src/storage/jsonl/file.ts': "import '../../util/disk.ts'",
  'src/plugins/a/index.ts': "import { Tools } from '../../core/index.ts'\nexport const open = new Tools().open",
  'src/protocol/client.ts': "import '../util/text.ts'\nimport type { readFileSync } from '../util/disk.ts'",
  'src/host/boot.ts': "import '../plugins/a/index.ts'\nimport '../storage/index.ts'\nawait import('../index.ts')",
  'src/index.ts': "import './host/boot.ts'",
  'src/frontends/tui/index.ts': "import type { Tools } from '../../core/index.ts'\nimport '../../host/boot.ts'",
  'src/frontends/cli/main.ts': "await import('../tui/index.ts')",
  'web/src/main.tsx': "import 'react'\nimport '../../src/protocol/client.ts'",
  'fleet/src/worker.ts': "import 'pg'\nimport 'reins'\nimport 'reins/batch'",
  'examples/embed.mjs': "import 'node:fs'\nimport 'reins'",
}

/** Each file breaks one rule, on its second line. */
const BAD = [
  ['examples/deep.mjs', 'only', "import '../src/core/index.ts'"],
  ['examples/package.mjs', 'only', "import 'yaml'"],
  ['fleet/src/deep.ts', 'only', "import '../../src/index.ts'"],
  ['src/core/llm/back.ts', 'circle', "export type { Tools } from '../tools/service.ts'"],
  ['src/frontends/tui/core.ts', 'types', "import { type Tools } from '../../core/index.ts'"],
  ['src/frontends/tui/plugin.ts', 'never', "import '../../plugins/a/index.ts'"],
  ['src/frontends/tui/sibling.ts', 'sibling', "await import('../cli/main.ts')"],
  ['src/frontends/tui/storage.ts', 'never', "import '../../storage/search.ts'"],
  ['src/host/lines.ts', 'private', "export * from '../storage/jsonl/file.ts'"],
  ['src/plugins/b/deep.ts', 'only', "import '../../core/tools/service.ts'"],
  [
    'src/plugins/b/hidden.ts',
    'internal',
    "export const hidden = new (await import('../../core/index.ts')).Tools().hidden",
  ],
  ['src/plugins/b/sibling.ts', 'only', "import '../a/index.ts'"],
  ['src/protocol/disk.ts', 'pure', "import '../util/disk.ts'"],
  ['src/providers/up.ts', 'upward', "type Boot = typeof import('../host/boot.ts')"],
  ['web/src/util.ts', 'only', "import '../../src/util/text.ts'"],
]

function check(cwd, ...paths) {
  const script = join(ROOT, 'scripts/layers/check.mjs')
  const { status, stdout, stderr } = spawnSync(process.execPath, [script, ...paths], { cwd, encoding: 'utf8' })
  return { status, stderr, found: stdout.match(/^\S+:\d+: \[\w+\]/gm) ?? [] }
}

test('the layer check names the file, line and rule of each violation, and nothing that is allowed', () => {
  const tree = scratch({
    ...GOOD,
    ...Object.fromEntries(BAD.map(([file, , line]) => [file, `// This is wrong.\n${line}`])),
    'src/core/tools/uses.ts': "import '../llm/one.ts'\nimport '../llm/two.ts'",
    'src/stray/file.ts': '',
  })
  const { status, stderr, found } = check(tree)
  expect({ status, stderr }).toEqual({ status: 1, stderr: '' })
  const expected = [...BAD.map(([file, rule]) => `${file}:2: [${rule}]`), 'src/stray/file.ts:1: [layer]']
  expect(found.toSorted()).toEqual(expected.toSorted())

  expect(check(tree, 'src/host/', 'src/util').found).toEqual(['src/host/lines.ts:2: [private]'])
  expect(check(tree, 'src/storage')).toEqual({ status: 0, stderr: '', found: [] })
})
