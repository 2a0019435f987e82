// Black-box benchmark of coding-agent harnesses. See docs/benchmarks.md.
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { cpus, homedir, loadavg } from 'node:os'
import { join, resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { openArena } from './arena.mjs'
import { isolate } from './isolate.mjs'
import { countPackages, diskBytes } from './measure.mjs'
import { peers } from './peers.mjs'
import { table } from './table.mjs'
import { verdicts } from './targets.mjs'
import { DEFAULT, workload } from './workloads.mjs'

const die = (message) => {
  console.error(`race: ${message}`)
  process.exit(2)
}
const installOf = (name) => resolve(process.env.PEERS ?? join(homedir(), '.cache/reins-peers'), name)
const isThere = (name) => !peers[name].package || existsSync(installOf(name))
const { values: options } = parseArgs({
  options: {
    peers: { type: 'string', default: Object.keys(peers).filter(isThere).join() },
    work: { type: 'string', default: DEFAULT.join() },
    runs: { type: 'string', default: '3' },
    timeout: { type: 'string', default: '900' },
    json: { type: 'string' },
    keep: { type: 'boolean', default: false },
  },
})
const [names, workloads] = [options.peers.split(','), options.work.split(',')]
const [runs, timeout] = [Number(options.runs), Number(options.timeout)]
if (!(runs >= 1 && timeout > 0)) die('--runs and --timeout must be positive numbers')
for (const name of workloads) if (!workload(name)) die(`unknown workload ${name}`)
for (const name of names) {
  if (!peers[name]) die(`unknown peer ${name}`)
  if (!isThere(name)) die(`${installOf(name)} is missing; run bench/race/install.sh ${name}`)
}

await isolate(die)

const results = { node: process.version, cpu: cpus()[0]?.model, cores: cpus().length, samples: [], failures: [] }
const noter = (peer) => (label, value) => results.samples.push({ peer, label, value, load: loadavg()[0] })

for (const name of names) {
  const note = noter(name)
  if (!peers[name].package) {
    note('G version', '–')
    continue
  }
  const modules = join(installOf(name), 'node_modules')
  note('G version', JSON.parse(readFileSync(join(modules, peers[name].package, 'package.json'), 'utf8')).version)
  note('G install MiB', diskBytes(modules) / 2 ** 20)
  note('G packages', countPackages(modules))
}

// Peers take turns, so that background load falls on all of them alike.
for (let round = 1; round <= runs; round++) {
  for (const work of workloads) {
    for (const name of names) {
      const started = performance.now()
      const arena = await openArena(peers[name], { install: installOf(name), timeout, keep: options.keep })
      let outcome = 'ok'
      try {
        await workload(work)(arena, noter(name))
      } catch (error) {
        outcome = 'FAILED'
        results.failures.push({ peer: name, workload: work, error: error.message, ...error.detail })
      } finally {
        arena.close()
      }
      console.error(
        `[${round}/${runs}] ${name} ${work}: ${outcome} (${((performance.now() - started) / 1000).toFixed(1)} s)`,
      )
      if (options.json) writeFileSync(options.json, JSON.stringify(results))
    }
  }
}
console.log(`${table(results)}\n\n${verdicts(results.samples)}`)
process.exitCode = results.failures.length ? 1 : 0
