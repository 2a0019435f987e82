// The JSON Schemas of what a client may send over the socket. Fields that this release doesn't know are ignored.
import { type Schema, Validator } from '@cfworker/json-schema'
import { ReinsError } from '../../util/errors.ts'
import type { Holder } from '../holder/holder.ts'

const TEXT: Schema = { type: 'string' }
const FLAG: Schema = { type: 'boolean' }
const POSITIVE: Schema = { type: 'integer', minimum: 1 }

const listOf = (items: Schema): Schema => ({ type: 'array', items })
const oneOf = (...values: string[]): Schema => ({ enum: values })

function shape(required: Record<string, Schema>, optional: Record<string, Schema> = {}): Schema {
  return { type: 'object', properties: { ...required, ...optional }, required: Object.keys(required) }
}

const images = listOf(shape({ data: TEXT }))
const approval = shape(
  { kind: oneOf('once', 'session', 'always', 'no') },
  { reason: TEXT, rules: listOf(TEXT), scope: oneOf('project', 'everywhere') },
)
const point: Schema = {
  anyOf: [
    { type: 'integer', minimum: 0 },
    { ...TEXT, pattern: '^r[1-9][0-9]*$' },
  ],
}
const pointOrNow: Schema = { anyOf: [point, oneOf('now')] }
const rewind = shape(
  {},
  {
    turn: POSITIVE,
    restore: point,
    files: FLAG,
    conversation: FLAG,
    paths: listOf(TEXT),
    git: FLAG,
    edits: oneOf('keep', 'overwrite'),
    dryRun: FLAG,
    shown: listOf(shape({ path: TEXT, isEdited: FLAG })),
    token: TEXT,
  },
)

/** The arguments of each action, all of which must be given. */
const ARGUMENTS: Record<keyof Holder, readonly Schema[]> = {
  send: [
    shape(
      { as: oneOf('followup', 'steer', 'inject', 'prompt', 'first'), text: TEXT },
      { id: { ...TEXT, minLength: 1, maxLength: 128 }, images },
    ),
  ],
  editInbox: [
    {
      anyOf: [
        shape({ action: oneOf('edit'), id: TEXT, text: TEXT }),
        shape({ action: oneOf('promote'), id: TEXT }),
        shape({ action: oneOf('drop', 'defer'), ids: listOf(TEXT) }),
      ],
    },
  ],
  hold: [shape({ id: TEXT, key: { ...TEXT, maxLength: 128 }, seconds: { type: 'number' } })],
  cancel: [shape({}, { keepInbox: FLAG, shellOnly: FLAG })],
  answer: [
    TEXT,
    {
      ...shape({}, { approval, text: TEXT, nobody: { const: true }, endsTurn: FLAG }),
      oneOf: ['approval', 'text', 'nobody'].map((field) => ({ required: [field] })),
    },
  ],
  commands: [],
  runCommand: [TEXT, shape({}, { images })],
  runShell: [TEXT],
  configure: [
    shape({}, { model: TEXT, baseUrl: TEXT, contextWindow: POSITIVE, effort: TEXT, images: FLAG, mode: TEXT }),
  ],
  carryOn: [],
  whenIdle: [],
  rewind: [rewind],
  restore: [rewind],
  diff: [shape({ from: pointOrNow, to: pointOrNow }, { path: TEXT })],
  rename: [TEXT],
  flush: [],
  drained: [],
}

/** Throws unless `method` is an action and `args` fit it. */
export function assertAction(method: string, args: unknown): asserts method is keyof Holder {
  if (!Object.hasOwn(ARGUMENTS, method))
    throw new ReinsError('BAD_ORDER', `the process that holds the session does not know "${method.slice(0, 80)}"`)
  const items = [...ARGUMENTS[method as keyof Holder]]
  const schema: Schema = { type: 'array', items, minItems: items.length, maxItems: items.length }
  const mistake = new Validator(schema, '7').validate(args ?? null).errors.at(-1)
  if (mistake)
    throw new ReinsError('USAGE', `bad arguments for ${method}, at ${mistake.instanceLocation}: ${mistake.error}`)
}
