import type { CallToolResult, Client, RequestOptions } from '@modelcontextprotocol/client'

/** Reads a resource or, without a `uri`, lists them, as if the server had a tool for that. */
export async function readResource(client: Client, uri: unknown, options: RequestOptions): Promise<CallToolResult> {
  const fresh = { ...options, cacheMode: 'bypass' } as const
  if (typeof uri === 'string' && uri !== '') {
    const { contents } = await client.readResource({ uri }, fresh)
    return { content: contents.map((resource) => ({ type: 'resource', resource })) }
  }
  const [{ resources }, { resourceTemplates }] = await Promise.all([
    client.listResources(undefined, fresh),
    // Many servers have resources and don't know this method.
    client.listResourceTemplates(undefined, fresh).catch(() => ({ resourceTemplates: [] })),
  ])
  const all = [...resources, ...resourceTemplates.map((template) => ({ ...template, uri: template.uriTemplate }))]
  return { content: all.map((resource) => ({ ...resource, type: 'resource_link' })) }
}
