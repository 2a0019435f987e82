import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { coding } from 'reins'
import { call, startAgent } from './runtime.ts'
import { scratch } from './system.ts'

/** An agent with the stock tools in a new folder. `use` has the model make one call, and returns its result. */
export async function withTools(files = {}) {
  const cwd = scratch(files)
  const queued: any[] = []
  const started = await startAgent(() => queued.shift() ?? {}, { plugins: [coding], cwd })
  return {
    ...started,
    cwd,
    path: (name) => join(cwd, name),
    read: (name) => readFileSync(join(cwd, name), 'utf8'),
    use: async (name, args) => {
      queued.push({ calls: [call(name, args)] })
      await started.ask()
      return started.results().at(-1)!
    },
  }
}
