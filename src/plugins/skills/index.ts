import type { Context } from '@deepseek-ai/cordis'

export const skills = { name: 'skills', apply(_ctx: Context): void {} }
