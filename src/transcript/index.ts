import { isRecord, tryParseJson } from '../kernel/values.ts'
import { textOf, toolCallsOf, toolResultOf } from '../llm/message.ts'
import type { SessionEvent, TurnEndReason } from '../session/events.ts'

/** One thing that a person sees. Its strings are raw: each front end makes them safe for its own medium. */
export type Entry =
  | { readonly kind: 'input'; readonly text: string; readonly plugin?: string }
  | { readonly kind: 'streaming'; readonly of: 'text' | 'reasoning' | 'call'; readonly text: string }
  | { readonly kind: 'reply'; readonly text: string; readonly hasCalls: boolean; readonly isInterrupted: boolean }
  | { readonly kind: 'call'; readonly callId: string; readonly name: string; readonly subject: string }
  | { readonly kind: 'result'; readonly callId: string; readonly text: string; readonly isError: boolean }
  | { readonly kind: 'ending'; readonly turn: number; readonly reason: TurnEndReason }

/** The arguments that say most about a call, best first. */
const SUBJECT_KEYS = ['command', 'file_path', 'pattern']

function subjectOf(raw: string): string {
  const args = tryParseJson(raw)
  const values = isRecord(args) ? SUBJECT_KEYS.map((key) => args[key]) : []
  return values.find((value) => typeof value === 'string') ?? raw
}

/** What an event adds to the transcript, if anything. */
export function entryOf(event: SessionEvent): Entry | undefined {
  switch (event.type) {
    case 'user/message': {
      const { content, source } = event.data
      return { kind: 'input', text: textOf(content), ...(source.kind === 'plugin' && { plugin: source.plugin }) }
    }
    case 'assistant/chunk': {
      const { chunk } = event.data
      if (chunk.type === 'tool-call-delta') return { kind: 'streaming', of: 'call', text: chunk.argumentsDelta }
      if (chunk.type === 'text-delta') return { kind: 'streaming', of: 'text', text: chunk.text }
      return chunk.type === 'reasoning-delta' ? { kind: 'streaming', of: 'reasoning', text: chunk.text } : undefined
    }
    case 'assistant/message': {
      const { message, interrupted = false } = event.data
      const hasCalls = toolCallsOf(message).length > 0
      return { kind: 'reply', text: textOf(message.content), hasCalls, isInterrupted: interrupted }
    }
    case 'tool/call': {
      const { callId, name, arguments: raw } = event.data
      return { kind: 'call', callId, name, subject: subjectOf(raw) }
    }
    case 'tool/result': {
      const result = toolResultOf(event.data.message)
      return (
        result && { kind: 'result', callId: result.toolCallId, text: textOf(result.content), isError: result.isError }
      )
    }
    case 'turn/end':
      return { kind: 'ending', ...event.data }
    default:
      return undefined
  }
}
