// The mode, the model and the effort of a session, as options for an editor's menus.
import type { SessionConfigOption, SessionConfigSelectOption, SessionModeState } from '@agentclientprotocol/sdk'
import { EFFORTS, isEffort, type Mode, modelName, MODES } from '../../protocol/display.ts'
import { modelsIn } from '../../host/sessions/model-menu.ts'
import type { WorkspaceInfo } from '../../host/sessions/types.ts'
import type { LiveState, SessionSettings } from '../../protocol/client.ts'
import { ReinsError } from '../../util/errors.ts'

const MODE_DESCRIPTIONS: Record<Mode, string> = {
  plan: 'Only reads, and ends with a plan to approve',
  ask: 'Asks before each change, and each command that is not read-only',
  workspace: 'Changes this folder freely; commands run in a sandbox, and new hosts ask',
  full: 'Does anything, with no sandbox',
}
const DEFAULT_EFFORT = 'default'

const choicesOf = (values: readonly string[]): SessionConfigSelectOption[] =>
  [...new Set(values)].map((value) => ({ value, name: value }))

export function modesOf({ mode }: LiveState): SessionModeState {
  const availableModes = MODES.map((id) => ({ id, name: id, description: MODE_DESCRIPTIONS[id] }))
  return { currentModeId: mode, availableModes }
}

/** The session's own model is added to `models`, so that it stays in the menu after a switch. */
export function optionsOf(state: LiveState, models: Set<string>): SessionConfigOption[] {
  const selection = state.standsInFor ?? state.model
  const model = selection ? modelName(selection) : ''
  const effort = selection?.reasoningEffort ?? DEFAULT_EFFORT
  if (model) models.add(model)
  const modes = MODES.map((value) => ({ value, name: value, description: MODE_DESCRIPTIONS[value] }))
  const names = choicesOf([...models].toSorted())
  const efforts = choicesOf([DEFAULT_EFFORT, ...EFFORTS, effort])
  return [
    { type: 'select', id: 'mode', name: 'Mode', category: 'mode', currentValue: state.mode, options: modes },
    { type: 'select', id: 'model', name: 'Model', category: 'model', currentValue: model, options: names },
    { type: 'select', id: 'effort', name: 'Effort', category: 'thought_level', currentValue: effort, options: efforts },
  ]
}

/** What a pick from one of the menus means. */
export function settingsFor(id: string, value: string): SessionSettings {
  if (id === 'mode' && value) return { mode: value }
  if (id === 'model') return { model: value }
  if (id === 'effort' && (isEffort(value) || value === DEFAULT_EFFORT)) return { effort: value }
  throw new ReinsError('USAGE', `there is no option "${id}" with a value "${value}"`)
}

/** The models of the providers that can be used. That of the session can, since it may have an address of its own. */
export function usableModels(workspace: WorkspaceInfo, state: LiveState): string[] {
  const own = state.standsInFor ?? state.model
  return [{}, { model: own && modelName(own), baseUrl: own?.baseUrl }]
    .flatMap((choice) => modelsIn(workspace, choice).providers)
    .filter(({ problem }) => !problem)
    .flatMap(({ name, models }) => models.map((model) => `${name}/${model}`))
}
