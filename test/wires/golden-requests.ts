// The requests behind golden-hashes.json. They never change.
import { called, image, replyBy, resultFor, text, thought, user } from '../support/wires.ts'

const OWN = { provider: 'p', model: 'm' }
const OTHER = { provider: 'q', model: 'm' }
const opaque = {
  signature: 's',
  reasoningItem: { id: 'rs', summary: [], encrypted_content: 'e' },
  reasoningDetails: [{ type: 'reasoning.encrypted', data: 'd' }],
}

const messages = [
  replyBy(OTHER, thought('foreign', opaque), 'first'),
  user('see \uD83D', '', image(), image('image/tiff')),
  replyBy(
    OWN,
    thought('hm', opaque),
    thought('', { redacted: 'r' }),
    { ...text('so'), opaque: { itemId: 'msg', phase: 'commentary' } },
    called('a', 't', '{"n": 1}', { itemId: 'fc', thoughtSignature: 'g' }),
    called('functions.t:0', 'a.b', '{"cut'),
    thought('last', opaque),
  ),
  resultFor('a', [text('picture'), image()]),
  resultFor('functions.t:0', [], true),
  user('steer'),
  replyBy(OWN, thought('interrupted')),
  user(' '),
  replyBy(OTHER, called('a', '', '{"x":"\\ud83d"}'), called('x'.repeat(50))),
  resultFor('a'),
  resultFor('orphan'),
]
const tools = [
  { name: 't', description: 'd', parameters: { type: 'object', properties: { n: { type: 'number' } } } },
  { name: 'u', description: '', parameters: {} },
]

export const GOLDEN_REQUESTS = [undefined, 'none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max', 'other'].flatMap(
  (reasoningEffort) => [
    { ...OWN, reasoningEffort, system: 'system', tools, messages },
    { ...OWN, reasoningEffort, tools, messages: messages.slice(0, 5), maxTokens: 20_000 },
    { ...OWN, reasoningEffort, messages, maxTokens: 8 },
    { ...OWN, reasoningEffort, system: 'system', messages: [] },
  ],
)
