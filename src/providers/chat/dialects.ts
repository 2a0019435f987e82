import type { ChatDialect } from './encode.ts'

export const deepseekDialect: ChatDialect = {
  format: 'deepseek-chat/1',
  // With tools in the request, an earlier assistant message without `reasoning_content` gets a 400.
  alwaysReturnsReasoning: true,
  effortFields: (effort) =>
    effort === 'none'
      ? { thinking: { type: 'disabled' } }
      : { thinking: { type: 'enabled' }, reasoning_effort: effort },
}

export const compatibleDialect: ChatDialect = {
  format: 'chat/1',
  alwaysReturnsReasoning: false,
  effortFields: (effort) => ({ reasoning_effort: effort }),
}

export function withImages(dialect: ChatDialect): ChatDialect {
  return { ...dialect, format: `${dialect.format}+images`, takesImages: true }
}

/** Every format that a log may name, including those that no provider sends any more. */
export const DIALECTS = [deepseekDialect, compatibleDialect].flatMap((dialect) => [dialect, withImages(dialect)])
