// The shapes of requests and answers. They check each request, type the handlers, and make up the OpenAPI description.
// A request is strict, since an unknown field is a mistake. An answer may gain fields in a later version.
import { z } from '@hono/zod-openapi'
import { MAX_TITLE_LENGTH, MODEL_NAME_SCHEMA } from '../../protocol/display.ts'
import type { AskAnswer, HistoryPoint, RewoundFile } from '../../protocol/client.ts'
import type * as http from '../../protocol/http.ts'
import { isRecord } from '../../util/values.ts'

const MAX_IMAGES = 20

const text = z.string()
const flag = z.boolean()
const integer = z.int()
const positive = z.int().min(1)
const modelName = text
  .regex(new RegExp(MODEL_NAME_SCHEMA.pattern), 'must be PROVIDER/ID')
  .meta({ pattern: MODEL_NAME_SCHEMA.pattern })
const images = z.array(text.meta({ contentEncoding: 'base64' })).max(MAX_IMAGES)
const mustBeTrue = z
  .unknown()
  .refine((value) => value === true, 'must be true')
  .meta({ const: true })
const notBlank = text.regex(/\S/, 'must not be blank')
/** A flag in a query. */
const switchedOn = z.enum(['true', 'false']).transform((value) => value === 'true')

const listOf = <Item extends z.ZodType>(item: Item): z.ZodReadonly<z.ZodArray<Item>> => z.array(item).readonly()

/** An object whose fields are not spelled out here. */
export const anyObject = (description: string): z.ZodObject<Record<never, never>> => z.object({}).meta({ description })

/** A whole number in a query or a header, where it arrives as text. */
const numeral = (schema: z.ZodInt): z.ZodType<number> =>
  z.preprocess((value) => (typeof value === 'string' && /^-?\d{1,15}$/.test(value) ? Number(value) : value), schema)

/** An object that has exactly one of these fields. */
function oneFieldOf<Value>(fields: z.ZodRawShape): z.ZodType<Value> {
  return z
    .strictObject(fields)
    .partial()
    .refine((value) => Object.keys(value).length === 1, `needs exactly one of ${Object.keys(fields).join(', ')}`)
    .meta({ minProperties: 1, maxProperties: 1 }) as z.ZodType<Value>
}

// Paths, queries and headers.

export const SessionPath = z.object({ id: text })
export const MessagePath = SessionPath.extend({ messageId: text.regex(/^[\w-]{1,128}$/) })
export const AskPath = SessionPath.extend({ askId: text })
export const StepPath = SessionPath.extend({ position: text.describe('As `sessions request` takes it.') })
export const FolderQuery = z.object({ cwd: text.optional().describe("By default, the server's folder.") })
export const SearchQuery = z.object({
  q: text.max(1000).optional().describe('Text to find, in any case.'),
  newsSince: numeral(integer.min(0))
    .optional()
    .describe('Adds `news` from after this time, in milliseconds since the epoch.'),
})
export const StepsQuery = z.object({ steps: numeral(positive).default(50) })
export const TurnQuery = z.object({ turn: numeral(positive).optional() })
export const AnswerQuery = z.object({ endsTurn: switchedOn.optional().describe('Ends the turn after this step.') })
export const UpdatesQuery = z.object({
  from: z
    .union([numeral(integer.min(0)), z.enum(['now', 'opening'])])
    .default(0)
    .describe('The seq of the first event wanted.'),
  skipPastChunks: switchedOn.optional(),
  subagents: switchedOn.optional(),
})
export const StreamHeaders = z.object({
  'Last-Event-ID': numeral(integer.min(-1)).default(-1).describe('The seq of the last event that the reader has.'),
})

// Request bodies.

