import type { SessionManager } from '../../host/sessions/types.ts'
import type { SessionSummary } from '../../protocol/http.ts'
import { type Hit, searchSession } from '../../host/store/search.ts'
import { worktreeAround } from '../../util/worktree-paths.ts'

const MAX_FOUND = 100

async function summariesIn(manager: SessionManager): Promise<SessionSummary[]> {
  const worktrees = new Map<string | undefined, SessionSummary['worktree']>()
  return (await manager.list()).map(({ id, title, cwd, updatedAt, status, spawnedBy, parent }) => {
    if (cwd !== undefined && !worktrees.has(cwd)) {
      const place = worktreeAround(cwd, manager.home)
      worktrees.set(cwd, place && { name: place.name, mainFolder: place.mainFolder })
    }
    return { id, title, cwd, updatedAt, status, spawnedBy, parent, worktree: worktrees.get(cwd) }
  })
}

/** The first match in a prompt or a reply or, failing that, in a call or a result. */
async function bestHitIn({ store }: SessionManager, id: string, wanted: string): Promise<Hit | undefined> {
  let first: Hit | undefined
  try {
    for await (const hit of searchSession(store, id, wanted)) {
      if (hit.from === 'user' || hit.from === 'assistant') return hit
      first ??= hit
    }
  } catch {
    // A log that is gone or unreadable doesn't hide the others.
  }
  return first
}

/** All sessions or, with `wanted`, the newest that have it in their title or their log. */
export async function listSessions(
  manager: SessionManager,
  wanted: string,
  signal: AbortSignal,
): Promise<SessionSummary[]> {
  const all = await summariesIn(manager)
  if (wanted === '') return all
  const found: SessionSummary[] = []
  for (const summary of all) {
    if (found.length === MAX_FOUND || signal.aborted) break
    const hit = await bestHitIn(manager, summary.id, wanted)
    if (hit || summary.title.toLowerCase().includes(wanted.toLowerCase()))
      found.push({ ...summary, excerpt: hit?.excerpt, match: hit?.match })
  }
  return found
}
