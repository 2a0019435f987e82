import {
  agent,
  type AgentApp,
  type AgentRequestContext,
  type ClientCapabilities,
  type InitializeResponse,
  PROTOCOL_VERSION,
} from '@agentclientprotocol/sdk'
import { ReinsError } from '../../util/errors.ts'
import type { Awaitable } from '../../util/values.ts'
import { version } from '../../util/version.ts'
import { authMethodsFor, KEY_METHOD } from './auth.ts'
import { toRequestError } from './errors.ts'
import { pageOfSessions } from './listing.ts'
import type { Sessions } from './sessions.ts'

const OFFER: InitializeResponse = {
  protocolVersion: PROTOCOL_VERSION,
  agentInfo: { name: 'reins', version },
  agentCapabilities: {
    loadSession: true,
    promptCapabilities: { image: true, embeddedContext: true },
    mcpCapabilities: { http: true, sse: true },
    sessionCapabilities: { list: {}, resume: {}, close: {}, delete: {} },
  },
}

function answering<Params, Result>(
  handle: (params: Params, request: AgentRequestContext<Params>) => Awaitable<Result>,
): (request: AgentRequestContext<Params>) => Promise<Result> {
  return async (request) => {
    try {
      return await handle(request.params, request)
    } catch (error) {
      throw toRequestError(error)
    }
  }
}

/** The methods of the protocol. */
export function editorAgent(sessions: Sessions): AgentApp {
  let capabilities: ClientCapabilities = {}
  return agent({ name: 'reins' })
    .onRequest('initialize', ({ params }) => {
      capabilities = params.clientCapabilities ?? {}
      return { ...OFFER, authMethods: authMethodsFor(capabilities) }
    })
    .onRequest(
      'authenticate',
      answering(async ({ methodId }) => {
        if (methodId !== KEY_METHOD)
          throw new ReinsError('USAGE', `the only method to authenticate with is "${KEY_METHOD}"`)
        await sessions.checkKey()
      }),
    )
    .onRequest(
      'session/new',
      answering(async (params, { client }) => {
        const session = await sessions.open({ client, capabilities }, params)
        return { sessionId: session.id, ...session.begin() }
      }),
    )
    .onRequest(
      'session/load',
      answering(async (params, { client }) =>
        (await sessions.open({ client, capabilities }, params)).begin({ replay: true }),
      ),
    )
    .onRequest(
      'session/resume',
      answering(async (params, { client }) => (await sessions.open({ client, capabilities }, params)).begin()),
    )
    .onRequest(
      'session/list',
      answering((params) => pageOfSessions(sessions.manager, params)),
    )
    .onRequest(
      'session/close',
      answering(({ sessionId }) => sessions.close(sessionId)),
    )
    .onRequest(
      'session/delete',
      answering(({ sessionId }) => sessions.delete(sessionId)),
    )
    .onRequest(
      'session/set_mode',
      answering(async ({ sessionId, modeId }) => {
        await sessions.get(sessionId).configure('mode', modeId)
      }),
    )
    .onRequest(
      'session/set_config_option',
      answering(async ({ sessionId, configId, value }) => ({
        configOptions: await sessions.get(sessionId).configure(configId, String(value)),
      })),
    )
    .onRequest(
      'session/prompt',
      answering(async ({ sessionId, prompt }, { signal }) => ({
        stopReason: await sessions.get(sessionId).prompt(prompt, signal),
      })),
    )
    .onNotification('session/cancel', ({ params }) => sessions.find(params.sessionId)?.cancel())
}
