// The files that a session keeps outside its log: spilled output, a socket, its /tmp, and its workspace's snapshots.
import { spawnSync } from 'node:child_process'
import { existsSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { MemoryStore } from '../../core/session/memory-store.ts'
import type { SessionInfo, SessionStore } from '../../core/session/store.ts'
import { evict, releaseSnapshots } from '../../plugins/snapshots/prune.ts'
import { namesIn, readJsonIfSound, writePrivateJson } from '../../util/files.ts'
import { sandboxCachePath, sessionTempPath, statePath, workspaceName } from '../../util/home.ts'
import { socketPath } from '../socket/address.ts'

/** A file of spilled output: `output/OWNER/NAME`. */
type OutputFile = readonly [owner: string, name: string]

/** A fork's history names its source's output by path, so those files must stay where they are. This list keeps them. */
const INHERITED_SUFFIX = '.inherited.json'

const isPlainName = (name: unknown): boolean => typeof name === 'string' && /^\w[\w. -]*$/.test(name)

function inheritedBy(root: string, id: string): OutputFile[] {
  const files = readJsonIfSound(join(root, id + INHERITED_SUFFIX))
  if (!Array.isArray(files)) return []
  return files.filter((file): file is OutputFile => Array.isArray(file) && file.length === 2 && file.every(isPlainName))
}

/** Notes that each copy needs the output that its source has now. Snapshots belong to the workspace, and are shared. */
export function shareFiles(home: string, copies: ReadonlyMap<string, string>): void {
  const root = statePath(home, 'output')
  for (const [source, copy] of copies) {
    const own = namesIn(join(root, source)).map((name): OutputFile => [source, name])
    const files = [...own, ...inheritedBy(root, source).filter((file) => existsSync(join(root, ...file)))]
    if (files.length > 0) writePrivateJson(join(root, copy + INHERITED_SUFFIX), files)
  }
}

/** Deletes the output of sessions that are gone, except what a fork still needs. */
async function deleteOutput(root: string, store: SessionStore, ids: readonly string[]): Promise<void> {
  const owners = new Set(ids)
  for (const id of ids) {
    for (const [owner] of inheritedBy(root, id)) if (!owners.has(owner) && !(await store.info(owner))) owners.add(owner)
    rmSync(join(root, id + INHERITED_SUFFIX), { force: true })
  }
  const needed = new Set(
    namesIn(root)
      .filter((name) => name.endsWith(INHERITED_SUFFIX))
      .flatMap((name) => inheritedBy(root, name.slice(0, -INHERITED_SUFFIX.length)))
      .map((file) => join(root, ...file)),
  )
  for (const owner of owners) {
    const folder = join(root, owner)
    const files = namesIn(folder).map((name) => join(folder, name))
    const unneeded = files.some((file) => needed.has(file)) ? files.filter((file) => !needed.has(file)) : [folder]
    for (const path of unneeded) rmSync(path, { recursive: true, force: true })
  }
}

function deleteTemp(folder: string): void {
  try {
    rmSync(folder, { recursive: true, force: true })
  } catch {
    // Go and others leave folders that can't be written to, and so can't be emptied.
    spawnSync('/bin/chmod', ['-R', 'u+rwX', folder])
    rmSync(folder, { recursive: true, force: true, maxRetries: 3 })
  }
}

async function snapshotsNamedIn(store: SessionStore, cwd: string): Promise<Set<string>> {
  const ids = new Set<string>()
  for (const { id } of await store.list({ cwd })) {
    for await (const events of store.read(id, { types: ['workspace/snapshot', 'session/rewound'] })) {
      for (const { type, data } of events) {
        const named = type === 'workspace/snapshot' ? data.id : type === 'session/rewound' ? data.snapshot : undefined
        if (named) ids.add(named)
      }
    }
  }
  return ids
}

/** Cleans up after deleted sessions. A snapshot goes with the last session that names it. */
export async function deleteFiles(
  home: string,
  store: SessionStore,
  sessions: readonly Pick<SessionInfo, 'id' | 'cwd'>[],
): Promise<void> {
  const ids = sessions.map(({ id }) => id).filter(isPlainName)
  for (const id of ids) rmSync(socketPath(home, id), { force: true })
  for (const id of ids) deleteTemp(sessionTempPath(home, id))
  await deleteOutput(statePath(home, 'output'), store, ids)
  for (const cwd of new Set(sessions.flatMap((session) => session.cwd ?? []))) {
    const snapshots = statePath(home, 'snapshots', workspaceName(cwd))
    if (!existsSync(snapshots)) continue
    if ((await store.newest(cwd)) === undefined) evict(snapshots)
    // If a log can't be read, there is no telling what it needs, so all is kept. The deletion itself is done.
    else await releaseSnapshots(home, cwd, () => snapshotsNamedIn(store, cwd)).catch(() => {})
  }
}

/** The session and its subagents at any depth. */
async function familyOf(store: SessionStore, root: string): Promise<string[]> {
  const ids = new Set([root])
  for (const id of ids) {
    if (!(await store.info(id))) continue
    for await (const events of store.read(id, { types: ['subagent/list'], onDamage() {} }))
      for (const { type, data } of events)
        if (type === 'subagent/list') for (const child of data.children) ids.add(child.id)
  }
  return [...ids]
}

/** Cleans up after a session whose log stays, and whose folder goes. */
export async function deleteWorkingFiles(
  home: string,
  { id, cwd }: { readonly id: string; readonly cwd: string },
  store?: SessionStore,
): Promise<void> {
  const family = (store ? await familyOf(store, id) : [id]).map((member) => ({ id: member, cwd }))
  // In an empty store, no session needs the folder's snapshots.
  await deleteFiles(home, new MemoryStore(), family)
  deleteTemp(sandboxCachePath(home, cwd))
}
