import { existsSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { defineConfig } from 'vitest/config'
import { FLEET_MISSING, hasFleet } from './scripts/fleet-package.mjs'

if (!hasFleet && process.env.CI) throw new Error(`the fleet can't be tested, because ${FLEET_MISSING}`)
if (!hasFleet) console.warn(`The fleet's tests are skipped, because ${FLEET_MISSING}`)

const globalSetup = ['fleet/test/support/global-setup.ts'].filter((file) => existsSync(file))
// A test of the fleet starts several workers, and may wait for Temporal to hand a task out again.
const fleet = { name: 'fleet', include: ['fleet/test/**/*.test.ts'], globalSetup, testTimeout: 180_000 }
const reins = { name: 'reins', include: ['test/**/*.test.ts'] }

export default defineConfig({
  test: {
    // As a project of its own, the fleet starts its servers only if one of its tests is to run.
    projects: (hasFleet ? [reins, fleet] : [reins]).map((test) => ({ extends: true, test })),
    // Most tests wait for other processes, so the cores have room for one more than their number.
    maxWorkers: availableParallelism() + 1,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // Tests import the built package, which Node should load as it would for a user.
    server: { deps: { external: [/\/dist\//] } },
  },
})