export const NewSession = z.strictObject({
  cwd: text,
  model: modelName.optional(),
  worktree: z.union([flag, notBlank]).optional().describe('Works in a new git worktree, or in the one of this name.'),
})
export const Folder = z.strictObject({ cwd: text.optional() })
export const NewTitle = z.strictObject({ title: text.max(MAX_TITLE_LENGTH) })
export const NewMessage = z.strictObject({
  as: z.enum(['followup', 'steer', 'inject']),
  placement: z
    .enum(['prompt', 'first'])
    .optional()
    .describe('Overrides `as`. `prompt` steers only if a turn is under way; `first` goes ahead of all that waits.'),
  text,
  images: images.optional(),
})
export const InboxEdit = oneFieldOf<http.InboxEdit>({
  text: notBlank,
  promote: mustBeTrue,
})
export const InboxChange = z.discriminatedUnion('action', [
  z.strictObject({ action: z.literal('edit'), id: text, text }),
  z.strictObject({ action: z.literal('promote'), id: text }),
  z.strictObject({ action: z.literal('drop'), ids: z.array(text) }),
  z.strictObject({ action: z.literal('defer'), ids: z.array(text) }),
])
export const Hold = z.strictObject({ key: text.min(1).max(128), seconds: z.number() })
export const Stop = z.strictObject({ keepInbox: flag.optional(), shellOnly: flag.optional() })
export const Answer = oneFieldOf<AskAnswer>({
  approval: z.strictObject({
    kind: z.enum(['once', 'session', 'always', 'no']),
    reason: text.optional(),
    rules: z.array(text).optional(),
    scope: z.enum(['project', 'everywhere']).optional(),
  }),
  text,
  nobody: mustBeTrue,
})
export const CommandLine = z.strictObject({ line: text, images: images.optional() })
export const Script = z.strictObject({ script: text })
export const Settings = z.strictObject({
  mode: text.optional(),
  model: text.optional(),
  effort: text.optional(),
  baseUrl: text.optional(),
  contextWindow: positive.optional(),
  images: flag.optional(),
})
export const Fork = z.strictObject({ key: text.optional(), turn: positive.optional() })
/** A file of a dry run, sent back as it came. The rewind compares all of its fields with its own plan. */
const shownFile = z
  .custom<RewoundFile>((value) => isRecord(value) && typeof value.path === 'string', 'must be a file of a dry run')
  .meta({ type: 'object', properties: { path: { type: 'string' } }, required: ['path'] })
const point = z
  .union([integer.min(0), text.regex(/^r[1-9]\d{0,14}$/)], 'must be a turn, 0 for the start, or a rewind such as "r1"')
  .describe('The end of a turn, 0 for the start, or `r1` for just before the first rewind.') as z.ZodType<HistoryPoint>
const pointOrNow = z.union([point, z.literal('now')], 'must be a turn, 0, a rewind such as "r1", or "now"')
export const Comparison = z.strictObject({ from: pointOrNow, to: pointOrNow, path: text.optional() })
export const Rewind = z.strictObject({
  turn: positive.optional(),
  restore: point.optional(),
  paths: z.array(text).optional().describe('Only these files or folders go back, and the conversation stays.'),
  conversation: flag.optional(),
  git: flag.optional().describe("Also puts the repository's branch and index back."),
  token: text.optional().describe("A dry run's `plan.token`. A plan that has changed since is refused."),
  files: flag.optional(),
  edits: z.enum(['keep', 'overwrite']).optional(),
  dryRun: flag.optional(),
  shown: z.array(shownFile).optional(),
  withMessages: flag.optional().describe('Adds `unsent`, the prompts with their images, and `isChanged`.'),
})

// Answers.

