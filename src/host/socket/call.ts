// A call of a `SessionClient` as JSON.
import type { SessionClient } from '../../protocol/client.ts'
import { ReinsError } from '../../util/errors.ts'
import { assertClientCall } from './schemas.ts'

export interface ClientCall {
  readonly method: Exclude<keyof SessionClient, 'id' | 'events' | 'close'>
  /** An optional argument may be left out, or be null. */
  readonly args?: readonly unknown[]
}

export function carryOut(client: SessionClient, { method, args = [] }: ClientCall): unknown {
  assertClientCall(method, args)
  if (!client[method]) throw new ReinsError('BAD_ORDER', `this client does not know "${method}"`)
  const given = args.map((value) => value ?? undefined)
  return (client[method] as (...values: unknown[]) => unknown)(...given)
}
