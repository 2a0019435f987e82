import { messageOf, ReinsError } from '../kernel/errors.ts'
import { redact } from '../kernel/secrets.ts'
import { stated } from '../kernel/values.ts'
import type { Chunk, Usage } from '../llm/chunk.ts'
import type { BodyFingerprint, CallConfig, CallDefaults, LlmAdapter, ModelInfo, ModelRequest } from '../llm/request.ts'
import { type Endpoint, toEndpoint } from './endpoint.ts'
import { ProviderError } from './errors.ts'
import { formatFor, openWire } from './formats.ts'
import { type ModelFacts, type Preset, presetForWire, presetNamed } from './presets.ts'
import { tariffOf } from './prices.ts'
import type { ProviderSettings } from './settings.ts'
import { postForChunks } from './transport.ts'
import type { Wire } from './wire.ts'

/** A local model can be silent for minutes while it reads a long prompt. */
export const STALL_SECONDS = 600

interface Model extends ModelFacts {
  readonly wire: Wire
  readonly url: URL
  readonly info: ModelInfo
}

export function keyVariableOf(name: string, settings: ProviderSettings): string | undefined {
  return settings.keyVariable ?? presetNamed(name)?.keyVariable
}

function defaultsOf({ contextWindow = Infinity, reasoningEffort, maxTokens }: ModelFacts, wire: Wire): CallDefaults {
  // A format's own limit suits the largest models, and would leave a small one no room for a prompt.
  const demanded = wire.defaults?.maxTokens
  maxTokens ??= demanded && Math.min(demanded, Math.ceil(contextWindow / 4))
  return { ...wire.defaults, ...stated({ reasoningEffort, maxTokens }) }
}

/** One provider: its preset, if it has one, under the person's settings. */
export class ProviderAdapter implements LlmAdapter {
  readonly secrets: readonly string[]
  private readonly name: string
  private readonly preset: Preset
  private readonly settings: ProviderSettings
  private readonly apiKey: string
  private readonly stallSeconds: number
  private readonly models = new Map<string, Model>()
  private checked: Endpoint | undefined

  constructor(name: string, settings: ProviderSettings, apiKey = '', stallSeconds = STALL_SECONDS) {
    this.name = name
    this.preset = presetNamed(name) ?? presetForWire(settings.wire)
    this.settings = settings
    // Keys come from files and clipboards, so they often have a line ending attached.
    this.apiKey = apiKey.trim()
    this.secrets = this.apiKey ? [this.apiKey] : []
    this.stallSeconds = stallSeconds
  }

  async describe({ model }: CallConfig): Promise<ModelInfo> {
    const known = this.models.get(model)
    const { doubt, info } = known && Date.now() < (known.askAgainAt ?? Infinity) ? known : await this.lookUp(model)
    if (doubt && !info.contextWindow) throw new ReinsError('UNLISTED_MODEL', doubt)
    return info
  }

  /** What is missing for it to be used. */
  get problem(): string | undefined {
    try {
      return void this.endpoint
    } catch (error) {
      return messageOf(error)
    }
  }

  costOf({ model }: CallConfig, usage: Usage): number | undefined {
    return this.models.get(model)?.tariff?.(usage)
  }

  fingerprint(request: ModelRequest): BodyFingerprint | undefined {
    return this.models.get(request.model)?.wire.fingerprint(request)
  }

  async *stream(request: ModelRequest): AsyncIterable<Chunk> {
    const { apiKey } = this.endpoint
    const { wire, url } = this.models.get(request.model) ?? (await this.lookUp(request.model))
    const post = {
      url,
      headers: wire.headers(apiKey, request),
      body: wire.encode(request),
      signal: request.signal,
      stallSeconds: this.stallSeconds,
    }
    try {
      yield* postForChunks(post, wire.createDecoder())
    } catch (error) {
      if (!(error instanceof ProviderError)) throw error
      // Servers quote the key that they refuse, and failures are logged.
      error.message = redact(error.message, [apiKey])
      if (error.code === 'AUTH') error.message = `${error.message.replace(/\.$/, '')}. ${this.keyAdvice}`
      throw error
    }
  }

  private get keyAdvice(): string {
    const variable = keyVariableOf(this.name, this.settings)
    return variable ? `Check ${variable}.` : `No key was sent: give the provider "${this.name}" a keyVariable.`
  }

  private get endpoint(): Endpoint {
    if (this.checked) return this.checked
    const { name, preset, settings, apiKey } = this
    const baseUrl = settings.baseUrl ?? preset.baseUrl
    if (baseUrl === undefined) throw new ReinsError('MISSING_BASE_URL', `a ${name} model needs a base URL`)
    const needsKey = settings.keyVariable !== undefined || (preset.needsKey && baseUrl === preset.baseUrl)
    if (needsKey && !apiKey) throw new ReinsError('MISSING_KEY', `${keyVariableOf(name, settings)} is not set`)
    return (this.checked = toEndpoint(baseUrl, apiKey))
  }

  private async lookUp(id: string): Promise<Model> {
    const { preset, settings } = this
    const given = { ...stated(settings), ...stated(settings.models?.[id] ?? {}) }
    const { contextWindow, images, maxTokens, price } = given
    const facts = {
      ...(await preset.lookUp?.(id, this.endpoint)),
      ...stated({ contextWindow, images, maxTokens, tariff: price && tariffOf(price) }),
    }
    const format = formatFor(settings.wire ?? preset.wire, id, facts.images ?? false)
    const wire = openWire(format)
    if (!wire) throw new Error(`there is no request format "${format}"`)
    const { baseUrl } = this.endpoint
    const info = {
      baseUrl,
      contextWindow: facts.contextWindow,
      images: facts.images,
      defaults: defaultsOf(facts, wire),
    }
    const model = { ...facts, wire, url: new URL(baseUrl + wire.path), info }
    this.models.set(id, model)
    return model
  }
}
