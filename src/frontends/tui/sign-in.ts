import type { WorkspaceInfo } from '../../host/sessions/types.ts'
import { type Picked, pickModel } from './model-picker.ts'
import { saveDefault, saveKey } from './save-settings.ts'
import { Screen } from './screen.ts'

/** Asks for a provider, its key and a model, and saves them. It gives undefined if the person leaves or `signal` aborts. */
export async function signIn(workspace: WorkspaceInfo, home: string, signal: AbortSignal): Promise<Picked | undefined> {
  const { providers, ...rest } = workspace.models()
  // A key that is here may be the one that the provider has refused, so it is asked for in any case.
  const withoutKeys = { ...rest, providers: providers.map((one) => ({ ...one, problem: 'signing in' })) }
  const screen = new Screen()
  screen.start()
  const aborted = new Promise<undefined>((resolve) => signal.addEventListener('abort', () => resolve(undefined)))
  const picking = pickModel(screen, { ...workspace, models: () => withoutKeys }, home, 'Sign in to which provider?')
  const picked = await Promise.race([picking, aborted]).finally(() => screen.close())
  if (typeof picked !== 'object') return undefined
  if (picked.key) await saveKey(home, picked.key)
  await saveDefault(home, picked)
  return picked
}
