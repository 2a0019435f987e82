import type { Context } from '@deepseek-ai/cordis'

export const mcp = { name: 'mcp', apply(_ctx: Context): void {} }
