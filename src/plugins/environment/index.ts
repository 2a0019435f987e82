import type { Context } from '@deepseek-ai/cordis'

export const environment = { name: 'environment', apply(_ctx: Context): void {} }
