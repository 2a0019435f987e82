// What can be done to a session without its plugins, its model or its key.
import { Context } from '@deepseek-ai/cordis'
import { core, type Mode, type SessionStore, startingMode } from '../../core/index.ts'
import { models } from '../../providers/models.ts'
import { compose, type Place } from '../config/compose.ts'
import type { Layer } from '../config/layer.ts'
import type { Settings } from '../config/stock.ts'
import { SessionHost } from '../holder/session-host.ts'

/** A mistake in the configuration comes out when the session next runs, and must not keep its input from being edited. */
async function settingsOf(row: string, place: Place, layers: readonly Layer[]): Promise<Settings> {
  const composition = await compose(place, layers).catch(() => undefined)
  return composition?.rows.find(({ id }) => id === row)?.settings ?? {}
}

/** The keys that this process can see. No key command is run for them. */
export async function secretsIn(place: Place, layers: readonly Layer[]): Promise<string[]> {
  const ctx = new Context()
  try {
    await ctx.plugin(core)
    await ctx.plugin(models, { ...(await settingsOf('models', place, layers)), ...place })
    return ctx.llm.secrets()
  } finally {
    await ctx.fiber.dispose()
  }
}

/** The mode that a session that was left in `full` gets when it is next opened. */
export async function modeAfterFull(place: Place, layers: readonly Layer[]): Promise<Mode> {
  return startingMode('full', await settingsOf('permissions', place, layers))
}

/** Logs that a session that nobody holds goes on in `cwd`. */
export async function moveStored(store: SessionStore, id: string, cwd: string): Promise<void> {
  const ctx = new Context()
  await ctx.plugin(core)
  ctx.sessions.useStore(store)
  await (await ctx.agents.resume({ resumeSessionId: id, cwd })).dispose({ keepInbox: true })
}

/** Holds a session just for `job`. Nothing wakes, and its mode and model stay as they are. */
export async function holdBriefly<T>(
  { home, store, id }: { readonly home: string; readonly store: SessionStore; readonly id: string },
  job: (host: SessionHost) => Promise<T>,
): Promise<T> {
  const ctx = new Context()
  await ctx.plugin(core)
  ctx.sessions.useStore(store)
  const handle = await ctx.agents.resume({ resumeSessionId: id })
  const options = { home, opening: [], title: id, canAsk: false, waitsForSubagents: true, runsTurns: false }
  const host = new SessionHost(handle, options)
  return host
    .finishRewind()
    .then(() => job(host))
    .finally(() => host.close())
}
