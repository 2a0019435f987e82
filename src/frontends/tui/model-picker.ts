// Choosing a provider and a model, at the first start and on /model.
import { join } from 'node:path'
import { modelName } from '../../protocol/display.ts'
import { modelsIn } from '../../host/sessions/model-menu.ts'
import type { ProviderInfo, WorkspaceInfo } from '../../host/sessions/types.ts'
import { SUGGESTED } from '../../providers/suggested.ts'
import { messageOf } from '../../util/errors.ts'
import { toEndpoint } from '../../providers/endpoint.ts'
import { listModels } from '../../providers/local.ts'
import { presetNamed } from '../../providers/presets.ts'
import type { Chat } from './chat.ts'
import { askLine, type Choice, choose } from './panels.ts'
import { saveKey } from './save-settings.ts'
import type { Screen } from './screen.ts'

export interface Picked {
  readonly provider: string
  readonly model: string
  /** What the person has just typed in, if anything. */
  readonly baseUrl?: string
  readonly key?: readonly [variable: string, value: string]
}

export const DEMO = Symbol('demo')

async function pickLocal(
  screen: Screen,
  provider: string,
  usual = 'http://localhost:8080/v1',
): Promise<Picked | undefined> {
  for (let [title, initial] = ["The server's address:", usual]; ;) {
    const address = await askLine(screen, title, { initial })
    if (!address) return undefined
    try {
      const endpoint = toEndpoint(address, '')
      const choices = (await listModels(endpoint)).map((id) => ({ label: id, value: id }))
      const model = await (choices.length > 0
        ? choose(screen, 'Which model?', choices)
        : askLine(screen, "The model's id:"))
      return model ? { provider, model, baseUrl: endpoint.baseUrl } : undefined
    } catch (error) {
      ;[title, initial] = [`That didn't work: ${messageOf(error)}. The server's address:`, address]
    }
  }
}

async function askKey(screen: Screen, variable: string, home: string): Promise<Picked['key']> {
  for (let title = `Paste your ${variable}. It is kept in ${join(home, 'credentials')}, which only you can read.`; ;) {
    const key = await askLine(screen, title, { isSecret: true })
    if (!key) return undefined
    if (/^[!#-&(-~]+$/.test(key)) return [variable, key]
    title = `That holds a space or a character that no key has. Paste your ${variable} again.`
  }
}

async function pickModelOf(
  screen: Screen,
  { name: provider, problem }: ProviderInfo,
  home: string,
): Promise<Picked | undefined> {
  const preset = presetNamed(provider)
  if (preset && !preset.needsKey) return pickLocal(screen, provider, preset.baseUrl)
  const variable = problem ? preset?.keyVariable : undefined
  const key = variable === undefined ? undefined : await askKey(screen, variable, home)
  if (variable && !key) return undefined
  const model = await askLine(screen, "The model's id:", { initial: SUGGESTED[provider] })
  return model ? { provider, model, key } : undefined
}

function describeProvider({ name, problem }: ProviderInfo): string {
  const preset = presetNamed(name)
  if (!preset) return 'from your configuration'
  if (preset.needsKey) return problem ? 'needs a key' : 'its key is here'
  return preset.baseUrl ? 'a server of your own' : 'any chat-completions server'
}

/** Esc goes back to the list of providers, and from there gives undefined. */
export async function pickModel(
  screen: Screen,
  workspace: WorkspaceInfo,
  home: string,
  title: string,
  withDemo = false,
): Promise<Picked | typeof DEMO | undefined> {
  const { providers } = workspace.models()
  const names = new Set([...Object.keys(SUGGESTED), ...providers.map(({ name }) => name)])
  const choices = Array.from(names, (name): Choice<ProviderInfo | typeof DEMO> => {
    const provider = providers.find((known) => known.name === name) ?? { name, configured: [] }
    return { label: name, value: provider, detail: describeProvider(provider) }
  })
  // The tenth row is the last that shows without scrolling.
  if (withDemo)
    choices.splice(9, 0, { label: 'demo', value: DEMO, detail: 'a scripted model fixes a test; no key needed' })
  for (;;) {
    const provider = await choose(screen, title, choices)
    if (typeof provider !== 'object') return provider
    const picked = await pickModelOf(screen, provider, home)
    if (picked) return picked
  }
}

/** `/model`, with nothing after it. */
export async function changeModel({
  app: { manager },
  screen,
  session: { client, state },
}: Chat): Promise<string | undefined> {
  const title = `${state.model ? `The model is ${modelName(state.model)}. ` : ''}Change to which provider?`
  const picked = await pickModel(screen, await manager.workspace(state.cwd), manager.home, title)
  if (typeof picked !== 'object') return undefined
  if (picked.key) {
    await saveKey(manager.home, picked.key)
    await client.runCommand('/reload')
  }
  await client.configure({ model: modelName(picked), baseUrl: picked.baseUrl })
  return `The model is now ${modelName(picked)}.`
}

/** The models that can be used with no further question: configured, used before, or of a provider with a key. */
function readyModels(workspace: WorkspaceInfo, used: Iterable<string>): string[] {
  const ready = modelsIn(workspace, {}).providers.filter(({ problem }) => !problem)
  return [...used, ...ready.flatMap(({ name, models }) => models.map((id) => `${name}/${id}`))]
}

/** A short list with the next model marked, so that the key and Enter go round them all. */
export async function switchModel(chat: Chat): Promise<string | undefined> {
  const { client, state } = chat.session
  const present = state.model && modelName(state.model)
  const workspace = await chat.app.manager.workspace(state.cwd)
  const names = [...new Set(readyModels(workspace, [...chat.usedModels, ...(present ? [present] : [])]))]
  const choices = [
    ...names.map((name) => ({ label: name, value: name, detail: name === present ? 'in use' : undefined })),
    { label: 'Another model or provider', value: '' },
  ]
  const initial = names[(names.indexOf(present ?? '') + 1) % names.length]
  const model = await choose(chat.screen, 'Change to which model?', choices, { initial })
  if (model === '') return changeModel(chat)
  if (model === undefined || model === present) return undefined
  await client.configure({ model })
  return `The model is now ${model}.`
}
