import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { coding, permissions } from 'reins'
import { call, startAgent } from './runtime.ts'
import { scratch } from './system.ts'

/**
 * An agent with the stock tools in a new folder, under permissions if `permitted` is given. `use` has the model make
 * one call and returns its result; `useAll` makes several in one step.
 */
export async function withTools(files = {}, permitted?, { cwd = scratch(files), home = scratch() } = {}) {
  const queued: any[] = []
  const stock = async (ctx) => {
    await ctx.plugin(coding, { home })
    if (permitted) await ctx.plugin(permissions, { ...permitted, home })
  }
  const started = await startAgent(() => queued.shift() ?? {}, { plugins: [stock], cwd })
  const useAll = async (...calls) => {
    queued.push({ calls })
    await started.ask()
    return started.results().slice(-calls.length)
  }
  const use = async (name, args) => (await useAll(call(name, args)))[0]
  return {
    ...started,
    cwd,
    home,
    queued,
    use,
    useAll,
    path: (name) => join(cwd, name),
    read: (name) => readFileSync(join(cwd, name), 'utf8'),
    bash: (command, more = {}) => use('bash', { command, ...more }),
    /** Reads the file first, as a model must. */
    change: async (name, args, readArgs = {}) =>
      (await useAll(call('read', { file_path: args.file_path, ...readArgs }), call(name, args)))[1],
  }
}
