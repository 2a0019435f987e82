// Does for fleet/ what a script of the root does for reins, if the fleet's packages are installed.
//
//   node scripts/fleet.mjs build|pack|lint|typecheck
import { spawnSync } from 'node:child_process'
import { existsSync, rmSync, symlinkSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { FLEET_MISSING, hasFleet } from './fleet-package.mjs'

process.chdir(fileURLToPath(new URL('..', import.meta.url)))

function run(program, ...args) {
  const { status } = spawnSync(process.execPath, [`node_modules/${program}`, ...args], { stdio: ['ignore', 2, 2] })
  if (status !== 0) process.exit(status ?? 1)
}

async function compile() {
  rmSync('fleet/dist', { recursive: true, force: true })
  run('typescript/bin/tsc', '-p', 'fleet/tsconfig.build.json', '--noCheck')
  if (hasFleet) await (await import('../fleet/dist/worker/bundle.js')).writeWorkflowBundle()
}

const TASKS = {
  build() {
    // In a clone, the fleet's peer is the folder around it.
    if (!existsSync('fleet/node_modules/reins')) symlinkSync('../..', 'fleet/node_modules/reins')
    return compile()
  },
  lint: () => run('oxlint/bin/oxlint', '--type-aware', '--deny-warnings', 'fleet'),
  typecheck: () => run('typescript/bin/tsc', '-p', 'fleet'),
}

const [task] = process.argv.slice(2)
// Compiling without checks needs none of the packages, so a fresh clone can make the tarball.
if (task === 'pack') await compile()
else if (hasFleet) await TASKS[task]()
else if (task !== 'build') console.error(`fleet/ is left out, because ${FLEET_MISSING}`)
