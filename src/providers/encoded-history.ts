import { createHash, type Hash } from 'node:crypto'
import { sharedLength } from '../llm/lineage.ts'
import type { Message } from '../llm/message.ts'

const MIN_CAPACITY = 64 * 1024

interface Encoded {
  messages: readonly Message[]
  /** Where in `bytes` each message ends. */
  readonly ends: number[]
  bytes: Buffer
  /** A hash of `opening` and the bytes up to `end`, kept unfinished so that it can take the next tail. */
  hashed?: { readonly opening: string; readonly hash: Hash; end: number }
}

/** Serialises each message of a conversation once: the next request is the bytes of the last, plus its new tail. */
export class EncodedHistory {
  private readonly encode: (message: Message) => string
  /** By first message, so the bytes go when their conversation does. */
  private readonly conversations = new WeakMap<Message, Encoded>()

  constructor(encode: (message: Message) => string) {
    this.encode = encode
  }

  /** The messages' encodings, joined. The returned bytes never change, so a request in flight can hold on to them. */
  bytesOf(messages: readonly Message[]): Buffer {
    const [first] = messages
    if (!first) return Buffer.alloc(0)
    const encoded = this.conversations.get(first) ?? { messages: [], ends: [], bytes: Buffer.alloc(0) }
    this.conversations.set(first, encoded)

    const shared = Math.min(sharedLength(messages, encoded.messages), encoded.ends.length)
    encoded.messages = Object.isFrozen(messages) ? messages : [...messages]
    if (shared < encoded.ends.length) {
      encoded.ends.length = shared
      encoded.hashed = undefined
      // With no room left, the next write moves to a new buffer and so spares bytes that were handed out.
      encoded.bytes = encoded.bytes.subarray(0, encoded.ends.at(-1) ?? 0)
    }
    for (const message of messages.slice(shared)) append(encoded, this.encode(message))
    return encoded.bytes.subarray(0, encoded.ends.at(-1))
  }

  /** The SHA-256 of `opening`, the bytes of `messages` from `skip` on, and `closing`. Only what is new is hashed. */
  hashOf(
    opening: string,
    messages: readonly Message[],
    skip: number,
    closing: string,
  ): { bytes: number; sha256: string } {
    const bytes = this.bytesOf(messages)
    const encoded = messages[0] && this.conversations.get(messages[0])
    const kept = encoded?.hashed
    const hashed = kept?.opening === opening ? kept : { opening, hash: createHash('sha256').update(opening), end: skip }
    hashed.hash.update(bytes.subarray(hashed.end))
    hashed.end = bytes.length
    if (encoded) encoded.hashed = hashed
    const length = Buffer.byteLength(opening) + bytes.subarray(skip).length + Buffer.byteLength(closing)
    return { bytes: length, sha256: hashed.hash.copy().update(closing).digest('hex') }
  }
}

function append(encoded: Encoded, text: string): void {
  const start = encoded.ends.at(-1) ?? 0
  const end = start + Buffer.byteLength(text)
  if (end > encoded.bytes.length) {
    // Pages that are not yet written cost no memory.
    const larger = Buffer.allocUnsafeSlow(Math.max(MIN_CAPACITY, end * 4))
    encoded.bytes.copy(larger, 0, 0, start)
    encoded.bytes = larger
  }
  encoded.bytes.write(text, start)
  encoded.ends.push(end)
}
