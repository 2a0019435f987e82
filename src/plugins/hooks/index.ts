import type { Context } from '@deepseek-ai/cordis'

export const hooks = { name: 'hooks', apply(_ctx: Context): void {} }
