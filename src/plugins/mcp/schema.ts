type Scalar = string | number | boolean

export interface ServerSettings {
  readonly type?: 'stdio' | 'http' | 'sse'
  readonly command?: string
  readonly args?: readonly Scalar[]
  readonly env?: Readonly<Record<string, Scalar>>
  readonly cwd?: string
  readonly url?: string
  readonly headers?: Readonly<Record<string, Scalar>>
}

export interface Limits {
  readonly startWaitSeconds: number
  readonly connectTimeoutSeconds: number
  readonly callTimeoutSeconds: number
  readonly maxListedBytes: number
}

export interface McpConfig extends Partial<Limits> {
  readonly servers?: Readonly<Record<string, ServerSettings>>
  readonly home: string
  readonly cwd: string
}

export const MAX_SERVERS = 64

const TEXT = { type: 'string', minLength: 1 }
const SCALAR = { type: ['string', 'number', 'boolean'] }
const SCALARS = { type: 'object', additionalProperties: SCALAR }
const SECONDS = { type: 'number', exclusiveMinimum: 0, maximum: 86_400 }

export const SERVER_KEYS = {
  type: { enum: ['stdio', 'http', 'sse'] },
  command: TEXT,
  args: { type: 'array', items: SCALAR },
  env: SCALARS,
  cwd: TEXT,
  url: TEXT,
  headers: SCALARS,
}

export const MCP_SCHEMA = {
  servers: {
    type: 'object',
    maxProperties: MAX_SERVERS,
    additionalProperties: { type: 'object', properties: SERVER_KEYS },
  },
  startWaitSeconds: { type: 'number', minimum: 0, maximum: 86_400 },
  connectTimeoutSeconds: SECONDS,
  callTimeoutSeconds: SECONDS,
  maxListedBytes: { type: 'integer', minimum: 0 },
}

export const typeOf = ({ type, url }: ServerSettings): NonNullable<ServerSettings['type']> =>
  type ?? (url === undefined ? 'stdio' : 'http')

/** Why keys that are each in order don't make a server together. */
export function problemWith(server: ServerSettings): string | undefined {
  const type = typeOf(server)
  if (server.command === undefined && server.url === undefined) return 'it has neither a command nor a url'
  const foreign = type === 'stdio' ? (['url', 'headers'] as const) : (['command', 'args', 'cwd'] as const)
  const stray = foreign.find((key) => server[key] !== undefined)
  return stray && `a server of type ${type} takes no ${stray}`
}
