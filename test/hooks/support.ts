import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { permissions, coding, compaction } from 'reins'
import { hooks } from '../../src/plugins/hooks/index.ts'
import { startAgent } from '../support/runtime.ts'
import { parseLines, scratch } from '../support/system.ts'

export const run = (command, more = {}) => ({ type: 'command', command, ...more })
export const on = (matcher, ...list) => ({ matcher, hooks: list.map((hook) => (hook.type ? hook : run(hook))) })
export const always = (...list) => [on('', ...list)]
export const print = (json) => `echo '${JSON.stringify(json)}'`
export const specific = (fields) => print({ hookSpecificOutput: fields })

/** A hook that keeps its input, for `recorded`. */
export const RECORD = 'cat >> "$CLAUDE_PROJECT_DIR/seen.jsonl"'

export function recorded(cwd) {
  const path = join(cwd, 'seen.jsonl')
  return existsSync(path) ? parseLines(readFileSync(path, 'utf8')) : []
}

/** An agent in memory with the stock tools, permissions and these hooks. Past its replies, the model says "done". */
export async function withHooks(settings, replies: any[] = [], { files = {}, permitted = {} as any } = {}) {
  const [cwd, home] = [scratch(files), scratch()]
  let fiber
  const stock = async (ctx) => {
    await ctx.plugin(coding, { home })
    await ctx.plugin(compaction)
    await ctx.plugin(permissions, { mode: 'full', ...permitted, home })
    fiber = await ctx.plugin(hooks, { ...settings, home, cwd })
  }
  const started = await startAgent(() => replies.shift() ?? { text: 'done' }, { plugins: [stock], cwd })
  return {
    ...started,
    cwd,
    fiber,
    has: (name) => existsSync(join(cwd, name)),
    read: (name) => readFileSync(join(cwd, name), 'utf8'),
    notices: () => started.logged('plugin/notice').map(({ text }) => text),
    sent: (index = -1) => JSON.stringify(started.requests.at(index)!.messages),
  }
}
