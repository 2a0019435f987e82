import type { Context } from '@deepseek-ai/cordis'
import { ReinsError } from '../kernel/errors.ts'
import type { CallConfig } from '../llm/request.ts'
import { streamReply, wires } from './adapter.ts'
import type { Wire } from './wire.ts'
import { type Endpoint, type ProviderConfig, readKey, toEndpoint } from './endpoint.ts'

const BASE_URL = 'https://api.deepseek.com'
const CONTEXT_WINDOW = 1_048_576
const MODELS = ['deepseek-flash', 'deepseek-v4-pro']
const MODELS_WITH_IMAGES = ['deepseek-flash']
const LEGACY_MODELS = ['deepseek-v4-flash']

/** The provider `deepseek`, with the key from `DEEPSEEK_API_KEY`. A model that it doesn't know needs `contextWindow`. */
export const deepseek = {
  name: 'deepseek',
  inject: ['llm'],
  apply(ctx: Context, config: ProviderConfig = {}): void {
    const apiKey = readKey(config, 'DEEPSEEK_API_KEY')
    const takesImages = (model: string): boolean => config.images ?? MODELS_WITH_IMAGES.includes(model)
    const wireFor = wires('deepseek')
    const encoderFor = ({ model }: CallConfig): Wire => wireFor(model, takesImages(model))
    let checked: Endpoint | undefined
    const endpoint = (): Endpoint => {
      if (!apiKey) throw new ReinsError('MISSING_KEY', 'DEEPSEEK_API_KEY is not set')
      return (checked ??= toEndpoint(config.baseUrl ?? BASE_URL, apiKey))
    }
    ctx.llm.registerAdapter(['deepseek'], {
      secrets: apiKey ? [apiKey] : [],
      describe({ model }) {
        const isKnown = MODELS.includes(model) || LEGACY_MODELS.includes(model)
        if (!isKnown && config.contextWindow === undefined) {
          throw new ReinsError('UNLISTED_MODEL', `unknown DeepSeek model "${model}" (known: ${MODELS.join(', ')})`)
        }
        const contextWindow = config.contextWindow ?? CONTEXT_WINDOW
        return {
          baseUrl: endpoint().baseUrl,
          contextWindow,
          images: takesImages(model),
          defaults: { reasoningEffort: 'high' },
        }
      },
      fingerprint: (request) => encoderFor(request).fingerprint(request),
      stream: (request) => streamReply(endpoint(), encoderFor(request), request),
    })
  },
}
