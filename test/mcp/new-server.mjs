// A server of the 2026-07-28 generation alone. Run as a program, it speaks on stdio.
import { McpServer } from '@modelcontextprotocol/server'
import { serveStdio } from '@modelcontextprotocol/server/stdio'
import * as z from 'zod'

export function makeServer(more = {}) {
  const server = new McpServer({ name: 'new', version: '1' }, { instructions: 'Count in whole numbers.' })
  const config = { inputSchema: z.object({ n: z.number() }), outputSchema: z.object({ twice: z.number() }) }
  server.registerTool('double', config, ({ n }) => ({ content: [], structuredContent: { twice: n * 2 } }))
  for (const [name, run] of Object.entries(more)) server.registerTool(name, {}, run)
  return server
}

if (process.argv[1] === import.meta.filename) serveStdio(() => makeServer(), { legacy: 'reject' })
