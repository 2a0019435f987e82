import { onTestFinished } from 'vitest'
import { serveRoutes } from '../../../src/testing/routes.ts'
import { checkMessages } from './anthropic-rules.ts'
import { messagesError, streamMessage } from './anthropic-stream.ts'
import { checkChat, streamChat } from './chat.ts'
import { demandWellFormed, Objection } from './checks.ts'
import { checkResponses } from './responses-rules.ts'
import { streamResponse } from './responses-stream.ts'

export { REDACTED } from './anthropic-stream.ts'

/**
 * One script behind all three wires, until the test ends. It refuses what the model's real service would, and lists
 * why in `objections`. `dropped` has, for each Messages request, how many blocks of thinking lost their prefix.
 */
export async function serveWires(script, { wordDelayMs = 0 } = {}) {
  const objections: string[] = []
  const dropped: number[] = []
  const objecting = (check) => (body, headers) => {
    try {
      demandWellFormed(body)
      check(body, headers)
      return undefined
    } catch (error) {
      objections.push(error instanceof Objection ? error.message : String(error))
      return objections.at(-1)
    }
  }
  const countDropped = (body, headers) => dropped.push(checkMessages(body, headers).droppedThinking)
  const routes = {
    '/v1/chat/completions': { objectionTo: objecting(checkChat), stream: streamChat },
    '/v1/messages': { objectionTo: objecting(countDropped), stream: streamMessage, errorBody: messagesError },
    '/v1/responses': { objectionTo: objecting(checkResponses), stream: streamResponse },
  }
  const server = await serveRoutes<any>(routes, script, wordDelayMs)
  onTestFinished(server.close)
  return { ...server, objections, dropped }
}
