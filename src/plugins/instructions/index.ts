import type { Context } from '@deepseek-ai/cordis'

export const instructions = { name: 'instructions', apply(_ctx: Context): void {} }
