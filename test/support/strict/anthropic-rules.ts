import * as z from 'zod'
import { demand, demandShape, objectSchema, seal, toolName } from './checks.ts'

const block = (type, fields) => z.strictObject({ type: z.literal(type), ...fields })
const cache_control = block('ephemeral', {}).optional()
const id = z.string().regex(/^[\w-]{1,64}$/)
const text = block('text', { text: z.string().regex(/\S/, 'text must not be blank'), cache_control })
const source = block('base64', {
  media_type: z.enum(['image/png', 'image/jpeg', 'image/gif', 'image/webp']),
  data: z
    .string()
    .min(1)
    .max(5 * 2 ** 20),
})
const image = block('image', { source, cache_control })
const result = block('tool_result', {
  tool_use_id: id,
  content: z.union([z.string(), z.array(z.discriminatedUnion('type', [text, image]))]),
  is_error: z.boolean().optional(),
  cache_control,
})
const said = [
  text,
  block('thinking', { thinking: z.string(), signature: z.string() }),
  block('redacted_thinking', { data: z.string() }),
  block('tool_use', { id, name: toolName, input: z.looseObject({}), cache_control }),
]
const message = (role, blocks) =>
  z.strictObject({ role: z.literal(role), content: z.array(z.discriminatedUnion('type', blocks)).min(1) })
const thinkingOptions = {
  display: z.enum(['summarized', 'omitted']).optional(),
  block_binding: z.strictObject({ prefix_mismatch_behavior: z.enum(['error', 'drop_block']) }).optional(),
}
const tool = z.strictObject({
  name: toolName,
  description: z.string().optional(),
  input_schema: objectSchema,
  eager_input_streaming: z.boolean().optional(),
  cache_control,
})
const REQUEST = z.strictObject({
  model: z.string(),
  stream: z.literal(true),
  max_tokens: z.int().min(1),
  system: z.union([z.string(), z.array(text)]).optional(),
  tools: z.array(tool).optional(),
  messages: z
    .array(z.discriminatedUnion('role', [message('user', [text, image, result]), message('assistant', said)]))
    .min(1),
  thinking: z
    .discriminatedUnion('type', [
      block('disabled', {}),
      block('adaptive', thinkingOptions),
      block('enabled', { budget_tokens: z.int().min(1024), ...thinkingOptions }),
    ])
    .optional(),
  output_config: z.strictObject({ effort: z.enum(['low', 'medium', 'high', 'xhigh', 'max']) }).optional(),
})

/** The kinds of thinking that a model takes. Any other name is a server that imitates the protocol. */
const MODELS = [
  [/^claude-.*-4-5/, { types: ['enabled', 'disabled'], lacksEfforts: ['low', 'medium', 'high', 'xhigh', 'max'] }],
  [/^claude-.*-4-6/, { types: ['adaptive', 'enabled', 'disabled'], lacksEfforts: ['xhigh'] }],
  [/^claude-.*-4-[78]/, { types: ['adaptive', 'disabled'] }],
  [/^claude-/, { types: ['adaptive'], thinksByDefault: true, bindsPrefix: true }],
  [/^deepseek/, { types: ['enabled', 'disabled'], thinksByDefault: true, needsPassback: true }],
  [/^/, { types: ['enabled', 'disabled'], thinksByDefault: true, isUnsigned: true }],
] as const

const traitsOf = (model): any => MODELS.find(([pattern]) => pattern.test(model))![1]

export const isThinking = ({ model, thinking }) =>
  thinking ? thinking.type !== 'disabled' : Boolean(traitsOf(model).thinksByDefault)

const isThought = ({ type }) => type.endsWith('thinking')
const ofType = (wanted, content = [] as any[]) => content.filter(({ type }) => type === wanted)

/** A string is short for one text block. */
const messagesOf = ({ messages }) =>
  messages?.map((given) =>
    typeof given.content === 'string' ? { ...given, content: [{ type: 'text', text: given.content }] } : given,
  )

/** Seals the model and the text and, after a dot, all that came before but for breakpoints and other thinking. */
export function signatureFor(body, thinking, messageCount = body.messages.length) {
  if (traitsOf(body.model).isUnsigned) return ''
  const before = messagesOf(body)
    .slice(0, messageCount)
    .map(({ role, content }) => [role, content.filter((part) => !isThought(part))])
  const prefix = JSON.stringify([body.system, body.tools, before], (key, value) =>
    key === 'cache_control' ? undefined : value,
  )
  return `${seal(body.model, thinking)}.${seal(prefix)}`
}

