import { MAX_OUTPUT_BYTES } from '../../tools/limits.ts'

/** More goes to the end than to the start, since that is where builds and tests sum up. */
const HEAD_BYTES = MAX_OUTPUT_BYTES / 4
const TAIL_BYTES = MAX_OUTPUT_BYTES - HEAD_BYTES

/** Keeps the start and the end of a command's output, however much there is. */
export class CappedOutput {
  private readonly head = Buffer.allocUnsafe(HEAD_BYTES)
  private headLength = 0
  private readonly tail: Buffer[] = []
  private tailLength = 0
  private total = 0

  add(bytes: Buffer): void {
    this.total += bytes.length
    const copied = bytes.copy(this.head, this.headLength)
    this.headLength += copied
    if (copied === bytes.length) return
    this.tail.push(bytes.subarray(copied))
    this.tailLength += bytes.length - copied
    while (this.tail[0] && this.tailLength - this.tail[0].length >= TAIL_BYTES) {
      this.tailLength -= this.tail.shift()?.length ?? 0
    }
  }

  toString(): string {
    const head = this.head.subarray(0, this.headLength)
    const tail = Buffer.concat(this.tail).subarray(-TAIL_BYTES)
    const isWhole = head.length + tail.length === this.total
    // Decoding triples each byte that isn't UTF-8, so the cuts are made on the decoded text.
    const text = Buffer.from(isWhole ? Buffer.concat([head, tail]).toString() : head.toString() + tail.toString())
    if (isWhole && text.length <= MAX_OUTPUT_BYTES) return text.toString()
    // Either cut may have split a character.
    const start = text.toString('utf8', 0, HEAD_BYTES).replace(/\uFFFD$/, '')
    const end = text.toString('utf8', text.length - TAIL_BYTES).replace(/^\uFFFD+/, '')
    return `${start}\n[${this.total} bytes in all. To see the middle, send the output to a file and read that.]\n${end}`
  }
}
