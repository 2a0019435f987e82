import type { Context } from '@deepseek-ai/cordis'
import { engineer } from '../plugins/engineer/index.ts'
import { files } from '../plugins/files/index.ts'
import { repeats } from '../plugins/repeats/index.ts'
import { search } from '../plugins/search/index.ts'
import { secrets } from '../plugins/secrets/index.ts'
import { shell } from '../plugins/shell/index.ts'

/** What makes an agent a coding agent: the system prompt, the stock tools, and the guards around them. */
export const coding = {
  name: 'coding',
  async apply(ctx: Context): Promise<void> {
    for (const plugin of [engineer, files, search, shell, secrets, repeats]) await ctx.plugin(plugin)
  },
}
