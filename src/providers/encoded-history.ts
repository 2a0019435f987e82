import type { Message } from '../llm/message.ts'

const MIN_CAPACITY = 64 * 1024

interface Encoded {
  readonly messages: Message[]
  /** Where in `bytes` each message ends. */
  readonly ends: number[]
  bytes: Buffer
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

    let shared = 0
    while (shared < messages.length && messages[shared] === encoded.messages[shared]) shared++
    if (shared < encoded.messages.length) {
      encoded.messages.length = encoded.ends.length = shared
      // With no room left, the next write moves to a new buffer and so spares bytes that were handed out.
      encoded.bytes = encoded.bytes.subarray(0, encoded.ends.at(-1) ?? 0)
    }
    for (const message of messages.slice(shared)) append(encoded, message, this.encode(message))
    return encoded.bytes.subarray(0, encoded.ends.at(-1))
  }
}

function append(encoded: Encoded, message: Message, text: string): void {
  const start = encoded.ends.at(-1) ?? 0
  const end = start + Buffer.byteLength(text)
  if (end > encoded.bytes.length) {
    // Pages that are not yet written cost no memory.
    const larger = Buffer.allocUnsafeSlow(Math.max(MIN_CAPACITY, end * 4))
    encoded.bytes.copy(larger, 0, 0, start)
    encoded.bytes = larger
  }
  encoded.bytes.write(text, start)
  encoded.messages.push(message)
  encoded.ends.push(end)
}