function demandPairs(messages, tools) {
  const ids = messages.flatMap(({ content }) => ofType('tool_use', content).map((call) => call.id))
  demand(new Set(ids).size === ids.length, 'tool_use ids must be unique')
  demand(ids.length === 0 || tools?.length, 'a request with tool_use blocks must define tools')
  for (const [index, { content }] of messages.entries()) {
    const called = ofType('tool_use', messages[index - 1]?.content).map((call) => call.id)
    const results = ofType('tool_result', content)
    const answered = results.map((answer) => answer.tool_use_id)
    demand(
      String(called.toSorted()) === String(answered.toSorted()),
      `messages.${index} must answer exactly the calls before it`,
    )
    demand(
      results.every((answer, place) => content[place] === answer),
      `messages.${index}: results must come first`,
    )
    for (const { is_error, content: parts } of results) {
      demand(!is_error || parts.length > 0, 'an error result must not be empty')
      demand(!is_error || typeof parts === 'string' || !ofType('image', parts).length, 'an error result must be text')
    }
  }
}

function demandSettings({ model, thinking, output_config, max_tokens }, headers) {
  const { types, lacksEfforts = [] } = traitsOf(model)
  demand(
    ['2023-06-01', '2026-10-21'].includes(headers['anthropic-version']),
    'the anthropic-version header is required',
  )
  demand(!thinking || types.includes(thinking.type), `${model} does not support this type of thinking`)
  demand(!lacksEfforts.includes(output_config?.effort), `${model} does not support this effort`)
  demand(!(thinking?.budget_tokens >= max_tokens), 'max_tokens must be greater than budget_tokens')
  const hasBeta = headers['anthropic-beta']?.includes('thinking-binding-controls-2026-08-01')
  demand(!thinking?.block_binding || hasBeta, 'block_binding needs its beta header')
}

function demandThinkingInLoop(body, messages) {
  const start = messages.findLastIndex(({ role, content }) => role === 'user' && content.at(-1).type !== 'tool_result')
  const replies = messages.slice(start + 1).filter(({ role }) => role === 'assistant')
  const thinks = ({ content }) => isThought(content[0])
  const { needsPassback, isUnsigned } = traitsOf(body.model)
  if (isUnsigned) return
  if (body.thinking?.type === 'disabled') demand(!replies.some(thinks), 'thinking is off, but the tool loop has some')
  if (body.thinking?.type === 'enabled')
    demand(!replies[0] || thinks(replies[0]), 'the tool loop must start with thinking')
  if (needsPassback && isThinking(body)) demand(replies.every(thinks), 'thinking must be passed back')
}

/** Returns how many blocks of thinking the service would drop. */
function checkSignatures(body, messages) {
  const { bindsPrefix, needsPassback } = traitsOf(body.model)
  let dropped = 0
  for (const [index, { content }] of messages.entries()) {
    demand(!isThought(content.at(-1)), `messages.${index} must not end with thinking`)
    for (const { thinking, signature, data } of content.filter(isThought)) {
      if (needsPassback && signature === '') continue
      const [given, expected] = [signature ?? data, signatureFor(body, thinking, index)]
      demand(given.split('.')[0] === expected.split('.')[0], `messages.${index}: invalid signature`)
      if (!bindsPrefix || given === expected) continue
      const mayDrop = body.thinking?.block_binding?.prefix_mismatch_behavior === 'drop_block'
      demand(mayDrop, `messages.${index}: the block is bound to a different conversation`)
      dropped++
    }
  }
  return dropped
}

export function checkMessages(body, headers) {
  const messages = messagesOf(body)
  demandShape(REQUEST, { ...body, messages })
  demandSettings(body, headers)
  demand(messages[0].role === 'user' && messages.at(-1).role === 'user', 'a user message must come first and last')
  demand(JSON.stringify(body).split('"cache_control":').length <= 5, 'at most 4 blocks may have cache_control')
  demandPairs(messages, body.tools)
  demandThinkingInLoop(body, messages)
  return { droppedThinking: checkSignatures(body, messages) }
}
