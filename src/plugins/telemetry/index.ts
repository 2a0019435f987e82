import type { Context } from '@deepseek-ai/cordis'

export const telemetry = { name: 'telemetry', apply(_ctx: Context): void {} }
