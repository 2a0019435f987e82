import { Context } from '@deepseek-ai/cordis'
import { core } from '../core.ts'
import { control } from '../plugins/control/index.ts'
import { type PermissionConfig, permissions } from '../plugins/permissions/index.ts'
import { snapshots } from '../plugins/snapshots/index.ts'
import { jsonlStore } from '../store/index.ts'
import { coding } from './coding.ts'

/** Enough to open sessions and change them, though not to run a turn. */
export async function bootStorage(home: string): Promise<Context> {
  const ctx = new Context()
  await ctx.plugin(core)
  await ctx.plugin(jsonlStore, { home })
  return ctx
}

/** The runtime with everything but its providers, whose settings may come from the session. */
export async function boot(home: string, permitted: PermissionConfig): Promise<Context> {
  const ctx = await bootStorage(home)
  await ctx.plugin(coding, { home })
  await ctx.plugin(permissions, { ...permitted, home })
  await ctx.plugin(control, { home })
  await ctx.plugin(snapshots, { home })
  return ctx
}
