// The public API. Whatever is named here is kept for good.
export { Context } from '@deepseek-ai/cordis'

export { core } from './core.ts'
export { coding } from './app/coding.ts'
export { compatible } from './providers/compatible.ts'
export { deepseek } from './providers/deepseek.ts'
export { permissions } from './plugins/permissions/index.ts'
export { jsonlStore } from './store/index.ts'

export { userMessage } from './llm/message.ts'
export { Reply } from './llm/reply.ts'
export { defineTool } from './tools/tool.ts'

export type { Agent, AgentHandle, AgentParts } from './agent/agent.ts'
export type { Approval } from './approval/service.ts'
export type { Chunk } from './llm/chunk.ts'
export type { Block, Message } from './llm/message.ts'
export type { CallConfig, LlmAdapter, ModelRequest } from './llm/request.ts'
export type { CancelCause, SessionEvent, SessionEvents, TurnEndReason } from './session/events.ts'
export type { Session } from './session/session.ts'
export type { Tool, ToolExecution, ToolResult } from './tools/tool.ts'
