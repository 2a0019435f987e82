import { EFFORTS } from '../llm/efforts.ts'
import { WIRE_NAMES, type WireName } from './formats.ts'
import { MODEL_NAME } from './selection.ts'

/** In US dollars for a million tokens. The prices of the cache default to that of input. */
export interface Price {
  readonly input: number
  readonly output: number
  readonly cacheRead?: number
  readonly cacheWrite?: number
}

export interface ModelSettings {
  /** In tokens. */
  readonly contextWindow?: number
  /** Whether the model takes images. One that doesn't is sent a note in an image's place. */
  readonly images?: boolean
  /** The most that one reply may hold. */
  readonly maxTokens?: number
  readonly price?: Price
}

/** A server. Its model settings apply to all of its models. */
export interface ProviderSettings extends ModelSettings {
  readonly wire?: WireName
  /** The address before `/chat/completions`, `/messages` or `/responses`. */
  readonly baseUrl?: string
  /** The name of its key, in the environment or in the `credentials` file. */
  readonly keyVariable?: string
  readonly models?: Readonly<Record<string, ModelSettings>>
}

export interface ModelsConfig {
  /** The model of a new session, as `PROVIDER/ID`. */
  readonly default?: string
  /** The effort of a new session. */
  readonly effort?: string
  /** How long a request may make no progress before it fails. */
  readonly stallSeconds?: number
  /** Servers of the person's own, and changes to the stock ones. */
  readonly providers?: Readonly<Record<string, ProviderSettings>>
  readonly home?: string
}

const TOKENS = { type: 'integer', minimum: 1 }
const DOLLARS = { type: 'number', minimum: 0 }
const MODEL = {
  contextWindow: TOKENS,
  images: { type: 'boolean' },
  maxTokens: TOKENS,
  price: {
    type: 'object',
    properties: { input: DOLLARS, output: DOLLARS, cacheRead: DOLLARS, cacheWrite: DOLLARS },
    required: ['input', 'output'],
  },
}

export const MODELS_SCHEMA = {
  default: MODEL_NAME,
  effort: { enum: EFFORTS },
  stallSeconds: { type: 'number', exclusiveMinimum: 0, maximum: 86_400 },
  providers: {
    type: 'object',
    additionalProperties: {
      type: 'object',
      properties: {
        ...MODEL,
        wire: { enum: WIRE_NAMES },
        baseUrl: { type: 'string' },
        keyVariable: {
          type: 'string',
          pattern: '^[A-Z_][A-Z0-9_]*$',
          description: 'THE_NAME_OF_A_KEY, and not the key itself',
        },
        models: { type: 'object', additionalProperties: { type: 'object', properties: MODEL } },
      },
    },
  },
}
