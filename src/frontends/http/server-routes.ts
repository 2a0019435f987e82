// The routes that are about the server and its workspaces.
import { modelsIn } from '../../host/sessions/model-menu.ts'
import { version } from '../../util/version.ts'
import type { Backend } from './backend.ts'
import { type App, describeApi, gives, takes } from './openapi.ts'
import * as schema from './schemas.ts'

export function addServerRoutes(app: App, { manager, choice, resolveCwd }: Backend): void {
  app.openapi(
    {
      method: 'get',
      path: '/api/info',
      operationId: 'getInfo',
      summary: "The server's version and folder",
      parameters: [],
      responses: gives(schema.Info),
    },
    (c) => c.json({ version, cwd: resolveCwd(undefined) }, 200),
  )

  app.openapi(
    {
      method: 'get',
      path: '/api/openapi.json',
      operationId: 'describeApi',
      summary: 'This description',
      parameters: [],
      responses: gives(schema.anyObject('OpenAPI 3.1')),
    },
    (c) => c.json(describeApi(app), 200),
  )

  app.openapi(
    {
      method: 'get',
      path: '/api/models',
      operationId: 'listModels',
      summary: 'The providers of a workspace, with models to suggest',
      request: { query: schema.FolderQuery },
      responses: gives(schema.Models),
    },
    async (c) => {
      const workspace = await manager.workspace(resolveCwd(c.req.valid('query').cwd || undefined))
      return c.json({ ...modelsIn(workspace, choice), warnings: workspace.warnings }, 200)
    },
  )

  app.openapi(
    {
      method: 'post',
      path: '/api/reload',
      operationId: 'reloadWorkspace',
      summary: "Read a workspace's configuration, trust and keys again",
      parameters: [],
      request: { body: takes(schema.Folder) },
      responses: gives(schema.Nothing),
    },
    async (c) => {
      const workspace = await manager.workspace(resolveCwd(c.req.valid('json').cwd || undefined))
      await workspace.reload?.()
      return c.json({}, 200)
    },
  )

  app.openapi(
    {
      method: 'get',
      path: '/api/commands',
      operationId: 'listWorkspaceCommands',
      summary: 'The slash commands that a new session in a workspace would have',
      request: { query: schema.FolderQuery },
      responses: gives(schema.Commands),
    },
    async (c) => {
      const workspace = await manager.workspace(resolveCwd(c.req.valid('query').cwd || undefined))
      return c.json({ commands: workspace.commands() }, 200)
    },
  )
}
