// The values that depend on this machine. Finding them runs no plugin and asks no server.
import { compose } from '../../../host/config/compose.ts'
import { PROFILES } from '../../../host/config/stock.ts'
import { openStore } from '../../../host/store/index.ts'
import type { ModelsConfig } from '../../../providers/settings.ts'
import { SUGGESTED } from '../../../providers/suggested.ts'
import { defaultHome } from '../../../util/home.ts'

export interface Candidate {
  readonly value: string
  readonly description?: string
}

const MAX_SESSIONS = 200

async function sessions(): Promise<Candidate[]> {
  const all = await openStore(defaultHome()).list()
  return all
    .filter(({ spawnedBy }) => !spawnedBy)
    .slice(0, MAX_SESSIONS)
    .map(({ id, title }) => ({ value: id, description: title }))
}

async function models(): Promise<Candidate[]> {
  const { rows } = await compose({ home: defaultHome(), cwd: '.' }, [])
  const config: ModelsConfig = rows.find(({ id }) => id === 'models')?.settings ?? {}
  const configured = Object.entries(config.providers ?? {}).flatMap(([provider, settings]) =>
    Object.keys(settings.models ?? {}).map((model) => `${provider}/${model}`),
  )
  const suggested = Object.entries(SUGGESTED).map(([provider, model = '']) => `${provider}/${model}`)
  return [config.default ?? [], configured, suggested].flat().map((value) => ({ value }))
}

async function worktrees(): Promise<Candidate[]> {
  const { worktreesAround } = await import('../../../host/worktrees/create.ts')
  return (await worktreesAround(process.cwd(), defaultHome())).map(({ name }) => ({ value: name }))
}

/** The values of an option or an argument, by its name and by the placeholder that its help shows. */
export async function valuesFor(name: string, placeholder: string): Promise<Candidate[]> {
  if (placeholder === 'id') return sessions()
  if (placeholder === 'provider/id') return models()
  if (name === 'worktree') return worktrees()
  return name === 'profile' ? Object.keys(PROFILES).map((value) => ({ value })) : []
}
