import { once } from 'node:events'
import { createServer, type Server } from 'node:http'
import { getRequestListener } from '@hono/node-server'
import { OpenAPIHono, type z } from '@hono/zod-openapi'
import { HTTPException } from 'hono/http-exception'
import { messageOf, ReinsError } from '../../util/errors.ts'
import { assertOwnOrigin, assertToken } from './access.ts'
import { Backend } from './backend.ts'
import { jsonBody } from './body.ts'
import type { ServeOptions } from './index.ts'
import type { App } from './openapi.ts'
import { pageFile } from './page.ts'
import { problemOf, statusOf } from './problems.ts'
import { addControlRoutes } from './control-routes.ts'
import { addHistoryRoutes } from './history-routes.ts'
import { addInputRoutes } from './input-routes.ts'
import { addServerRoutes } from './server-routes.ts'
import { addSessionRoutes } from './session-routes.ts'
import { addWatchRoutes } from './watch-routes.ts'

const DEFAULT_PORT = 7346
/** Room for every connection of a client that opens hundreds at once. */
const BACKLOG = 2048
const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cross-origin-resource-policy': 'same-origin',
  'cache-control': 'no-store',
}

/** Names the first field that a schema refused, such as `body/as`. */
function usageError(target: string, { issues: [issue] }: z.ZodError): ReinsError {
  const place = [...(target === 'json' ? ['body'] : []), ...(issue?.path ?? [])].join('/')
  return new ReinsError('USAGE', `${place}: ${issue?.message ?? 'is not valid'}`)
}

function createApp(backend: Backend, token: string): App {
  const app: App = new OpenAPIHono({
    defaultHook(result) {
      if (!result.success) throw usageError(result.target, result.error)
    },
  })
  app.use((c, next) => {
    for (const [name, value] of Object.entries(HEADERS)) c.env.outgoing.setHeader(name, value)
    assertOwnOrigin(c.env.incoming)
    return next()
  })
  app.use('/api/*', (c, next) => {
    assertToken(c.env.incoming, token)
    // Hono would answer it with a GET's handler, and a stream would never end.
    if (c.req.method === 'HEAD') throw new ReinsError('NO_SUCH_ROUTE', 'the API takes no HEAD')
    return next()
  })
  app.on(['POST', 'PUT', 'PATCH'], '/api/*', jsonBody)
  for (const addRoutes of [
    addServerRoutes,
    addSessionRoutes,
    addWatchRoutes,
    addInputRoutes,
    addControlRoutes,
    addHistoryRoutes,
  ])
    addRoutes(app, backend)
  app.all('*', async (c) => {
    const file = c.req.method === 'GET' || c.req.method === 'HEAD' ? await pageFile(c.req.path) : undefined
    if (!file) throw new ReinsError('NO_SUCH_ROUTE', `there is no ${c.req.method} ${c.req.path}`)
    return c.body(file.bytes, 200, { 'content-type': file.type })
  })
  app.onError((thrown, c) => {
    // Only the validators throw these, for a body that they can't parse.
    const error = thrown instanceof HTTPException ? new ReinsError('USAGE', 'the body is not JSON') : thrown
    const status = statusOf(error)
    return c.json(problemOf(error), status, status === 401 ? { 'www-authenticate': 'Bearer' } : {})
  })
  return app
}

/**
 * Serves the HTTP API and the browser app on loopback.
 *
 * @example
 * const manager = createSessionManager({ idleMs: 60_000 })
 * const server = await serve({ manager, token: tokenIn(manager.home) })
 */
export async function serve({
  manager,
  token,
  choice = {},
  port,
  resolveCwd,
}: ServeOptions & { readonly token: string }): Promise<Server> {
  const app = createApp(new Backend(manager, choice, resolveCwd), token)
  // Plugins share this process, and count on the real Request and Response.
  const listener = getRequestListener(app.fetch, { overrideGlobalObjects: false })
  const server = createServer((request, response) => void listener(request, response))
  const listen = (on: number): Promise<unknown> => once(server.listen(on, '127.0.0.1', BACKLOG), 'listening')
  await listen(port ?? DEFAULT_PORT).catch((error: unknown) => {
    if (port === undefined) return listen(0)
    throw new ReinsError('USAGE', `cannot listen on port ${port} (${messageOf(error)})`)
  })
  return server
}
