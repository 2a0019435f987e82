import type { Context } from '@deepseek-ai/cordis'
import { defineTool } from '../../tools/tool.ts'

const webFetch = defineTool({
  name: 'web_fetch',
  description: 'Get a web page as Markdown, or a text file by its URL. Long ones come in pages.',
  parameters: {
    type: 'object',
    properties: {
      url: { type: 'string', pattern: '^https?://' },
      offset: { type: 'integer', minimum: 0, description: 'First character to show' },
    },
    required: ['url'],
  },
  isConcurrencySafe: () => true,
  isReadOnly: () => true,
  access: ({ url }) => [{ kind: 'fetch', url }],
  execute: async ({ url, offset = 0 }, exec) => (await import('./page.ts')).fetchPage(new URL(url), offset, exec),
})

export const web = {
  name: 'web',
  inject: ['tools'],
  apply(ctx: Context): void {
    ctx.tools.register(webFetch)
  },
}
