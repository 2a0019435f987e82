// A policy, with a setting: no tool may write a file whose name ends in one of `suffixes`.
import type { Context } from 'reins'

export default function frozenFiles(
  ctx: Context,
  { suffixes = ['.lock', '-lock.json'] }: { suffixes?: string[] },
): void {
  ctx.on('tools/pre-execute', ({ access = [] }, next) => {
    const isFrozen = access.some(
      (item) => item.kind === 'write' && suffixes.some((suffix) => item.path.endsWith(suffix)),
    )
    return isFrozen ? { kind: 'deny', reason: 'that file is generated. Change its source instead.' } : next()
  })
}
