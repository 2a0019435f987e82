import type { Context } from '@deepseek-ai/cordis'
import { engineer } from '../plugins/engineer/index.ts'
import { files } from '../plugins/files/index.ts'
import { search } from '../plugins/search/index.ts'
import { secrets } from '../plugins/secrets/index.ts'
import { shell } from '../plugins/shell/index.ts'

/** What makes an agent a coding agent: the system prompt, and `read`, `write`, `edit`, `bash`, `grep` and `glob`. */
export const coding = {
  name: 'coding',
  async apply(ctx: Context): Promise<void> {
    for (const plugin of [engineer, files, search, shell, secrets]) await ctx.plugin(plugin)
  },
}
