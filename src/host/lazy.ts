// Public functions whose code most programs never need, and which is read only when they are called.
import type { SessionStore } from '../core/session/store.ts'
import type { SessionClient } from '../protocol/client.ts'
import type { Verdict } from '../storage/verify.ts'
import type { ClientCall } from './socket/call.ts'

export type { ClientCall, Verdict }

/**
 * Checks that a session's log can be read, follows the loop's rules, and rebuilds each request to its hash.
 *
 * @example
 * for (const { line, problem } of (await verifySession(store, id)).problems) console.log(line, problem)
 */
export async function verifySession(store: SessionStore, id: string): Promise<Verdict> {
  return (await import('./store/inspect.ts')).verifySession(store, id)
}

/**
 * Makes `cwd` the workspace of a session that nobody holds. It needs no model, and copies no files.
 *
 * @example
 * await moveSession(manager.store, id, '/work/shop')
 */
export async function moveSession(store: SessionStore, id: string, cwd: string): Promise<void> {
  return (await import('./sessions/offline.ts')).moveStored(store, id, cwd)
}

/**
 * Deletes what a session left in `home` beside its log: spilled output, its /tmp, and every snapshot of the folder `cwd`.
 * Call it for a folder that is thrown away, once the session is let go. With `store`, it covers the subagents too.
 *
 * @example
 * await deleteSessionFiles(manager.home, { id, cwd: checkout }, manager.store)
 */
export async function deleteSessionFiles(
  home: string,
  session: { readonly id: string; readonly cwd: string },
  store?: SessionStore,
): Promise<void> {
  return (await import('./store/session-files.ts')).deleteWorkingFiles(home, session, store)
}

/**
 * Carries out a call that came as JSON, for a transport of your own. It rejects with `BAD_ORDER` for an unknown method,
 * and with `USAGE` for arguments that don't fit. Calls take effect in the order in which they are made.
 *
 * @example
 * await callClient(client, { method: 'send', args: [{ as: 'steer', text: 'use pnpm' }] })
 */
export async function callClient(client: SessionClient, call: ClientCall): Promise<unknown> {
  return (await import('./socket/call.ts')).carryOut(client, call)
}
