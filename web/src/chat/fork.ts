import type { SessionClient } from '../../../src/protocol/client.ts'

const LAST_FORK = 'reins-last-fork'
/** For so long, another tab that asks for the same fork gets the same copy. */
const SHARED_MS = 10_000

/** The keys whose copies this tab has opened. To ask again after that is to want another. */
const opened = new Set<string>()

/** Forks after `turn`, and gives the id of the copy. A second try, or a second tab, makes no second copy. */
export async function forkOnce(client: SessionClient, turn: number): Promise<string> {
  const point = `${client.id}/${turn}`
  const key = await navigator.locks.request(LAST_FORK, () => {
    const [lastPoint, time, lastKey = ''] = localStorage.getItem(LAST_FORK)?.split(' ') ?? []
    if (lastPoint === point && Date.now() - Number(time) < SHARED_MS && !opened.has(lastKey)) return lastKey
    const fresh = crypto.randomUUID()
    localStorage.setItem(LAST_FORK, `${point} ${Date.now()} ${fresh}`)
    return fresh
  })
  const { id } = await client.fork(turn, key)
  opened.add(key)
  return id
}
