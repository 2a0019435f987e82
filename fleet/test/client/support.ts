import { execFileSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { onTestFinished } from 'vitest'
import { scratch, serve } from '../../../test/support/system.ts'
import { connectFleet } from '../../src/index.ts'
import type { FleetSettings } from '../../src/settings/settings.ts'
import { startWorker } from '../../src/worker/worker.ts'

export function commitAll(folder: string) {
  const commit = 'git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m start'
  execFileSync('sh', ['-c', `git init -q && git add -A && ${commit}`], { cwd: folder })
  return folder
}

/** Runs the last line of a prompt as a command, or after `delegate` gives it to a subagent. It never ends `hang`. */
function runsPrompts({ messages }) {
  const { role, content } = messages.at(-1)
  if (role !== 'user') return { text: 'It ran.' }
  const command = content.split('\n').at(-1)
  if (command === 'hang') return { text: 'Thinking it over', finish: 'never' }
  if (command.startsWith('delegate '))
    return { calls: [{ name: 'agent', arguments: { prompt: command.slice('delegate '.length) } }] }
  return { calls: [{ name: 'bash', arguments: { command } }] }
}

/** A worker's home, whose model runs prompts. */
export async function workerHome() {
  const { baseUrl } = await serve(runsPrompts)
  const home = scratch()
  const models = { default: 'compatible/test', providers: { compatible: { baseUrl } } }
  writeFileSync(join(home, 'config.yaml'), JSON.stringify({ models, environment: false, 'follow-through': false }))
  return home
}

export async function workerFor(settings: FleetSettings, options) {
  const worker = await startWorker(settings, { graceSeconds: 0, idleSeconds: 600, ...options })
  onTestFinished(() => worker.stop())
  return worker
}

/** A manager with a home of its own, as on a laptop. */
export async function managerFor(settings: FleetSettings, options = {}) {
  const manager = await connectFleet(settings, { home: scratch(), patienceMs: 60_000, ...options })
  onTestFinished(async () => void (await manager.close()))
  return manager
}
