import type { Context } from '../../core/index.ts'
import { worktreeAround } from '../../util/worktree-paths.ts'

export const WORKTREES_SCHEMA = {
  setup: { type: 'string', minLength: 1 },
  timeoutSeconds: { type: 'integer', minimum: 1, maximum: 86_400 },
}

/** `/worktree`, for the sessions that work in one. The row's settings are read when a worktree is made. */
export const worktrees = {
  name: 'worktrees',
  inject: ['commands'],
  apply(ctx: Context, { cwd, home }: { readonly cwd: string; readonly home: string }): void {
    const place = worktreeAround(cwd, home)
    if (!place) return
    ctx.commands.register({
      name: 'worktree',
      namespace: 'reins',
      description: "bring this worktree's changes to the main checkout, or show them",
      hint: '[merge|diff|resolve]',
      run: async (action, agent) => (await import('./command.ts')).runWorktreeCommand(place.folder, action, agent),
    })
  },
}
