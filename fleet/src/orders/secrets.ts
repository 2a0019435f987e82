// All that a worker is told of a session is stored in the database, so it must hold no secret.
import { FleetError } from '../database/errors.ts'

/** Blanks the model keys that this machine has. */
export type Redact = (text: string) => string

/** In a prompt a key is blanked, as in any session. Elsewhere that would break a command. */
export function refuseKeys(what: string, value: object, redact: Redact): void {
  const text = JSON.stringify(value)
  if (redact(text) !== text) throw new FleetError('USAGE', `${what} has a model key in it, which a fleet won't store`)
}

/** A user's name alone, as in `ssh://git@host`, is no secret. Over HTTP it is often a token. */
export function refuseCredentials(what: string, address: string | undefined): void {
  const [, protocol = '', user] = /^\s*([a-z][a-z\d+.-]*):\/\/([^/]+)@/i.exec(address ?? '') ?? []
  if (user === undefined || !(user.includes(':') || /^http/i.test(protocol))) return
  const advice = 'Set them up on the workers instead, for example with a git credential helper'
  throw new FleetError('USAGE', `${what} has credentials, which a fleet won't store. ${advice}`)
}
