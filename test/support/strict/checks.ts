import { createHash } from 'node:crypto'
import * as z from 'zod'

export class Objection extends Error {}

export function demand(condition, message): asserts condition {
  if (!condition) throw new Objection(message)
}

export function demandShape(schema, body) {
  const { error } = schema.safeParse(body)
  if (error) throw new Objection(z.prettifyError(error))
}

export function demandWellFormed(value) {
  if (typeof value === 'string') demand(value.isWellFormed(), 'the JSON has a lone surrogate')
  else if (value && typeof value === 'object') Object.entries(value).flat().forEach(demandWellFormed)
}

export function demandObjectArguments(text) {
  let parsed
  try {
    parsed = JSON.parse(text)
  } catch {
    throw new Objection('arguments are not JSON')
  }
  demandShape(z.looseObject({}), parsed)
  demandWellFormed(parsed)
}

/** Stands for a service's signature or encryption: only the same parts give the same seal. */
export const seal = (...parts) => createHash('sha256').update(JSON.stringify(parts)).digest('base64')

export const toolName = z.string().regex(/^[\w-]{1,64}$/)
export const objectSchema = z.looseObject({ type: z.literal('object') })
export const imageUrl = z.string().regex(/^data:image\/(png|jpeg|gif|webp);base64,./)

const OPENAI_EFFORTS = [
  [/^gpt-4/, []],
  [/^o\d/, ['low', 'medium', 'high']],
  [/^gpt-5(-|$)/, ['minimal', 'low', 'medium', 'high']],
  [/^gpt-5\.1/, ['none', 'low', 'medium', 'high']],
  [/^gpt-5\.[2-5]/, ['none', 'low', 'medium', 'high', 'xhigh']],
] as const

export function demandOpenAiEffort(model, effort) {
  const accepted: readonly string[] | undefined = OPENAI_EFFORTS.find(([pattern]) => pattern.test(model))?.[1]
  const isAccepted = accepted ? accepted.includes(effort) : effort !== 'minimal' || !model.startsWith('gpt-')
  demand(effort === undefined || isAccepted, `${model} does not support the effort ${effort}`)
}
