export const HOOK_EVENTS = [
  'SessionStart',
  'SessionEnd',
  'UserPromptSubmit',
  'PreToolUse',
  'PermissionRequest',
  'PostToolUse',
  'PostToolUseFailure',
  'Notification',
  'Stop',
  'SubagentStart',
  'SubagentStop',
  'PreCompact',
  'PostCompact',
] as const

export type HookEvent = (typeof HOOK_EVENTS)[number]

export interface Hook {
  readonly type: 'command'
  readonly command: string
  /** With these, `command` is a program and no shell is involved. */
  readonly args?: readonly string[]
  /** In seconds. */
  readonly timeout?: number
  /** A rule such as `Bash(git *)`, which a call must match too. */
  readonly if?: string
  readonly async?: boolean
  readonly onFailure?: string
}

export interface HookGroup {
  readonly matcher?: string
  readonly hooks: readonly Hook[]
}

export type HookSettings = { readonly [Event in HookEvent]?: readonly HookGroup[] }

const TEXT = { type: 'string' }

const HOOK = {
  type: 'object',
  properties: {
    type: { enum: ['command'] },
    command: { ...TEXT, minLength: 1 },
    args: { type: 'array', items: TEXT },
    timeout: { type: 'number', exclusiveMinimum: 0 },
    if: TEXT,
    async: { type: 'boolean' },
    onFailure: TEXT,
    statusMessage: TEXT,
  },
  required: ['type', 'command'],
}

const GROUP = {
  type: 'object',
  properties: { matcher: TEXT, hooks: { type: 'array', items: HOOK } },
  required: ['hooks'],
}

export const HOOKS_SCHEMA = Object.fromEntries(HOOK_EVENTS.map((event) => [event, { type: 'array', items: GROUP }]))
