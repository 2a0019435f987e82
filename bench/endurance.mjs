// Memory over one long turn in a 32K window, with one request in five failing. Usage: endurance.mjs [steps]
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { serveFlakyModel } from '../test/support/flaky-model.mjs'

const steps = Number(process.argv[2] ?? 2000)
const cli = fileURLToPath(new URL('../dist/cli.js', import.meta.url))
const home = mkdtempSync(join(tmpdir(), 'reins-bench-'))
const cwd = join(home, 'work')
let child

function onStep(step) {
  if ((step + 1) % (steps / 10) !== 0) return
  const kibibytes = Number(execFileSync('ps', ['-o', 'rss=', '-p', String(child.pid)]))
  console.log(`step ${step + 1}: ${Math.round(kibibytes / 1024)} MiB`)
}

const model = await serveFlakyModel({ steps, window: 32_768, onStep })
mkdirSync(cwd)
writeFileSync(join(cwd, 'data.txt'), model.data)
writeFileSync(join(home, 'config.yaml'), model.config)
child = spawn(process.execPath, [cli, 'run', ...model.flags, 'read'], {
  cwd,
  env: { ...process.env, REINS_HOME: home },
  stdio: 'ignore',
})
;[process.exitCode] = await once(child, 'exit')
model.close()
rmSync(home, { recursive: true })
console.log(model.seen)
