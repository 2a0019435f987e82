// The package in fleet/ has large dependencies of its own, which most work on reins doesn't need.
import { existsSync } from 'node:fs'

export const hasFleet = existsSync(new URL('../fleet/node_modules/@temporalio/worker', import.meta.url))
export const FLEET_MISSING = 'its packages are not installed. To install them: npm ci --prefix fleet --ignore-scripts'
