export interface TelemetryConfig {
  /** An OTLP/HTTP address, with or without `/v1/traces`. */
  readonly endpoint?: string
  readonly headers?: Readonly<Record<string, string>>
  /** Whether spans hold prompts, replies, arguments, results and the messages of errors. */
  readonly content?: boolean
}

export const TELEMETRY_SCHEMA = {
  endpoint: { type: 'string', pattern: '^https?://' },
  headers: { type: 'object', additionalProperties: { type: 'string' } },
  content: { type: 'boolean' },
}
