// The true state of a card, and the words for it.
import type { SessionEvent } from '../../core/session/events.ts'
import type { CallItem } from './reducer.ts'

/** How a call ended, if it neither succeeded nor failed by itself. */
export type CallEnding = 'refused' | 'sent-back' | 'stopped' | 'lost'
export type CallState = 'running' | 'waiting' | 'done' | 'failed' | CallEnding

export const STATE_LABELS: Record<CallState, string> = {
  running: 'running',
  waiting: 'waiting for you',
  done: 'done',
  failed: 'failed',
  refused: 'refused',
  'sent-back': 'sent back',
  stopped: 'stopped',
  lost: 'outcome unknown',
}

/** Why a reply is not whole. The model never sees a discarded one again. */
export const CUT_LABELS = {
  discarded: 'this reply broke off, and was discarded',
  stopped: 'this reply was stopped before its end',
  lost: 'this reply broke off when its process died',
}

const ENDINGS = new Map<string | undefined, CallEnding>([
  ['TOOL_DENIED', 'refused'],
  ['ABORTED', 'stopped'],
  ['ABORTED_BEFORE_DISPATCH', 'stopped'],
  ['TOOL_NOT_STARTED', 'stopped'],
  ['TOOL_OUTCOME_UNKNOWN', 'lost'],
])

export const endingOfCode = (code: string | undefined): CallEnding | undefined => ENDINGS.get(code)

export function stateOfCall({ name, result, isWaiting }: CallItem): CallState {
  if (result) return result.state ?? (result.isError ? 'failed' : 'done')
  return isWaiting || name === 'ask_user' ? 'waiting' : 'running'
}

/** Finds the plans that were sent back. Their results are not errors, so only the person's answer tells. */
export class PlanAnswers {
  private readonly answers = new Map<string, string | undefined>()

  observe({ type, data }: SessionEvent): void {
    if (type === 'step/start') this.answers.clear()
    if (type === 'approval/asked' && data.kind === 'plan') this.answers.set(data.callId, undefined)
    if (type === 'approval/answered' && this.answers.has(data.callId)) this.answers.set(data.callId, data.answer)
  }

  wasSentBack(callId: string): boolean {
    return this.answers.get(callId) === 'no'
  }
}
