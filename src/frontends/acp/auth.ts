// The ways in which an editor can sign its user in.
import type { AuthMethod, ClientCapabilities } from '@agentclientprotocol/sdk'
import { KEY_ADVICE } from './errors.ts'

export const KEY_METHOD = 'provider-key'

/** The editor runs its own command line for reins in a terminal, with `args` appended, and then connects again. */
const IN_TERMINAL: AuthMethod = {
  type: 'terminal',
  id: 'terminal',
  name: 'Sign in to a provider',
  description: 'Pick a provider and a model, and paste its key',
  args: ['--sign-in'],
}
const WITH_SAVED_KEY: AuthMethod = { id: KEY_METHOD, name: "Use a provider's key", description: KEY_ADVICE }

/** The protocol allows a terminal method only for an editor that says that it can run one. */
export const authMethodsFor = ({ auth }: ClientCapabilities): AuthMethod[] =>
  auth?.terminal ? [IN_TERMINAL, WITH_SAVED_KEY] : [WITH_SAVED_KEY]
