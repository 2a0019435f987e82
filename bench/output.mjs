// Measures how much memory a command's output costs the built command. Linux only. It exits 1 past the target.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { serveScriptedModel } from '../dist/testing.js'

const TARGET_MIB = 50
const CLI = fileURLToPath(new URL('../dist/cli.js', import.meta.url))

/** The process's peak memory, read while it waits for the model's last reply. */
async function peakMiB(bytes) {
  const folder = mkdtempSync(join(tmpdir(), 'reins-bench-'))
  const command = `yes 'a line of output' | head -c ${bytes}`
  let peak
  const server = await serveScriptedModel(({ messages }, index) => {
    if (index === 0) return { calls: [{ name: 'bash', arguments: { command } }] }
    if (!messages.at(-1).content.includes(`${bytes} bytes in all`) && bytes > 1e6)
      throw new Error(messages.at(-1).content)
    peak = Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))[1]) / 1024
    return { text: 'Done.' }
  })
  const args = [CLI, 'run', '-m', 'compatible/m', '--base-url', server.baseUrl, '--allow', 'bash', 'go']
  const child = spawn(process.execPath, args, {
    cwd: folder,
    env: { PATH: process.env.PATH, REINS_HOME: join(folder, 'home') },
    stdio: 'ignore',
  })
  const [code] = await once(child, 'close')
  await server.close()
  rmSync(folder, { recursive: true })
  if (code !== 0) throw new Error(`reins exited with ${code}`)
  return peak
}

const [quiet, flood] = [await peakMiB(100), await peakMiB(1e9)]
console.log(
  `1 GB of output: ${flood.toFixed(0)} MiB at the peak, against ${quiet.toFixed(0)} MiB (target: under ${TARGET_MIB} MiB more)`,
)
if (!(flood - quiet < TARGET_MIB)) process.exitCode = 1
