import { detailOf } from '../../../src/protocol/step-detail.ts'
import type { Body, Exported, Patch } from '../../../src/protocol/trajectory.ts'
import type { Source } from './source.ts'

/** Patches one buffer in place, so a long chain costs what it adds. */
function applied(patches: readonly Patch[]): string {
  const encoder = new TextEncoder()
  let [bytes, length] = [new Uint8Array(0), 0]
  for (const [head, text, tail] of patches) {
    const middle = encoder.encode(text)
    const needed = head + middle.length + tail
    if (needed > bytes.length) {
      const larger = new Uint8Array(needed * 2)
      larger.set(bytes)
      bytes = larger
    }
    bytes.copyWithin(head + middle.length, length - tail, length).set(middle, head)
    length = needed
  }
  return new TextDecoder().decode(bytes.subarray(0, length))
}

function bodyAt(bodies: Exported['bodies'], index: number): Body {
  const chain: (readonly Patch[])[] = []
  for (let body = bodies[index]; body; body = bodies[body.base ?? -1]) {
    if ('problem' in body) return body
    chain.push(body.patches)
  }
  const parts = (chain[0] ?? []).map((_, at) =>
    applied(chain.map((patches): Patch => patches[at] ?? [0, '', 0]).reverse()),
  )
  return { text: parts.join('') }
}

export function embeddedSource(
  { trajectory, contents, bodies }: Exported,
  linkTo: Source['linkTo'] = () => undefined,
): Source {
  return {
    linkTo,
    trajectory: async () => trajectory,
    async step(position) {
      const detail = detailOf(contents, position, (index) => bodyAt(bodies, index))
      if (!detail) throw new Error(`this session has no step ${position}`)
      return detail
    },
  }
}
