import type { SessionClient } from './client.ts'

/** A browser may run a hidden tab's timers only once a minute, so a hold must outlast that. */
const HOLD_SECONDS = 90
const RENEW_MS = 5000

/**
 * Keeps a waiting message from running while a person edits it, and gives the function that lets it go. Call that
 * after the edit is saved, or when it is abandoned. It rejects with `NOT_PENDING` if the message no longer waits.
 *
 * @example
 * const release = await holdWhileEditing(client, id)
 * await client.editInbox({ action: 'edit', id, text: await askForText() }).finally(release)
 */
export async function holdWhileEditing(client: SessionClient, id: string): Promise<() => Promise<void>> {
  const key = crypto.randomUUID()
  const hold = async (seconds: number): Promise<void> => client.hold?.({ id, key, seconds })
  await hold(HOLD_SECONDS)
  // A renewal that fails is tried again, since a server may come back or another process may take the session.
  const timer = setInterval(() => void hold(HOLD_SECONDS).catch(() => {}), RENEW_MS)
  return async () => {
    clearInterval(timer)
    // A hold that can't be ended runs out by itself.
    await hold(0).catch(() => {})
  }
}
