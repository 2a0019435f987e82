import type { Context } from '@deepseek-ai/cordis'
import { ReinsError } from '../kernel/errors.ts'
import { streamReply, wires } from './adapter.ts'
import { type Endpoint, type ProviderConfig, readKey, toEndpoint } from './endpoint.ts'

/** The provider `compatible`: any chat-completions server at `baseUrl`. It sends `REINS_API_KEY` if that is set. */
export const compatible = {
  name: 'compatible',
  inject: ['llm'],
  apply(ctx: Context, config: ProviderConfig = {}): void {
    const apiKey = readKey(config, 'REINS_API_KEY')
    const encoder = wires('chat')('', config.images ?? false)
    let checked: Endpoint | undefined
    const endpoint = (): Endpoint => {
      if (config.baseUrl === undefined) throw new ReinsError('MISSING_BASE_URL', 'a compatible model needs a base URL')
      return (checked ??= toEndpoint(config.baseUrl, apiKey))
    }
    ctx.llm.registerAdapter(['compatible'], {
      secrets: apiKey ? [apiKey] : [],
      describe: () => ({ baseUrl: endpoint().baseUrl, contextWindow: config.contextWindow, images: config.images }),
      fingerprint: (request) => encoder.fingerprint(request),
      stream: (request) => streamReply(endpoint(), encoder, request),
    })
  },
}
