import type { Context } from '../../core/index.ts'

/** `/init`: has the agent draft an AGENTS.md from the repository, or improve the one that is there. */
export const init = {
  name: 'init',
  inject: ['commands'],
  apply(ctx: Context): void {
    ctx.commands.register({
      name: 'init',
      namespace: 'reins',
      description: 'draft an AGENTS.md from the repository, or improve it',
      hint: '[what to include]',
      run: async (wishes, agent) => (await import('./draft.ts')).startDraft(agent, wishes),
    })
  },
}
