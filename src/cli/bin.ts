#!/usr/bin/env node
import { defaultHome } from '../kernel/home.ts'

const { createRequire, enableCompileCache } = process.getBuiltinModule(
  'node:module',
) as typeof import('node:module') & {
  /** From Node 22.1 on. */
  enableCompileCache?: (folder: string) => unknown
}

// It spares each start the compiling of the bundle. Commands that only read sessions write nothing, not even this.
const home = defaultHome()
if (process.argv[2] !== 'sessions' && process.getBuiltinModule('node:fs').existsSync(home))
  enableCompileCache?.(`${home}/cache/code`)

const bundle = createRequire(import.meta.url)('./reins.cjs') as { cli(): typeof import('./main.ts') }
await bundle.cli().main()
