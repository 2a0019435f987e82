// What every front end offers for an approval, so that an answer means the same wherever it is given.
import type { Approval, ApprovalRequest, ListedRule } from '../core/approval/service.ts'
import { codeOf } from '../util/errors.ts'
import { oneLine } from '../util/text.ts'

/** How far a lasting yes reaches. */
export const SCOPES = ['session', 'project', 'everywhere'] as const

export type Scope = (typeof SCOPES)[number]

/** A lasting yes. `rules` take the place of the offered ones. */
export function allowFor(scope: Scope, rules?: readonly string[]): Approval {
  return {
    kind: scope === 'session' ? 'session' : 'always',
    ...(scope === 'everywhere' && { scope }),
    ...(rules && { rules }),
  }
}

/** The rules that a person is offered for a lasting yes: a prefix, where there is a sensible one. */
export const offeredRules = ({ rules, suggested }: ApprovalRequest): readonly string[] => suggested ?? rules

/** Rules in a line. One that repeats a whole script is cut short, as the script is shown anyway. */
export const describeRules = (rules: readonly string[]): string => rules.map((rule) => oneLine(rule, 200)).join(', ')

/** The rule for all package registries. */
export const REGISTRIES = 'network(registries)'

/** Whether the request is about a host that `REGISTRIES` would allow. */
export const offersRegistries = ({ alternatives = [] }: ApprovalRequest): boolean => alternatives.includes(REGISTRIES)

/** Allows the package registries in this project, so that tomorrow's install asks nothing. */
export const ALLOW_REGISTRIES = allowFor('project', [REGISTRIES])

/** What a person can pick in answer to an approval. `edit` leads to the rules, and is no answer yet. */
export type ApprovalAction = 'once' | 'registries' | Scope | 'edit' | 'no'

export interface ApprovalChoice {
  readonly action: ApprovalAction
  readonly label: string
}

/** The choices for a request, in the order in which to show them. `rules` are the offered ones, or the person's edit. */
export function choicesFor(request: ApprovalRequest, rules = offeredRules(request)): ApprovalChoice[] {
  if (request.kind === 'plan')
    return [
      { action: 'once', label: 'Yes, carry it out' },
      { action: 'no', label: 'No, and say what to change' },
    ]
  const lasting: ApprovalChoice[] = [
    { action: 'session', label: 'Yes, for this session' },
    { action: 'project', label: 'Yes, always in this folder' },
    { action: 'everywhere', label: 'Yes, always and everywhere' },
  ]
  const registries: ApprovalChoice = { action: 'registries', label: 'Yes, to all package registries' }
  const edit: ApprovalChoice = { action: 'edit', label: 'Edit what a lasting yes allows' }
  return [
    { action: 'once', label: 'Yes, once' },
    ...(offersRegistries(request) ? [registries] : []),
    ...(rules.length > 0 ? lasting : []),
    ...(rules.some(splitRule) ? [edit] : []),
    { action: 'no', label: 'No, and say why' },
  ]
}

/** The answer that a choice stands for. The person's `remark` goes along with any of them. */
export function approvalFor(
  request: ApprovalRequest,
  action: Exclude<ApprovalAction, 'edit'>,
  { rules = offeredRules(request), remark = '' }: { readonly rules?: readonly string[]; readonly remark?: string } = {},
): Approval {
  const reason = remark.trim() !== '' && { reason: remark }
  if (action === 'once' || action === 'no') return { kind: action, ...reason }
  if (action === 'registries') return { ...ALLOW_REGISTRIES, ...reason }
  return { ...allowFor(action, rules === request.rules ? undefined : rules), ...reason }
}

/** Whether a command that is already running waits for this answer. It may be a job, which outlasts its turn. */
export const isAboutHost = ({ host, command }: ApprovalRequest): boolean => host !== undefined && command !== undefined

/**
 * The part of a rule that a person edits, and the rule's kind. A rule that is only a tool's name has no such part.
 *
 * @example
 * splitRule('bash(npm install)') // { kind: 'bash', pattern: 'npm install' }
 */
export function splitRule(rule: string): { readonly kind: string; readonly pattern: string } | undefined {
  const [, kind, pattern] = /^([\w-]+)\((.*)\)$/.exec(rule) ?? []
  return kind === undefined || pattern === undefined ? undefined : { kind, pattern }
}

/** The rule with another pattern. */
export const withPattern = (rule: string, pattern: string): string => `${splitRule(rule)?.kind}(${pattern})`

/** What the pattern of a rule stands for, as a label for the field in which it is edited. */
export function labelOfPattern(rule: string): string {
  const { kind, pattern = '' } = splitRule(rule) ?? {}
  if (kind === 'network' || kind === 'web_fetch') return 'Allow the host'
  if (kind === 'read' || kind === 'write') return `Allow it to ${kind}`
  const commands = pattern.startsWith('=') ? 'this very command, or without the = a prefix' : 'commands that start with'
  return `Allow${kind === 'unsandboxed' ? ', outside the sandbox,' : ''} ${commands}`
}

/** Whether an answer failed only because its rules were refused. The approval is then still open. */
export const isRefusedEdit = (error: unknown): boolean => codeOf(error) === 'BAD_RULE'

/** The command that removes a rule. */
export const removalOf = ({ list, rule }: ListedRule): string => `/permissions remove ${list} ${rule}`

/** A request's reason as a sentence. One that starts with a host, a path or a command keeps its case. */
export const sentence = (reason: string): string =>
  `${reason.replace(/^[a-z](?=[a-z']*(,? |$))/, (first) => first.toUpperCase())}.`
