import { Context } from '@deepseek-ai/cordis'
import { core } from '../core.ts'
import { control } from '../plugins/control/index.ts'
import { type PermissionConfig, permissions } from '../plugins/permissions/index.ts'
import { snapshots } from '../plugins/snapshots/index.ts'
import { jsonlStore } from '../store/index.ts'
import { compaction } from '../plugins/compaction/index.ts'
import { cost } from '../plugins/cost/index.ts'
import { cutOff } from '../plugins/cut-off/index.ts'
import { retry } from '../plugins/retry/index.ts'
import { models } from '../providers/models.ts'
import { readConfig } from './config/index.ts'
import { coding } from './coding.ts'

/** Enough to open sessions and change them, though not to run a turn. */
export async function bootStorage(home: string): Promise<Context> {
  const ctx = new Context()
  await ctx.plugin(core)
  await ctx.plugin(jsonlStore, { home })
  return ctx
}

export async function boot(home: string, permitted: PermissionConfig): Promise<Context> {
  const config = await readConfig(home)
  const ctx = await bootStorage(home)
  await ctx.plugin(models, { ...config.models, home })
  await ctx.plugin(cost)
  await ctx.plugin(cutOff)
  if (config.compaction !== false) await ctx.plugin(compaction, config.compaction)
  if (config.retry !== false) await ctx.plugin(retry, config.retry)
  await ctx.plugin(coding, { home })
  await ctx.plugin(permissions, { ...permitted, home })
  await ctx.plugin(control, { home })
  await ctx.plugin(snapshots, { home })
  return ctx
}
