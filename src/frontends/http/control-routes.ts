// The routes that run commands, and that fork a session or change its settings or title. Each is one call on a client.
import type { SlashCommandResult, SessionClient } from '../../protocol/client.ts'
import type { Backend } from './backend.ts'
import { type App, gives, givesJsonOrStream, givesStream, takes } from './openapi.ts'
import * as schema from './schemas.ts'
import { streamResult } from './streaming.ts'

export function addControlRoutes(app: App, backend: Backend): void {
  app.openapi(
    {
      method: 'get',
      path: '/api/sessions/{id}/commands',
      operationId: 'listCommands',
      summary: 'The slash commands of a session',
      request: { params: schema.SessionPath },
      responses: gives(schema.Commands),
    },
    async (c) =>
      c.json({ commands: await backend.withClient(c.req.valid('param').id, (client) => client.commands()) }, 200),
  )

  app.openapi(
    {
      method: 'post',
      path: '/api/sessions/{id}/commands',
      operationId: 'runCommand',
      summary: 'Run a slash command',
      request: { params: schema.SessionPath, body: takes(schema.CommandLine) },
      responses: givesJsonOrStream(
        schema.CommandOutput,
        'With `Accept: text/event-stream`, it comes as one event, `result` or `problem`',
      ),
    },
    async (c) => {
      const [{ id }, { line, images }] = [c.req.valid('param'), c.req.valid('json')]
      const run = (client: SessionClient): Promise<SlashCommandResult> =>
        client.runCommand(line, { images: images?.map((data) => ({ data })) })
      return c.env.incoming.headers.accept === 'text/event-stream'
        ? backend.withStream(id, c.env.outgoing, (client, stream) => streamResult(stream, run(client)))
        : c.json(await backend.withClient(id, run), 200)
    },
  )

  app.openapi(
    {
      method: 'post',
      path: '/api/sessions/{id}/shell',
      operationId: 'runShell',
      summary: "Run the person's own shell command, outside the sandbox; the model sees it with the next prompt",
      request: { params: schema.SessionPath, body: takes(schema.Script) },
      responses: givesStream('One event, `result` or `problem`'),
    },
    (c) =>
      backend.withStream(c.req.valid('param').id, c.env.outgoing, (client, stream) =>
        streamResult(stream, client.runShell(c.req.valid('json').script)),
      ),
  )

  app.openapi(
    {
      method: 'patch',
      path: '/api/sessions/{id}/settings',
      operationId: 'configureSession',
      summary: 'Change the model, its effort or the mode',
      request: { params: schema.SessionPath, body: takes(schema.Settings) },
      responses: gives(schema.Nothing),
    },
    async (c) => {
      await backend.withClient(c.req.valid('param').id, (client) => client.configure(c.req.valid('json')))
      return c.json({}, 200)
    },
  )

  app.openapi(
    {
      method: 'patch',
      path: '/api/sessions/{id}',
      operationId: 'renameSession',
      summary: 'Rename a session; a blank title brings back the first prompt',
      request: { params: schema.SessionPath, body: takes(schema.NewTitle) },
      responses: gives(schema.Title),
    },
    async (c) => {
      const { title } = c.req.valid('json')
      return c.json(await backend.withClient(c.req.valid('param').id, (client) => client.rename(title)), 200)
    },
  )

  app.openapi(
    {
      method: 'post',
      path: '/api/sessions/{id}/fork',
      operationId: 'forkSession',
      summary: 'Copy a session, up to the end of a turn or whole',
      request: { params: schema.SessionPath, body: takes(schema.Fork) },
      responses: gives(schema.Id),
    },
    async (c) => {
      const { turn, key } = c.req.valid('json')
      return c.json(await backend.withClient(c.req.valid('param').id, (client) => client.fork(turn, key)), 200)
    },
  )
}
