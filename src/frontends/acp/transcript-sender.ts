import { randomUUID } from 'node:crypto'
import type { ToolCall } from '@agentclientprotocol/sdk'
import { count } from '../../util/text.ts'
import { CUT_LABELS } from '../../protocol/transcript/call-state.ts'
import { fenced } from '../../protocol/transcript/fence.ts'
import { type CallItem, isOpen, type Item, type ReplyItem, type Transcript } from '../../protocol/transcript/reducer.ts'
import { summaryText } from '../../protocol/transcript/summary-lines.ts'
import { cardOf, progressOf } from './calls.ts'
import type { Channel } from './channel.ts'

type ChunkKind = 'user_message_chunk' | 'agent_message_chunk' | 'agent_thought_chunk'

/** The editor shows on the call itself how an approval went. */
const ANSWER_NOTICE = /^you said /

/** Sends what is new in a transcript, and then drops from it all that can't change again. */
export class TranscriptSender {
  /** The texts of prompts that the editor sent, and so shows already. */
  readonly typed: string[] = []
  private readonly transcript: Transcript
  private readonly channel: Channel
  private readonly cwd: string
  /** The open calls, by the model's id. Some servers use an id twice, so the editor is given one of ours. */
  private readonly calls = new Map<string, { readonly toolCallId: string; readonly sent: CallItem }>()
  private reply: { readonly id: string; readonly sent: ReplyItem } | undefined
  private lastKind: ChunkKind | undefined

  constructor(transcript: Transcript, channel: Channel, cwd: string) {
    this.transcript = transcript
    this.channel = channel
    this.cwd = cwd
  }

  /** The card of a call that is still open. */
  cardFor(callId: string): ToolCall | undefined {
    const call = this.calls.get(callId)
    return call && { toolCallId: call.toolCallId, ...cardOf(call.sent, this.cwd) }
  }

  flush({ isHistory = false } = {}): void {
    for (const item of this.transcript.items) this.render(item, isHistory)
    this.skip()
  }

  /** Drops all that is finished, whether it was sent or not. */
  skip(): void {
    this.transcript.items = this.transcript.items.filter(isOpen)
  }

  /** Call this when the editor has put something of its own, such as a prompt, after the last message. */
  endMessage(): void {
    this.lastKind = undefined
  }

  private render(item: Item, isHistory: boolean): void {
    switch (item.kind) {
      case 'input': {
        if (item.plugin) break
        const index = this.typed.indexOf(item.text)
        if (index >= 0) this.typed.splice(index, 1)
        else this.chunk('user_message_chunk', item.text + (item.images ? `\n\n[${count(item.images, 'image')}]` : ''))
        break
      }
      case 'reply':
        return this.renderReply(item)
      case 'call':
        return this.renderCall(item)
      case 'remark':
        return this.chunk('agent_message_chunk', `${item.text}\n\n`)
      case 'summary':
        return this.chunk(
          'agent_message_chunk',
          `From the log of this turn:\n\n${fenced(summaryText(item.summary))}\n\n`,
        )
      case 'notice':
        if (ANSWER_NOTICE.test(item.text)) break
        if (isHistory || !item.text || !this.channel.capabilities.session?.notices)
          return this.chunk('agent_message_chunk', `Note: ${item.text}\n\n`)
        return this.channel.send({
          sessionUpdate: 'notice',
          severity: item.isProblem ? 'warning' : 'info',
          title: item.text,
        })
      default:
    }
  }

  private renderReply(item: ReplyItem): void {
    const { id = randomUUID(), sent } = this.reply ?? {}
    this.chunk('agent_thought_chunk', item.reasoning.slice(sent?.reasoning.length), id, !sent?.reasoning)
    this.chunk('agent_message_chunk', item.text.slice(sent?.text.length), id, !sent?.text)
    // An editor can't take text back, so it is told that the text doesn't count.
    if (item.cut && item.cut !== 'stopped') this.chunk('agent_message_chunk', `Note: ${CUT_LABELS[item.cut]}\n\n`)
    this.reply = item.isOpen ? { id, sent: item } : undefined
  }

  private renderCall(item: CallItem): void {
    const { channel, calls, cwd } = this
    const { toolCallId = randomUUID(), sent } = calls.get(item.callId) ?? {}
    if (!sent) {
      channel.send({ sessionUpdate: 'tool_call', toolCallId, ...cardOf(item, cwd) })
      this.lastKind = undefined
    } else if (sent !== item) channel.send({ sessionUpdate: 'tool_call_update', toolCallId, ...progressOf(item, cwd) })
    if (item.result) calls.delete(item.callId)
    else calls.set(item.callId, { toolCallId, sent: item })
  }

  private chunk(sessionUpdate: ChunkKind, text: string, messageId: string = randomUUID(), isFirst = true): void {
    if (text === '') return
    // An editor that ignores ids would run two messages together.
    const gap = isFirst && this.lastKind === sessionUpdate ? '\n\n' : ''
    this.lastKind = text.endsWith('\n\n') ? undefined : sessionUpdate
    this.channel.send({ sessionUpdate, messageId, content: { type: 'text', text: gap + text } })
  }
}
