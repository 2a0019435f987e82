// Making a namespace starts a Node process, which costs as much as several steps. So where many sessions come and go,
// one that has ended leaves its namespace to the next. No two sessions ever have the same one at once.
import { Namespace } from './namespace.ts'

const KEPT_MS = 10_000

/** Each with the timer that closes it. */
const spares = new Map<Namespace, NodeJS.Timeout>()
let inUse = 0

export async function takeNamespace(bwrap: string, cwd: string): Promise<Namespace> {
  const spare = [...spares.keys()].findLast((namespace) => namespace.suits(bwrap, cwd))
  if (spare) {
    clearTimeout(spares.get(spare))
    spares.delete(spare)
  }
  const namespace = spare ?? (await Namespace.create(bwrap, cwd))
  inUse++
  return namespace
}

/**
 * A command has no rights over the namespace, and its processes end with it. So once the commands have ended, closed
 * connections are all that can be left of the session, and a namespace that has any is not used again.
 */
export async function giveBackNamespace(namespace: Namespace, hasCommands: boolean): Promise<void> {
  const isWanted = --inUse > 0 || spares.size > 0
  await namespace.vacate()
  if (!isWanted || hasCommands || !(await namespace.isClean().catch(() => false))) return namespace.close()
  const close = (): void => {
    spares.delete(namespace)
    namespace.close().catch(() => {})
  }
  spares.set(namespace, setTimeout(close, KEPT_MS).unref())
}
