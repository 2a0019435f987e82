#!/usr/bin/env node
// reins is an optional peer, because npm would fetch any other kind by name, and the registry's `reins` is not ours.
import { createRequire } from 'node:module'

const require = createRequire(import.meta.url)
const wanted = require('../package.json').peerDependencies.reins

function hasReins() {
  try {
    return require('reins/package.json').version === wanted
  } catch {
    return false
  }
}

if (hasReins()) await import('../dist/cli/main.js')
else {
  console.error(`reins-fleet needs reins ${wanted} beside it. Install both tarballs in one command:`)
  console.error(`  npm install --global ./reins-${wanted}.tgz ./reins-fleet-${require('../package.json').version}.tgz`)
  process.exitCode = 2
}
