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
    const omitted = this.total - head.length - tail.length
    if (omitted === 0) return Buffer.concat([head, tail]).toString()
    // Either cut may have split a character.
    const [start, end] = [head.toString().replace(/\uFFFD$/, ''), tail.toString().replace(/^\uFFFD{1,3}/, '')]
    return `${start}\n[${omitted} bytes left out. To see them, send the output to a file and read that.]\n${end}`
  }
}
