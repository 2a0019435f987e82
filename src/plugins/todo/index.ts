import type { Context } from '@deepseek-ai/cordis'
import { defineTool } from '../../tools/tool.ts'

export interface TodoItem {
  readonly text: string
  readonly status: 'pending' | 'in_progress' | 'completed'
}

declare module '../../session/events.ts' {
  interface SessionEvents {
    /** The whole list, as it now is. */
    'todo/list': { readonly items: readonly TodoItem[] }
  }
}

const ITEM = {
  type: 'object',
  properties: {
    text: { type: 'string', minLength: 1, maxLength: 500 },
    status: { type: 'string', enum: ['pending', 'in_progress', 'completed'] },
  },
  required: ['text', 'status'],
} as const

const todoTool = defineTool({
  name: 'todo',
  description: 'Keep a to-do list, which the user sees, for work of many steps. Each call replaces the whole list.',
  parameters: {
    type: 'object',
    properties: { items: { type: 'array', items: ITEM, maxItems: 100 } },
    required: ['items'],
  },
  isReadOnly: () => true,
  execute({ items }, { agent }) {
    agent.session.append('todo/list', { items: items.map(({ text, status }) => ({ text, status })) })
    return `${items.filter(({ status }) => status === 'completed').length} of ${items.length} done.`
  },
})

export const todo = {
  name: 'todo',
  inject: ['tools'],
  apply(ctx: Context): void {
    ctx.tools.register(todoTool)
  },
}
