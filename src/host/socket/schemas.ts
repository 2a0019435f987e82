// The JSON Schemas of what a client may send over the socket. Fields that this release doesn't know are ignored.
import { type Schema, Validator } from '@cfworker/json-schema'
import { ReinsError } from '../../util/errors.ts'
import { ACTIONS, type Holder } from '../holder/holder.ts'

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

/** The same for a client, which does some things without a holder. */
const CLIENT_ARGUMENTS: Readonly<Record<string, readonly Schema[]>> = {
  ...Object.fromEntries(ACTIONS.map((action) => [action, ARGUMENTS[action]])),
  state: [],
  history: [],
  fork: [{ type: 'integer', minimum: 0 }, TEXT],
}
/** How many arguments a client's method needs, where that is not all. */
const NEEDED: Readonly<Record<string, number>> = { cancel: 0, runCommand: 1, fork: 0 }

function assertFit(method: string, args: unknown, items: readonly Schema[] | undefined, needed = items?.length): void {
  if (!items)
    throw new ReinsError('BAD_ORDER', `the process that holds the session does not know "${method.slice(0, 80)}"`)
  const schema: Schema = {
    type: 'array',
    items: items.map((item, index) => (index < (needed ?? 0) ? item : { anyOf: [{ type: 'null' }, item] })),
    minItems: needed,
    maxItems: items.length,
  }
  const mistake = new Validator(schema, '7').validate(args ?? null).errors.at(-1)
  if (mistake)
    throw new ReinsError('USAGE', `bad arguments for ${method}, at ${mistake.instanceLocation}: ${mistake.error}`)
}

/** Throws unless `method` is an action and `args` fit it. */
export function assertAction(method: string, args: unknown): asserts method is keyof Holder {
  assertFit(method, args, Object.hasOwn(ARGUMENTS, method) ? ARGUMENTS[method as keyof Holder] : undefined)
}

/** Throws unless `method` is one of a client's, and `args` fit it. */
export function assertClientCall(method: unknown, args: unknown): void {
  const name = String(method)
  const items = Object.hasOwn(CLIENT_ARGUMENTS, name) ? CLIENT_ARGUMENTS[name] : undefined
  // The validator refuses `undefined`, which JSON leaves out.
  assertFit(name, JSON.parse(JSON.stringify(args)), items, NEEDED[name])
}