export const Nothing = z.object({})
export const Id = z.object({ id: text })
export const Problem = z.object({ error: z.object({ code: text, message: text }) })
export const Info = z.object({ version: text, cwd: text })
export const Title = z.object({ title: text })
export const Sent = z.object({ id: text, isRepeat: flag, isRunning: flag })
export const Cancelled = z.object({ unsent: listOf(text), images: listOf(text).optional() })
const unsentMessages = listOf(z.object({ id: text, text, images: listOf(z.object({ mediaType: text, data: text })) }))
export const Stopped = z.object({ wasRunning: flag, unsent: unsentMessages })
export const InboxChanged = z.object({ id: text.optional(), dropped: unsentMessages })
export const State = z
  .object({
    holder: z.enum(['here', 'elsewhere', 'nobody']),
    status: z.enum(['idle', 'running']),
    isBusy: flag,
    cwd: text,
    title: text,
    mode: text,
    model: z.object({ provider: text, model: text }).optional(),
    inbox: listOf(
      z.object({ id: text, target: text, text, imageCount: integer, isFromPerson: flag, isHeld: flag.optional() }),
    ),
    asks: listOf(z.object({ id: text, kind: z.enum(['approval', 'question']), sessionId: text, callId: text })),
    warnings: listOf(text),
  })
  .describe('The main fields of the type `LiveState`.')
export const Woken = z.object({ isRunning: flag })
export const CommandOutput = z.object({
  output: text,
  hasUnusedImages: flag.optional(),
  rules: listOf(
    z.object({ list: z.enum(['deny', 'ask', 'allow']), rule: text, source: text, isRemovable: flag }),
  ).optional(),
})
export const Patch = z.object({ patch: text })
export const Commands = z.object({
  commands: listOf(z.object({ name: text, description: text, hint: text.optional() })),
})
export const Models = z.object({
  default: text,
  providers: listOf(z.object({ name: text, models: listOf(text), problem: text.optional() })),
  warnings: listOf(text).optional(),
})
export const SessionList = z.object({
  sessions: listOf(
    z.object({
      id: text,
      title: text,
      updatedAt: integer,
      status: z.enum(['idle', 'open', 'running', 'asking', 'crashed', 'unreadable']),
      cwd: text.optional(),
      spawnedBy: text.optional(),
      excerpt: text.optional(),
      match: z.tuple([integer, integer]).readonly().optional(),
      parent: z.object({ id: text, turn: integer }).optional(),
      worktree: z.object({ name: text, mainFolder: text }).optional(),
      news: z.object({ key: text, kind: z.enum(['idle', 'working', 'needs-you', 'done', 'failed']), text }).optional(),
    }),
  ),
})
const events = listOf(z.object({ type: text, seq: integer, time: integer, data: anyObject('See docs/log-format.md.') }))
export const LogPage = z.object({
  header: z.object({
    id: text,
    createdAt: integer,
    cwd: text,
    parent: z.object({ id: text, turn: integer }).optional(),
    spawnedBy: text.optional(),
  }),
  title: text,
  context: events,
  events,
  isWhole: flag,
  lastSeq: integer,
})
export const History = z.object({
  turns: listOf(
    z.object({ turn: integer, parent: integer, prompt: text, time: integer, isLive: flag, hasFiles: flag }),
  ),
  rewinds: listOf(z.object({ point: text, time: integer, from: integer, hasFiles: flag })),
  current: integer,
  snapshotBytes: integer.optional(),
})
export const Difference = z.object({ patch: text, isCut: flag.optional() })
const gitHead = z.object({ branch: text.optional(), commit: text.optional() })
export const Rewound = z.object({
  plan: z.object({
    removedMessages: integer,
    restoredMessages: integer,
    prompts: listOf(text),
    files: listOf(
      z.object({
        path: text,
        action: z.enum(['revert', 'delete', 'recreate', 'keep', 'skip']),
        isEdited: flag,
        editedBy: z.enum(['session', 'unknown']).optional(),
      }),
    ),
    token: text.optional(),
    lost: listOf(
      z.object({
        path: text,
        change: z.enum(['deleted', 'changed', 'created']),
        reason: z.enum(['ignored', 'too large', 'unreadable', 'repository']),
      }),
    ).optional(),
    notes: listOf(text).optional(),
    git: z.object({ from: gitHead, to: gitHead, staged: listOf(text) }).optional(),
  }),
  failures: listOf(text),
  isChanged: flag.optional(),
  unsent: unsentMessages.optional(),
})
