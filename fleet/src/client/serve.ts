// `reins-fleet serve`: the web app and the HTTP API of reins, over a fleet's sessions.
import { once } from 'node:events'
import { resolve } from 'node:path'
import { messageOf, ReinsError, serveSessions } from 'reins'
import { refuseCredentials } from '../orders/secrets.ts'
import { type FleetFlags, resolveSettings } from '../settings/settings.ts'
import { connectFleet } from './manager.ts'
import { parseSource } from './source.ts'

interface ServeFlags extends FleetFlags {
  readonly port?: string
  readonly repo?: string
  readonly setup?: string
  readonly model?: string
  readonly baseUrl?: string
}

function portIn(text: string | undefined): number | undefined {
  if (text === undefined) return undefined
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text)
  throw new ReinsError('BAD_SETTINGS', `--port takes a number up to 65535, which "${text}" is not`)
}

export async function serve(flags: ServeFlags): Promise<void> {
  const port = portIn(flags.port)
  const { repo = process.cwd(), setup, model, baseUrl } = flags
  const usual = repo.startsWith('.') ? resolve(repo) : repo
  parseSource(usual)
  refuseCredentials('--base-url', baseUrl)
  const manager = await connectFleet(resolveSettings(flags), { setup })
  try {
    // A mistake in the configuration should come out now, not with the first message.
    await manager.workspace(usual)
    const server = await serveSessions({ manager, port, choice: { model, baseUrl }, resolveCwd: (cwd = usual) => cwd })
    const stopped = Promise.race(['SIGINT', 'SIGTERM', 'SIGHUP'].map((signal) => once(process, signal)))
    console.log(server.url)
    await stopped
    await server.close()
  } finally {
    for (const failure of await manager.close()) {
      console.error(`reins-fleet: ${messageOf(failure)}`)
      process.exitCode = 1
    }
  }
}
