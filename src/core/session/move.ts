// A session can go on in another folder than its header's. The header never changes, so the log says where it is.
import { realpathSync, statSync } from 'node:fs'
import { ReinsError } from '../../util/errors.ts'
import type { SessionStore } from './store.ts'

/**
 * The folder that a stored session works in: its header's, unless it has moved.
 *
 * @example
 * console.log(await workspaceOf(manager.store, id))
 */
export async function workspaceOf(store: SessionStore, id: string): Promise<string> {
  let { cwd } = await store.header(id)
  for await (const events of store.read(id, { types: ['session/moved'], onDamage() {} }))
    for (const event of events) if (event.type === 'session/moved') cwd = event.data.to
  return cwd
}

/** The real path of a folder that a session is to move to. */
export function destination(folder: string): string {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory())
    throw new ReinsError('NO_WORKSPACE', `there is no folder ${folder}`)
  return realpathSync(folder)
}
