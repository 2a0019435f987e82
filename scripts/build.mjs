// Bundles the command, the library and the test kit into dist/, with shared lazy chunks, and writes their types.
import { execFileSync } from 'node:child_process'
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { isBuiltin } from 'node:module'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'

process.chdir(fileURLToPath(new URL('..', import.meta.url)))

/** Importing a built-in runs all of its lazy getters (node:http's load undici); getBuiltinModule runs none. */
const cheapBuiltins = {
  name: 'cheap-builtins',
  setup(bundler) {
    // A dynamic import is left alone, or it would lose its named exports.
    bundler.onResolve({ filter: /^[a-z_:/]+$/ }, ({ path, kind }) =>
      isBuiltin(path) && kind !== 'dynamic-import'
        ? { path: path.replace('node:', ''), namespace: 'builtin' }
        : undefined,
    )
    bundler.onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule('node:${path}')`,
    }))
  },
}

function licensesOf(inputs) {
  const folders = new Set(inputs.flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []))
  return [...folders].map((folder) => {
    const { name, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'))
    const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry))
    return `## ${name}\n\n${file ? readFileSync(`${folder}/${file}`, 'utf8').trim() : license}\n`
  })
}

rmSync('dist', { recursive: true, force: true })
const { metafile } = await build({
  entryPoints: { cli: 'src/cli/main.ts', index: 'src/index.ts', testing: 'src/testing/index.ts' },
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  // These ship native binaries or a compiler, which they find relative to their own files.
  external: ['@vscode/ripgrep', 'fs-native-extensions', 'jiti'],
  plugins: [cheapBuiltins],
  metafile: true,
  logLevel: 'warning',
})
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.build.json'], { stdio: 'inherit' })
// Written last: ready.mjs takes it as proof that the build ran to its end.
writeFileSync('dist/THIRD-PARTY.md', `# Bundled packages\n\n${licensesOf(Object.keys(metafile.inputs)).join('\n')}`)
