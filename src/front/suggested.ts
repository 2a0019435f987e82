/** By provider, a model to offer to a person who has named none. */
export const SUGGESTED: Record<string, string> = {
  deepseek: 'deepseek-flash',
  anthropic: 'claude-sonnet-5-5',
  openai: 'gpt-5.5',
  gemini: 'gemini-3.1-pro-preview',
  openrouter: 'anthropic/claude-sonnet-5.5',
}
