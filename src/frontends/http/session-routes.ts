// The routes that list, start, delete and read stored sessions. They call the manager and its store.
import { stepDetailOf, trajectoryOf } from '../../host/trajectory/index.ts'
import type { Backend } from './backend.ts'
import { listSessions } from './listing.ts'
import { NewsReader } from './news.ts'
import { type App, gives, takes } from './openapi.ts'
import * as schema from './schemas.ts'
import { choiceFor } from './workspace.ts'

export function addSessionRoutes(app: App, backend: Backend): void {
  const { manager, choice } = backend
  const { store } = manager
  const news = new NewsReader(backend)

  app.openapi(
    {
      method: 'get',
      path: '/api/sessions',
      operationId: 'listSessions',
      summary: 'List or search sessions, the newest first',
      request: { query: schema.SearchQuery },
      responses: gives(schema.SessionList),
    },
    async (c) => {
      const { q = '', newsSince } = c.req.valid('query')
      const sessions = await listSessions(manager, q.trim(), c.req.raw.signal)
      return c.json({ sessions: newsSince === undefined ? sessions : await news.addTo(sessions, newsSince) }, 200)
    },
  )

  app.openapi(
    {
      method: 'post',
      path: '/api/sessions',
      operationId: 'createSession',
      summary: 'Start a session',
      parameters: [],
      request: { body: takes(schema.NewSession) },
      responses: gives(schema.Id),
    },
    async (c) => {
      const { cwd, model, worktree } = c.req.valid('json')
      const client = await manager.create({ cwd: backend.resolveCwd(cwd), choice: choiceFor(choice, model), worktree })
      await client.close()
      return c.json({ id: client.id }, 200)
    },
  )

  app.openapi(
    {
      method: 'delete',
      path: '/api/sessions/{id}',
      operationId: 'deleteSession',
      summary: 'Stop a session, and delete it with its subagents',
      request: { params: schema.SessionPath },
      responses: gives(schema.Nothing),
    },
    async (c) => {
      await manager.delete(c.req.valid('param').id)
      return c.json({}, 200)
    },
  )

  app.openapi(
    {
      method: 'get',
      path: '/api/sessions/{id}/log',
      operationId: 'readLog',
      summary: 'The end of the log, and what still matters from before it',
      request: { params: schema.SessionPath, query: schema.StepsQuery },
      responses: gives(schema.LogPage),
    },
    async (c) => {
      const { id } = c.req.valid('param')
      const page = await store.page(id, c.req.valid('query').steps)
      return c.json({ ...page, title: (await store.info(id))?.title ?? '' }, 200)
    },
  )

  app.openapi(
    {
      method: 'get',
      path: '/api/sessions/{id}/changes',
      operationId: 'readChanges',
      summary: 'A patch of what a turn changed or, without a turn, the whole session',
      request: { params: schema.SessionPath, query: schema.TurnQuery },
      responses: gives(schema.Patch),
    },
    async (c) => c.json({ patch: await manager.changes(c.req.valid('param').id, c.req.valid('query').turn) }, 200),
  )

  app.openapi(
    {
      method: 'get',
      path: '/api/sessions/{id}/trajectory',
      operationId: 'readTrajectory',
      summary: 'When each turn, request and tool ran, and what it cost',
      request: { params: schema.SessionPath },
      responses: gives(schema.anyObject('What the trajectory view draws. Its shape may change between releases.')),
    },
    async (c) => c.json(await trajectoryOf(store, c.req.valid('param').id), 200),
  )

  app.openapi(
    {
      method: 'get',
      path: '/api/sessions/{id}/steps/{position}',
      operationId: 'readStep',
      summary: 'The exact request of a step, and what changed since the step before',
      request: { params: schema.StepPath },
      responses: gives(schema.anyObject('What the step panel draws. Its shape may change between releases.')),
    },
    async (c) => {
      const { id, position } = c.req.valid('param')
      return c.json(await stepDetailOf(store, id, position), 200)
    },
  )
}
