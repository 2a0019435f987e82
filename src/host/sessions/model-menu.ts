import { modelName, parseModel } from '../../core/llm/selection.ts'
import type { ModelChoice } from '../../protocol/client.ts'
import type { Models } from '../../protocol/http.ts'
import { SUGGESTED } from '../../providers/suggested.ts'
import type { WorkspaceInfo } from './types.ts'

/** The workspace's providers and their models. `flags` may name another default, and its address. */
export function modelsIn(workspace: WorkspaceInfo, flags: ModelChoice): Models {
  const offered = workspace.models()
  const preferred = parseModel(flags.model ?? offered.default)
  const providers = offered.providers.map(({ name, configured, problem }) => {
    const isPreferred = name === preferred.provider
    return {
      name,
      models: [...new Set([isPreferred ? preferred.model : [], configured, SUGGESTED[name] ?? []].flat())],
      problem: isPreferred && flags.baseUrl ? undefined : problem,
    }
  })
  return { default: modelName(preferred), providers }
}
