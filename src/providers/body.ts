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

interface Laid {
  readonly request: RequestContent
  readonly body: Body
  readonly opening: Buffer
  /** Where the body stops being a prefix of the next one, and what follows from there. */
  readonly at: number
  readonly tail: readonly Buffer[]
}

/** The bytes and their hash come from one description, so they can't disagree. */
export function bodyMethods(
  format: string,
  bodyOf: (request: RequestContent) => Body,
): Pick<Wire, 'encode' | 'fingerprint'> {
  /** Most requests are sent right after their fingerprint is taken. */
  let fingerprinted: Laid | undefined

  let lastOpening = { text: '', bytes: Buffer.alloc(0) }

  function layOut(request: RequestContent): Laid {
    const body = bodyOf(request)
    const {
      history: { bytes },
      insert,
      closing,
    } = body
    if (body.opening !== lastOpening.text) lastOpening = { text: body.opening, bytes: Buffer.from(body.opening) }
    const moving = insert ? [Buffer.from(insert.text), bytes.subarray(insert.at)] : []
    return {
      request,
      body,
      opening: lastOpening.bytes,
      at: insert?.at ?? bytes.length,
      tail: [...moving, Buffer.from(closing)],
    }
  }

  return {
    encode(request) {
      const { body, opening, at, tail } = fingerprinted?.request === request ? fingerprinted : layOut(request)
      fingerprinted = undefined
      return [opening, body.history.bytes.subarray(0, at), ...tail]
    },
    fingerprint(request) {
      const laid = layOut(request)
      fingerprinted = Object.isFrozen(request) ? laid : undefined
      const { body, opening, at, tail } = laid
      const hash = body.history.hash(body.opening, at)
      for (const part of tail) hash.update(part)
      const bytes = tail.reduce((sum, part) => sum + part.length, opening.length + at)
      return { format, bytes, sha256: hash.digest('hex') }
    },
  }
}
