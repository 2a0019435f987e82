import type { Encoded } from './encoded-history.ts'
import type { RequestContent, Wire } from './wire.ts'

/** A request's body: `opening`, the history's bytes, and `closing`. */
export interface Body {
  readonly opening: string
  readonly history: Encoded<unknown>
  /** Text that goes into the history at an offset, in this request only. */
  readonly insert?: { readonly at: number; readonly text: string }
  readonly closing: string
}

/** Where the body stops being a prefix of the next one, and what follows from there. */
function tailOf({ history: { bytes }, insert, closing }: Body): { at: number; tail: Buffer[] } {
  const moving = insert ? [Buffer.from(insert.text), bytes.subarray(insert.at)] : []
  return { at: insert?.at ?? bytes.length, tail: [...moving, Buffer.from(closing)] }
}

/** The bytes and their hash come from one description, so they can't disagree. */
export function bodyMethods(
  format: string,
  bodyOf: (request: RequestContent) => Body,
): Pick<Wire, 'encode' | 'fingerprint'> {
  return {
    encode(request) {
      const body = bodyOf(request)
      const { at, tail } = tailOf(body)
      return [Buffer.from(body.opening), body.history.bytes.subarray(0, at), ...tail]
    },
    fingerprint(request) {
      const body = bodyOf(request)
      const { at, tail } = tailOf(body)
      const hash = body.history.hash(body.opening, at)
      for (const part of tail) hash.update(part)
      const bytes = tail.reduce((sum, part) => sum + part.length, Buffer.byteLength(body.opening) + at)
      return { format, bytes, sha256: hash.digest('hex') }
    },
  }
}
