import { compatibleDialect, deepseekDialect, DIALECTS, withImages } from './chat/dialects.ts'
import { chatWire } from './chat/index.ts'
import type { Wire } from './wire.ts'

/** The ways in which servers can be spoken to. */
export const WIRE_NAMES = [
  'chat',
  'anthropic',
  'responses',
  'deepseek',
  'openai-chat',
  'openrouter',
  'gemini',
  'llama.cpp',
  'ollama',
  'vllm',
] as const

export type WireName = (typeof WIRE_NAMES)[number]

/** The format in which a model is spoken to today. */
export function formatFor(wire: WireName, _model: string, takesImages: boolean): string {
  const dialect = wire === 'deepseek' ? deepseekDialect : compatibleDialect
  return (takesImages ? withImages(dialect) : dialect).format
}

/** Opens any format that a log may name. A wire remembers what it has encoded, so keep it for the next request. */
export function openWire(format: string): Wire | undefined {
  const dialect = DIALECTS.find((known) => known.format === format)
  return dialect && chatWire(dialect)
}
