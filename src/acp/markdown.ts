import type { ToolCallContent } from '@agentclientprotocol/sdk'

/** Editors render text as Markdown. In a fence that it can't close, it stays as it is. */
export function fenced(text: string, language = ''): string {
  const longest = (text.match(/`{3,}/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2)
  const fence = '`'.repeat(longest + 1)
  return `${fence}${language}\n${text.trimEnd()}\n${fence}`
}

export const prose = (text: string): ToolCallContent => ({ type: 'content', content: { type: 'text', text } })
